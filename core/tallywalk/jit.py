"""How Tallywalk compiles with Numba: without the GIL, and cached on disk."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import extending
from numba.extending import register_jitable

from tallywalk.cache import OnlyACache

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counting a call that takes many arrays is cheap, but compiled code cannot allocate.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def shared(function: Function) -> Function:
    """Let kernels call `function`. It stays plain Python, so any target can compile it."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """As `shared`, for a function too hot to pay for a call."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def intrinsic(generator: Callable[..., Any]) -> Callable[..., Any]:
    """A function written in LLVM. Callers leave out the generator's first argument, the typing context."""
    return cast(Callable[..., Any], extending.intrinsic(generator))


def kernel(function: Function) -> Function:
    """Compile `function` on first call. It may not allocate: the caller passes every buffer."""
    return _compile(function, _OPTIONS)


def allocating_kernel(function: Function) -> Function:
    """As `kernel`, for code that makes its own arrays."""
    return _compile(function, {**_OPTIONS, "_nrt": True})


def _compile(function: Function, options: dict[str, Any]) -> Function:
    # Numba's cache notices edits to the kernel's own file only, so the name carries a hash of its neighbours.
    function.__qualname__ += "_" + source_hash(Path(inspect.getfile(function)).parent)
    compiled = numba.njit(nogil=True, **options)(function)
    compiled._cache = OnlyACache(function)  # type: ignore[attr-defined]
    return cast(Function, compiled)


@cache
def source_hash(folder: Path) -> str:
    """A digest of the files that hold compiled code, in `folder` and in kernels/, which it may call."""
    paths = {*folder.glob("*.py"), *(Path(__file__).parent / "chains/kernels").glob("*.py")}
    sources = (path.read_bytes() for path in sorted(paths))
    return hashlib.sha256(b"".join(source for source in sources if b"tallywalk.jit" in source)).hexdigest()[:8]
