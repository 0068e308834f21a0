"""A child process that does runs one after another. Whatever becomes of it is an Outcome, and costs one run."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread

from tallywalk.batch.run import Outcome, Run
from tallywalk.clock import Clock

GRACE = 30.0  # seconds past the time limit; the first run of all compiles, which cannot be cut short
PROGRAM = "from tallywalk.batch.execution import serve; serve()"


class Worker:
    """For use by one thread. The process starts when it is needed, and anew after any failure."""

    def __init__(self) -> None:
        self._child: _Child | None = None

    def run(self, run: Run, threads: int, check: Callable[[], None]) -> Outcome:
        """`check` is called while waiting, and may raise to abandon the run."""
        check()
        if self._child is None or self._child.process.poll() is not None:
            self.close()
            self._child = _Child()
        outcome = None
        try:
            return (outcome := self._child.ask(run, threads, check))
        finally:
            if outcome is None or outcome.status == "failed":
                self.close()

    def close(self) -> None:
        if self._child:
            self._child.kill()
        self._child = None


class _Child:
    """Not multiprocessing, which would import the caller's script again, and which Dask's workers may not use."""

    def __init__(self) -> None:
        environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the parent to act on
        )
        self._replies: SimpleQueue[Outcome | None] = SimpleQueue()
        Thread(target=self._listen, daemon=True).start()

    def ask(self, run: Run, threads: int, check: Callable[[], None]) -> Outcome:
        assert self.process.stdin
        clock = Clock()
        with suppress(OSError):  # it has died, as the listener will say
            pickle.dump((run, threads), self.process.stdin)
            self.process.stdin.flush()
        while True:
            overdue = clock.seconds > run.time_limit + GRACE
            try:
                return self._replies.get(timeout=0.1) or Outcome("failed", _cause_of_death(self.process.wait()))
            except Empty:
                check()
            if overdue:
                return Outcome("failed", f"time ran out, and the worker was killed for not stopping within {GRACE:g} s")

    def kill(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as replies, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._replies.put(pickle.load(replies))
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        self.process.kill()
        self._replies.put(None)


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"the worker exited with status {status}"
    guess = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
    return f"the worker died of signal {-status} ({signal.strsignal(-status)}){guess}"
