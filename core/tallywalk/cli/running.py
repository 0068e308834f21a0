"""What every long command does around its one call to the library."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from tallywalk.cli.display import Bar, announcements, compile_notice, progress_bar
from tallywalk.cli.exits import INCONCLUSIVE, tell
from tallywalk.cli.options import params_of
from tallywalk.cli.watchdog import Watchdog
from tallywalk.clock import Stopped
from tallywalk.errors import Inconclusive
from tallywalk.options import CountOptions

if TYPE_CHECKING:
    from tallywalk.api import Problem

GiveUp = Callable[[str], None]  # prints that there is no answer, and this reason


@dataclass(frozen=True)
class Run:
    problem: "Problem"
    deadline: float
    progress: Bar | None

    @property
    def limits(self) -> dict[str, Any]:
        """The keywords that every method of a Problem takes. Loading has used some of the time."""
        return {"time_limit": max(self.deadline - time.monotonic(), 1e-9), "progress": self.progress}

    def show(self, answer: Any, as_json: bool) -> None:
        """In words, the answer is followed by what was read from each data file."""
        show(answer, as_json, *self.problem.spec.readings)


@contextmanager
def running(
    spec: Path,
    settings: list[str] | None,
    evidence: Path | None,
    allow_files: list[Path] | None,
    given: list[str] | None,
    time_limit: float,
    give_up: GiveUp,
) -> Iterator[Run]:
    """Loads the spec. If the block is stopped or inconclusive, calls `give_up` and exits with status 3."""
    deadline, screen = time.monotonic() + CountOptions(time_limit=time_limit).time_limit, ExitStack()

    def last_words(reason: str) -> None:
        screen.close()
        give_up(reason)

    watchdog = Watchdog(deadline, last_words)
    try:
        with screen, watchdog.watching():
            progress = screen.enter_context(progress_bar())
            screen.enter_context(announcements())
            screen.enter_context(redirect_stdout(sys.stderr))  # a plugin's `print` is no part of the result
            from tallywalk.api import Problem
            from tallywalk.compiler.spec import load_spec

            screen.enter_context(compile_notice())
            problem = Problem(load_spec(spec, params_of(settings, evidence), allow_files or ()))
            yield Run(problem.given(given or ()), deadline, progress)
    except (Exception, KeyboardInterrupt) as error:
        # An import or a compiler may turn Ctrl-C into an error of its own.
        interrupted = watchdog.interrupted or isinstance(error, KeyboardInterrupt)
        if not (interrupted or isinstance(error, Stopped | Inconclusive)):
            raise
        give_up("interrupted" if interrupted else str(error))
        raise typer.Exit(INCONCLUSIVE) from None


def giving_up(as_json: bool = False) -> GiveUp:
    """For a command that has nothing to print but the reason."""
    if as_json:
        return lambda reason: print(json.dumps({"status": "inconclusive", "reason": reason}))
    return lambda reason: tell(f"Inconclusive: {reason}")


def show(answer: Any, as_json: bool, *lines: str) -> None:
    print(json.dumps(answer.to_json()) if as_json else "\n".join([str(answer), *lines]), flush=True)


def check_plot(path: Path | None) -> None:
    """Refuse a bad name before the run, not after it."""
    if path:
        from tallywalk.analysis.plots import check_plot_path

        check_plot_path(path)


def draw(answer: Any, path: Path | None) -> None:
    if path:
        from tallywalk.analysis.plots import save_plot

        save_plot(answer, path)
