"""Running independent pieces of work on threads or on a cluster, with results in the order that they were asked for."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from tallywalk.clock import Clock

Output = TypeVar("Output")
THREAD_WORK = 5e5  # a smaller piece spends its time in Python, where threads only take turns

CGROUP = Path("/sys/fs/cgroup")


def available_cores() -> int:
    """Within the container's quota, if there is one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroups 2, and 1
        with suppress(OSError, ValueError):  # there is no such file, or its quota is "max"
            quota, period = (int(word) for name in names for word in (CGROUP / name).read_text().split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


class SentOnce:
    """A large value that many pieces share. A cluster gets one copy, however often it is used."""


class Runner:
    """Runs pieces on `jobs` threads. A piece's seed comes from its number, so `jobs` cannot change a result."""

    def __init__(self, clock: Clock, jobs: int = 1) -> None:
        self.clock, self.jobs = clock, jobs

    def map(self, piece: Callable[[Any, Clock], Output], numbers: Iterable[Any], work: float) -> Iterator[Output]:
        """`piece(number, clock)` for each number. `piece` can be pickled, and `work` is that of one."""
        if self.jobs == 1 or work < THREAD_WORK:
            yield from (piece(number, self.clock) for number in numbers)
            return
        with ThreadPoolExecutor(self.jobs) as pool:
            pending: deque[Future[Output]] = deque()
            try:
                for number in numbers:
                    pending.append(pool.submit(piece, number, self.clock))
                    if len(pending) > 4 * self.jobs:
                        yield _result(pending.popleft())
                while pending:
                    yield _result(pending.popleft())
            except KeyboardInterrupt:
                self.clock.stop("interrupted")
                raise
            finally:
                pool.shutdown(cancel_futures=True)


def _result(future: "Future[Output]") -> Output:
    while not wait([future], timeout=0.1).done:  # an endless wait would not hear Ctrl-C on every system
        pass
    return future.result()
