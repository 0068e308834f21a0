"""Ending a run that cannot hear the time limit or Ctrl-C, as when it is inside a compiler or a library."""

import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tallywalk.cli.exits import INCONCLUSIVE

GRACE_SECONDS = 0.5  # for the run to stop by itself, and say what it knows
LONGEST_WAIT = 3600.0


class Watchdog:
    """Calls `last_words` with the reason, and ends the process, when a run outlasts its grace."""

    owns_process = False  # set by `main`, so that a program that embeds the commands is never ended

    def __init__(self, deadline: float, last_words: Callable[[str], None]) -> None:
        self.deadline, self.last_words = deadline, last_words
        self.interrupted = False
        self._finished = threading.Event()

    @contextmanager
    def watching(self) -> Iterator[None]:
        if not self.owns_process:
            yield
            return
        # Python runs a signal's handler only between bytecodes, but writes to the wakeup socket at once.
        heard, bell = socket.socketpair()
        bell.setblocking(False)
        thread = threading.Thread(target=self._watch, args=(heard,), daemon=True)
        thread.start()
        previous = signal.set_wakeup_fd(bell.fileno())
        sys.unraisablehook = _ignore_interruptions
        try:
            yield
        finally:
            self._finished.set()
            signal.set_wakeup_fd(previous)
            bell.close()
            thread.join()
            heard.close()

    def _watch(self, heard: socket.socket) -> None:
        while not (self.interrupted or self._finished.is_set()) and (left := self.deadline - time.monotonic()) > 0:
            if select.select([heard], [], [], min(left, LONGEST_WAIT))[0]:
                self.interrupted = signal.SIGINT in heard.recv(64)
        if not self._finished.wait(GRACE_SECONDS):
            try:
                self.last_words("interrupted" if self.interrupted else "time ran out")
                sys.stdout.flush()
            finally:
                os._exit(INCONCLUSIVE)


def _ignore_interruptions(unraisable: Any) -> None:
    """Ctrl-C inside a callback from LLVM cannot be raised. The watchdog has heard it too."""
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)
