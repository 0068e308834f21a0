"""What standard error shows during a run: a progress bar, and a word when Numba has to compile."""

import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from tallywalk.cli.exits import tell

COMPILING = "Tallywalk is compiling code for its first use. Later runs will find it in the cache."


class Bar:
    """A `Progress` callback that draws a bar, with room for a remark."""

    def __init__(self, bar: Any) -> None:
        self._bar, self._task = bar, bar.add_task("loading", total=None, remark="")

    def __call__(self, activity: str, fraction: float | None) -> None:
        # `update` cannot take a total away, and a bar that reaches its total stops its timer.
        self._bar.tasks[0].total = None if fraction is None else 1.0
        self._bar.update(self._task, description=activity, completed=min(fraction or 0.0, 0.99))

    def remark(self, text: str) -> None:
        self._bar.update(self._task, remark=text)


@contextmanager
def progress_bar() -> Iterator[Bar | None]:
    """None if standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=None),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[remark]}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield Bar(bar)


@contextmanager
def announcements() -> Iterator[None]:
    """Prints what the run announces, whether or not there is a progress bar."""
    logger, handler = logging.getLogger("tallywalk"), logging.StreamHandler(sys.stderr)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def compile_notice() -> AbstractContextManager[Any]:
    """Says once that compiling has begun. Numba sends no such event for code that it finds in its cache."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                self.given = True
                tell(COMPILING)

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Notice())
