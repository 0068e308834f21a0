"""From a CPU kernel to a CUDA one: the same bytecode, with the names that it uses bound to the GPU's versions."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any

from numba import typeof

from tallywalk.chains import kernels
from tallywalk.chains.cuda import lanes
from tallywalk.chains.kernels import calls
from tallywalk.chains.kernels import lanes as cpu_lanes
from tallywalk.jit import source_hash

BOUNDS = lanes.LANES, 4  # room for four blocks on a multiprocessor: fewer registers, more threads to hide latency
_PRIMITIVES = {
    id(value): vars(lanes)[name]
    for name, value in [*vars(cpu_lanes).items(), ("call_lanes", calls.call_lanes)]
    if callable(value) and name in vars(lanes)
}


def cuda_kernel(kernel: Callable[..., None], arguments: tuple[Any, ...]) -> Any:
    """Compiled for arguments like these, and cached on disk. With its types fixed, a launch is far quicker."""
    function = rebound(kernel)
    if lanes.SIMULATED:
        return lanes.simulated_kernel(function)
    function.__qualname__ = f"{function.__name__}_cuda_{_sources_hash()}"
    return lanes.cuda.jit(tuple(map(typeof, arguments)), cache=True, launch_bounds=BOUNDS)(function)


def rebound(kernel: Callable[..., Any]) -> FunctionType:
    source: Any = getattr(kernel, "py_func", kernel)
    names = {name: _translated(value) for name, value in source.__globals__.items() if name in source.__code__.co_names}
    return FunctionType(source.__code__, {"__name__": source.__module__, **names}, argdefs=source.__defaults__)


def _translated(value: Any) -> Any:
    if id(value) in _PRIMITIVES:
        return _PRIMITIVES[id(value)]
    return _device_function(value) if isinstance(getattr(value, "py_func", value), FunctionType) else value


@cache
def _device_function(function: Callable[..., Any]) -> Any:
    if function.__module__ == cpu_lanes.__name__:
        raise NotImplementedError(f"{lanes.__name__} has no version of {function.__name__}")
    return lanes.device_function(rebound(function))


@cache
def _sources_hash() -> str:
    own = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return source_hash(Path(kernels.__file__).parent) + sha256(own).hexdigest()[:8]
