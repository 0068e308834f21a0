"""Doing a batch's runs on this machine, in one process for each core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, SimpleQueue

from tallywalk.batch.run import Outcome, Run
from tallywalk.batch.worker import Worker
from tallywalk.clock import Clock

Finish = Callable[[Run, Outcome], None]


def run_locally(runs: Sequence[Run], jobs: int, finish: Finish) -> None:
    """`finish` is called in this thread as each run ends. With fewer runs than jobs, each gets several threads."""
    remaining, clock, processes = iter(runs), Clock(), min(jobs, len(runs))
    ended: SimpleQueue[tuple[Run, Outcome]] = SimpleQueue()

    def drive() -> None:
        worker = Worker()
        try:
            for run in remaining:
                ended.put((run, worker.run(run, jobs // processes, clock.check)))
        finally:
            worker.close()

    with ThreadPoolExecutor(processes) as pool:
        try:
            drivers, left = [pool.submit(drive) for _ in range(processes)], len(runs)
            while left:
                try:
                    finish(*ended.get(timeout=0.1))
                    left -= 1
                except Empty:
                    for driver in drivers:
                        if driver.done():
                            driver.result()
        finally:
            clock.stop("interrupted")
