"""Running independent pieces of work on threads or on a cluster, with results in the order that they were asked for."""

import os
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from tallywalk.chains.device import Device
from tallywalk.clock import Clock
from tallywalk.model.factors import Array
from tallywalk.reductions.context import generator
from tallywalk.reductions.schedule import Schedule

Output = TypeVar("Output")
THREAD_WORK = 5e5  # a smaller piece spends its time in Python, where threads only take turns


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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


@dataclass(frozen=True, eq=False)
class Replicas:
    """What walks leave behind. The first axis of each array is the replica."""

    trace: Array  # ln Z after each stage
    readings: tuple[Array, ...]  # none if every replica died
    weight_variance: Array
    steps: int

    @property
    def log_zs(self) -> Array:
        return self.trace[:, -1]

    @staticmethod
    def join(parts: list["Replicas"]) -> "Replicas":
        fullest = max((part.readings for part in parts), key=len)
        readings = (
            [part.readings[k] if k < len(part.readings) else np.zeros_like(like) for part in parts]
            for k, like in enumerate(fullest)
        )
        return Replicas(
            np.concatenate([part.trace for part in parts]),
            tuple(np.concatenate(reading) for reading in readings),
            np.concatenate([part.weight_variance for part in parts]),
            sum(part.steps for part in parts),
        )


def replicate(
    runner: Runner, schedule: Schedule, device: Device, stream: tuple[int, *tuple[Hashable, ...]], start: int, stop: int
) -> Iterator[Replicas]:
    """Replicas `start` to `stop` of the stream (a seed, then a purpose), in batches. Each is 0 or a power of 2."""
    batch = min(schedule.batch(device), stop - start)
    piece = partial(_walk_batch, schedule, device, stream, batch)
    return runner.map(piece, range(start, stop, batch), batch * schedule.replica_work)


def _walk_batch(
    schedule: Schedule, device: Device, stream: tuple[Any, ...], batch: int, first: int, clock: Clock
) -> Replicas:
    walk = schedule.walk(generator(*stream, first), clock, device, batch)
    return Replicas(
        np.array(walk.trace).T, tuple(walk.readings), walk.population.weight_variance(), walk.population.steps
    )
