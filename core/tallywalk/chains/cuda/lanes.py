"""The GPU's versions of the operations in `kernels.lanes`. A tile or a replica is a block, and a lane is a thread."""

from collections.abc import Callable
from typing import Any

import numba.cuda
import numpy as np
from numba import config

from tallywalk.chains.kernels.lanes import LANE_STEP, LANES

cuda: Any = numba.cuda  # its annotations describe the compiler's view, not a kernel's
SIMULATED = bool(vars(config)["ENABLE_CUDASIM"])
SHARED_BYTES = 2 * LANES * 8  # two rows for `_scan`
FLOAT64, INT64 = np.dtype(np.float64), np.dtype(np.int64)


def device_function(function: Callable[..., Any]) -> Any:
    """The simulator runs plain Python. Its own wrapper would swap `cuda` in and out under the other threads' feet."""
    return function if SIMULATED else cuda.jit(function, device=True, forceinline=True)


def simulated_kernel(function: Callable[..., None]) -> Any:
    """The simulator supplies `cuda.threadIdx` only to the file that defines the kernel, so that is this one."""

    def entry(*arguments: Any) -> None:
        with np.errstate(over="ignore"):  # hashing wraps around
            function(*arguments)

    return cuda.jit(entry)


def _wrapping(kind: Any) -> Any:
    """A cast that wraps around as compiled code does, where NumPy would refuse."""
    low, span = int(np.iinfo(kind).min), 2 ** np.iinfo(kind).bits
    return (lambda value: kind((int(value) - low) % span + low)) if SIMULATED else kind


i32, u16, u32, u64 = map(_wrapping, (np.int32, np.uint16, np.uint32, np.uint64))
f32, f64 = np.float32, np.float64


@device_function
def lanes() -> tuple[int]:
    return (cuda.threadIdx.x,)


@device_function
def tiles(count: int) -> range:
    return range(cuda.blockIdx.x, count, cuda.gridDim.x)


replicas = tiles


@device_function
def dealt(count: int) -> range:
    return range(cuda.threadIdx.x, count, LANES)


@device_function
def portion(count: int) -> range:
    return range(count * cuda.threadIdx.x // LANES, count * (cuda.threadIdx.x + 1) // LANES)


@device_function
def leads() -> bool:
    return cuda.threadIdx.x == 0


@device_function
def wait_for_team() -> None:
    cuda.syncthreads()


@device_function
def _scan(cells: Any, value: Any, largest: bool, last: int) -> Any:
    """The sum or the largest of the values of threads 0 to `last` (Hillis and Steele), between two rows of `cells`."""
    thread, row, reach = cuda.threadIdx.x, 0, 1
    cells[thread] = value
    cuda.syncthreads()
    while reach < LANES:
        if thread >= reach:
            other = cells[row + thread - reach]
            value = max(value, other) if largest else value + other
        row, reach = LANES - row, 2 * reach
        cells[row + thread] = value
        cuda.syncthreads()
    value = cells[row + last]
    cuda.syncthreads()
    return value


@device_function
def team_largest(value: float) -> float:
    return _scan(cuda.shared.array(0, FLOAT64), f64(value), True, LANES - 1)


@device_function
def team_sum(value: float) -> float:
    return _scan(cuda.shared.array(0, FLOAT64), f64(value), False, LANES - 1)


@device_function
def team_sum_before(value: int) -> int:
    return _scan(cuda.shared.array(0, INT64), value, False, cuda.threadIdx.x) - value


@device_function
def workspace(tile: int) -> int:
    return cuda.blockIdx.x


@device_function
def lane_code(lane: int) -> Any:
    return u32(lane * LANE_STEP)


@device_function
def bits_of(value: Any) -> Any:
    return f32(value).view(np.int32)


@device_function
def float_of(bits: Any) -> Any:
    return i32(bits).view(np.float32)


@device_function
def multiply_add(a: Any, b: Any, c: Any) -> Any:
    return f32(a) * f32(b) + f32(c)


@device_function
def multiply32(a: Any, b: Any) -> Any:
    return u32(a * b)


@device_function
def call_lanes(calls: Any, which: int, frame: Any, x: Any, beta: float, key: Any, out: Any, new: Any) -> None:
    """Stands in for `kernels.calls.call_lanes`. It is never reached: the device refuses to launch a plugin's code."""
