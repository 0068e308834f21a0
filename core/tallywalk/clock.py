"""The time limit, Ctrl-C and progress of one run, shared by all of its threads."""

import logging
import math
import time
from collections.abc import Callable

Progress = Callable[[str, float | None], None]  # what is happening, and the fraction done where known


class Stopped(Exception):
    """The run must end now. The message is the reason to report."""


class Clock:
    """Long loops call `check` every 50 ms or so. It only ever stops a run, so it cannot change an answer."""

    def __init__(self, time_limit: float = math.inf, progress: Progress | None = None) -> None:
        self.time_limit = time_limit
        self._began = time.monotonic()
        self._progress = progress
        self._reason = ""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def stop(self, reason: str) -> None:
        self._reason = reason

    def halt(self, cause: Stopped | KeyboardInterrupt) -> str:
        """The reason to report. Only the main thread hears Ctrl-C, so this passes it on to the others."""
        if isinstance(cause, Stopped):
            return str(cause)
        self.stop("interrupted")
        return self._reason

    def check(self) -> None:
        if self._reason:
            raise Stopped(self._reason)
        if self.seconds > self.time_limit:
            raise Stopped("time ran out")

    def report(self, activity: str, fraction: float | None = None) -> None:
        if self._progress:
            self._progress(activity, fraction)

    def announce(self, text: str) -> None:
        """Say something that must outlast a progress bar. The command line prints what the logger gets."""
        self.report(text)
        logging.getLogger("tallywalk").info(text)
