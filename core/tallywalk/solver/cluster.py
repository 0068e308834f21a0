"""Running pieces of work on a Dask cluster. A piece's seed comes from its number, so the place changes no result."""

import io
import logging
import math
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib import metadata
from itertools import chain, islice
from typing import Any
from weakref import WeakKeyDictionary

from tallywalk.clock import Clock, Stopped
from tallywalk.errors import SpecError
from tallywalk.solver.runner import Output, Runner, SentOnce
from tallywalk.version import __version__

CONNECT_SECONDS = 10.0
POLL_SECONDS = 0.1
TASK_WORK = 5e7  # about 50 ms; a smaller task would cost more to send than to do


class ClusterError(Stopped):
    """The cluster could not finish a task."""


class SchedulerLostError(ClusterError):
    pass


@contextmanager
def connect(address: str, time_limit: float = math.inf) -> Iterator["Cluster"]:
    """On leaving, the scheduler drops whatever is unfinished."""
    try:
        from distributed import Client
    except ImportError:
        raise SpecError("--scheduler needs Dask", hint='Install it with: pip install "tallywalk[cluster]"') from None
    try:
        client = Client(address, timeout=min(CONNECT_SECONDS, time_limit / 2), set_as_default=False, name="tallywalk")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        hint = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
        raise SpecError(f"cannot reach a Dask scheduler at {address!r}: {error}", hint=hint) from None
    log = logging.getLogger("distributed.client")
    was_disabled, log.disabled = log.disabled, True  # it would add tracebacks to the troubles reported here
    try:
        try:  # the scheduler unpickles each task
            client.run_on_scheduler(metadata.version, "tallywalk")
        except ImportError:
            raise SpecError(f"Tallywalk is not installed on the Dask scheduler at {address}") from None
        yield Cluster(client, address)
    finally:
        with suppress(OSError):
            client.close(timeout=2)
        log.disabled = was_disabled


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._threads, self._since_asked = 0, Clock()
        self._ask_threads()

    @property
    def threads(self) -> int:
        """Of all workers together, as of the last second."""
        if self._since_asked.seconds > 1:
            self._ask_threads()
        return self._threads

    @property
    def window(self) -> int:
        """How many tasks to keep submitted: enough to fill the workers, and to make an adaptive cluster grow."""
        return 4 * self.threads + 8

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._connected():
            return self._client.submit(function, *arguments, pure=False)

    def send(self, content: bytes) -> Any:
        """A future of `content`. Unlike scattered data, it stays on the scheduler and survives the loss of a worker."""
        with warnings.catch_warnings(action="ignore"):  # Dask would advise scattering
            return self.submit(bytes, content)

    def result(self, future: Any, check: Callable[[], None] = lambda: None) -> Any:
        """`check` is called while waiting, and may raise."""
        from distributed import KilledWorker

        patience = POLL_SECONDS
        while True:
            check()
            try:
                # Wait first, and fetch apart: a timeout just as a fetch begins breaks all of Dask's later fetches.
                future.exception(timeout=POLL_SECONDS)
                return future.result(timeout=patience)
            except TimeoutError:
                if future.status == "error" and isinstance(future.exception(), TimeoutError):
                    raise  # the task's own
                patience = 2 * patience if future.done() else POLL_SECONDS  # fetching it may be what takes the time
            except KilledWorker as error:
                raise ClusterError(f"{error.allowed_failures + 1} Dask workers died while running it") from None
            except CancelledError:
                raise self._lost() from None
            except ImportError as error:
                raise ClusterError(f"a Dask worker lacks a module: {error}") from None

    def _ask_threads(self) -> None:
        with self._connected():
            self._threads, self._since_asked = sum(self._client.nthreads().values()), Clock()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        if self._client.status != "running":
            raise self._lost()
        try:
            yield
        except (OSError, CancelledError):
            raise self._lost() from None

    def _lost(self) -> SchedulerLostError:
        return SchedulerLostError(f"lost the connection to the Dask scheduler at {self._address}")


class TaskClock(Clock):
    """On a worker: it stops the task once the client has cancelled it, or has gone."""

    def __init__(self) -> None:
        from distributed import get_worker

        super().__init__()
        worker = get_worker()
        self._task = worker.state.tasks[worker.get_current_task()]

    def check(self) -> None:
        if self._task.state == "cancelled":
            raise Stopped("cancelled")


class ClusterRunner(Runner):
    """Groups pieces into tasks. Work too small for more than one task stays on this machine."""

    def __init__(self, clock: Clock, jobs: int, cluster: Cluster) -> None:
        super().__init__(clock, jobs)
        self.cluster = cluster
        self._sent: WeakKeyDictionary[SentOnce, Any] = WeakKeyDictionary()

    def map(self, piece: Callable[[Any, Clock], Output], numbers: Iterable[Any], work: float) -> Iterator[Output]:
        remaining, size = iter(numbers), math.ceil(TASK_WORK / max(work, TASK_WORK / 1024))
        groups = iter(lambda: list(islice(remaining, size)), [])
        first = list(islice(groups, 2))
        if len(first) < 2:
            yield from super().map(piece, chain(*first), work)
            return
        sent, pending = self._send(piece), deque[Any]()  # a future that is dropped is cancelled
        for group in chain(first, groups):
            pending.append(self.cluster.submit(_run_group, __version__, pickle.dumps(group), *sent))
            if len(pending) > self.cluster.window:
                yield from self.cluster.result(pending.popleft(), self._waiting)
        while pending:
            yield from self.cluster.result(pending.popleft(), self._waiting)

    def _waiting(self) -> None:
        self.clock.check()
        if not self.cluster.threads:
            self.clock.report("waiting for a worker to join")

    def _send(self, piece: Any) -> list[Any]:
        """Futures of the piece, and of what within it is sent only once."""
        import cloudpickle

        shared = []

        def set_apart(part: Any) -> int | None:
            if not isinstance(part, SentOnce):
                return None
            if part not in self._sent:
                self._sent[part] = self.cluster.send(cloudpickle.dumps(part))
            shared.append(self._sent[part])
            return len(shared) - 1

        pickler = cloudpickle.Pickler(stream := io.BytesIO())
        pickler.persistent_id = set_apart
        pickler.dump(piece)
        return [self.cluster.send(stream.getvalue()), *shared]


def _run_group(version: str, group: bytes, piece: bytes, *shared: bytes) -> list[Any]:
    if version != __version__:
        raise SpecError(f"a worker has Tallywalk {__version__}, and this is {version}", hint="Install the same one.")
    run, clock = _unpickled(piece, *shared), TaskClock()
    return [run(number, clock) for number in pickle.loads(group)]


@lru_cache(maxsize=2)
def _unpickled(piece: bytes, *shared: bytes) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> SentOnce:
            return pickle.loads(shared[index])

    return Unpickler(io.BytesIO(piece)).load()
