"""Doing a batch's runs on Dask. Files travel with the task, and the run is done by a child of Dask's worker."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakValueDictionary

from tallywalk.batch.local import Finish
from tallywalk.batch.run import File, Outcome, Run
from tallywalk.batch.worker import Worker
from tallywalk.errors import SpecError
from tallywalk.solver.cluster import Cluster, ClusterError, SchedulerLostError, TaskClock

_thread = threading.local()


def run_remotely(runs: Sequence[Run], cluster: Cluster, finish: Finish, waiting: Callable[[], None]) -> None:
    """`waiting` is called now and then while the cluster has no worker."""
    remaining = deque(runs)
    sent: WeakValueDictionary[Path, Any] = WeakValueDictionary()  # a file stays there while some run needs it
    active: dict[Any, tuple[Run, list[Any]]] = {}
    ended: SimpleQueue[Any] = SimpleQueue()

    def send(file: File) -> Any:
        if file.sha256 is None:
            return None
        with suppress(OSError):  # the run will say that the file is missing
            return sent.get(file.path) or sent.setdefault(file.path, cluster.send(file.path.read_bytes()))

    try:
        while remaining or active:
            while remaining and len(active) < cluster.window:
                run = remaining.popleft()
                contents = [send(file) for file in run.files]
                future = cluster.submit(_run_on_worker, run, os.getcwd(), *contents)
                active[future] = run, contents
                future.add_done_callback(ended.put)
            try:
                future = ended.get(timeout=0.1)
            except Empty:
                if not cluster.threads:
                    waiting()
                continue
            finish(active.pop(future)[0], _outcome(cluster, future))
    except SchedulerLostError as error:
        raise SpecError(str(error), hint="The finished runs are stored. Run the batch again for the rest.") from None


def _outcome(cluster: Cluster, future: Any) -> Outcome:
    try:
        return cluster.result(future)
    except SchedulerLostError:
        raise
    except ClusterError as error:
        return Outcome("failed", str(error))
    except Exception as error:
        return Outcome("failed", f"crashed on the cluster: {type(error).__name__}: {error}")


def _run_on_worker(run: Run, working_folder: str, *contents: bytes | None) -> Outcome:
    if not hasattr(_thread, "worker"):
        _thread.worker = Worker()
    with TemporaryDirectory(prefix="tallywalk-") as root:
        copies = [_copy(file, content, root, working_folder) for file, content in zip(run.files, contents)]
        named = {file.param: {"file": str(file.path), **file.options} for file in copies if file.param}
        staged = replace(run, spec=copies[0], data=tuple(copies[1:]), params={**run.params, **named})
        outcome: Outcome = _thread.worker.run(staged, 1, TaskClock().check)
    reason = outcome.reason
    for copy, file in zip(copies, run.files):
        reason = reason and reason.replace(str(copy.path), str(file.path))
    return replace(outcome, reason=reason)


def _copy(file: File, content: bytes | None, root: str, working_folder: str) -> File:
    """A param's file is named anew, so it can go anywhere. The others keep their places relative to the spec."""
    original = Path(os.path.normpath(Path(working_folder, file.path)))
    path = Path(root, f"param-{file.param}", file.path.name) if file.param else Path(root, "tree", *original.parts[1:])
    if content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return replace(file, path=path)
