"""The GPU as a Device. A population lives in its memory, and a launch returns without waiting for the result."""

import weakref
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.cudadrv.driver import device_memset

from tallywalk.chains.cuda import cpu_only
from tallywalk.chains.cuda.lanes import SHARED_BYTES, SIMULATED
from tallywalk.chains.cuda.translation import cuda_kernel
from tallywalk.chains.device import Device
from tallywalk.chains.kernels.calls import Calls
from tallywalk.chains.kernels.join import join_steps
from tallywalk.chains.kernels.lanes import LANES, lanes, replicas, tiles
from tallywalk.chains.kernels.resample import LOG_Z, VARIANCE, VARIANCE_LIMIT, survey
from tallywalk.model.factors import Array

MEMORY_SHARE = 1 / 8  # for one population. Pilots, tables and buffers that are not yet freed need room too.
_compiled: dict[Hashable, Any] = {}
_launching = Lock()  # the simulator runs one kernel at a time


class CudaDevice(Device):
    """Work is still counted in one core's nanoseconds, of which a full GPU does about a hundred in each of its own."""

    name = "cuda"
    runs_plugins = False
    slice_work = 4e9
    batch_work = 4e9
    most_replicas = 4096
    blocks = 2 if SIMULATED else 4096  # in every launch. They share out the tiles, and those with none end at once.

    def __init__(self) -> None:
        if not SIMULATED:
            self.batch_bytes = MEMORY_SHARE * cuda.current_context().get_memory_info().total
        self._uploads: dict[int, tuple[weakref.ref[Array], Any]] = {}

    def workspaces(self, tiles: int) -> int:
        return min(tiles, self.blocks)

    def zeros(self, shape: tuple[int, ...], dtype: type) -> Array:
        array = cuda.device_array(shape, dtype)
        if array.size:
            device_memset(array, 0, array.nbytes)
        return array

    def fetch(self, array: Any) -> Array:
        return array.copy_to_host()

    def store(self, array: Any, values: Array) -> None:
        array.copy_to_device(np.ascontiguousarray(np.broadcast_to(values, array.shape), array.dtype))

    def add(self, array: Array, values: Array) -> None:
        if array.size:
            self.run(_add, array, values)

    def run(self, kernel: Callable[..., None], *arguments: Any) -> None:
        with _launching:
            placed = tuple(map(self._placed, arguments))
            if (key := (kernel, _kind(placed))) not in _compiled:
                _compiled[key] = cuda_kernel(kernel, placed)
            _compiled[key][self.blocks, LANES, 0, SHARED_BYTES](*placed)

    def join(self, *arguments: Any) -> int:
        """Blocks cannot wait for each other, so each mark is a launch, and the host reads whether to go on."""
        joining, particles, seed, marks, start, stop, log_weights, weights, accounts, trace = arguments
        for mark in range(start, stop):
            self.run(join_steps, joining, particles, seed, int(marks[mark]), int(marks[mark + 1]))
            self.run(_survey_all, log_weights, weights, accounts)
            found = self.fetch(accounts)
            trace[mark] = found[:, LOG_Z]
            if found[:, VARIANCE].max() > VARIANCE_LIMIT:
                return mark + 1
        return int(stop)

    def _placed(self, argument: Any) -> Any:
        """A NumPy array is a constant: it is uploaded on first use, and kept for as long as the original lives."""
        if isinstance(argument, np.ndarray):
            uploads, key = self._uploads, id(argument)
            if key not in uploads:
                watcher = weakref.ref(argument, lambda _: uploads.pop(key, None))
                uploads[key] = watcher, cuda.to_device(np.ascontiguousarray(argument))
            return uploads[key][1]
        if isinstance(argument, Calls) and len(argument.addresses):
            raise cpu_only("a move or factor of this run")
        if isinstance(argument, tuple):
            return type(argument)(*map(self._placed, argument))
        return argument


def _kind(argument: Any) -> Any:
    """Arguments of one kind have one Numba type, which is slow to find. Every array here is contiguous."""
    if isinstance(argument, tuple):
        return type(argument), *map(_kind, argument)
    return (argument.dtype, argument.ndim) if hasattr(argument, "dtype") else type(argument)


def _add(array: Array, values: Array) -> None:
    last_tile, last_row, last_lane = values.shape[0] - 1, values.shape[1] - 1, values.shape[2] - 1
    for tile in tiles(len(array)):
        for row in range(array.shape[1]):
            for lane in lanes():
                array[tile, row, lane] += values[min(tile, last_tile), min(row, last_row), min(lane, last_lane)]


def _survey_all(log_weights: Array, weights: Array, accounts: Array) -> None:
    for replica in replicas(len(accounts)):
        survey(log_weights[replica], weights[replica], accounts[replica])
