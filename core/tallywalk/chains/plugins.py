"""Compiling plugins' kernels to C functions, which the fixed kernels call by address."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.ccallback import CFunc
from numba.core.errors import NumbaError
from numba.extending import overload, register_jitable

from tallywalk.cache import OnlyACache
from tallywalk.chains.kernels import calls
from tallywalk.chains.kernels.arithmetic import draw_key, key_uniform
from tallywalk.chains.kernels.calls import Calls, Frame
from tallywalk.contract.extension import KernelData, uniform
from tallywalk.errors import SpecError
from tallywalk.jit import intrinsic, source_hash
from tallywalk.model.factors import Array, Compiled, starts_of
from tallywalk.model.flat import joined

_compiling = Lock()


@dataclass(frozen=True, eq=False)
class Bound:
    """A plugin's kernel with its variables and data."""

    name: str
    function: Callable[..., Any]
    is_move: bool
    variables: Array
    data: KernelData
    rank: int = 0

    @property
    def address(self) -> int:
        with _compiling:
            try:
                return int(_compile(self.function, self.is_move).address)
            except (NumbaError, OSError, TypeError, RuntimeError) as error:
                raise SpecError(f"Numba cannot compile the kernel of {self.name!r}", hint=str(error)) from None


class Kernels:
    """Bound kernels, packed. Addresses are looked up on use, so that this can be sent to another process."""

    def __init__(self, bound: Sequence[Bound]) -> None:
        self.bound = bound
        self.widest = max((len(one.variables) for one in bound), default=0)
        self.scratch = max((one.data.scratch for one in bound), default=0)
        columns = [
            [one.variables for one in bound],
            [one.data.ints for one in bound],
            [one.data.reals for one in bound],
        ]
        extents = [starts_of([array.size for array in column]) for column in columns]
        rows = [part for starts in extents for part in (starts[:-1], np.diff(starts))]
        packed = (joined(column, kind) for column, kind in zip(columns, (np.int64, np.int64, float)))
        ranks = np.array([one.rank for one in bound], np.int64)
        self._calls = Calls(np.zeros(0, np.int64), np.stack([*rows, ranks], axis=1), *packed)

    def calls(self) -> Calls:
        if not self.bound:
            return self._calls
        return self._calls._replace(addresses=np.array([one.address for one in self.bound], np.int64))

    def check(self, frame: Frame) -> None:
        """Raise if one of these failed in that frame."""
        for one in self.bound if frame.cells[calls.FAILED] else ():
            if one.address == frame.cells[calls.FAILED]:
                cause = "raised an exception, or gave a value outside its domain or a result that is not a number"
                raise SpecError(f"the kernel of {one.name!r} {cause}")


def factor_kernels(factors: Sequence[Compiled], ranks: Array | range) -> Kernels:
    return Kernels([Bound(f.name, f.factor.score, False, f.variables, f.data, r) for f, r in zip(factors, ranks)])


def new_frame(width: int, scratch: int) -> Frame:
    cells = np.zeros(calls.FRAME_SIZE, np.int64)
    return Frame(cells, cells.view(np.float64), np.zeros(width, np.uint16), np.zeros(scratch, np.int64))


@overload(uniform)
def _compiled_uniform(rng):  # type: ignore[no-untyped-def]  # Numba wants the two signatures to be identical
    def draw(rng):  # type: ignore[no-untyped-def]
        rng[0] = draw_key(rng[0], 0)
        return key_uniform(rng[0])

    return draw


@intrinsic
def _pointer(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), generate


@register_jitable
def _arguments(cells: Array) -> tuple[Array, Array, Array, Array]:
    return (
        numba.carray(_pointer(cells[calls.VARIABLES]), cells[calls.VARIABLE_COUNT], np.uint16),
        numba.carray(_pointer(cells[calls.INTS]), cells[calls.INT_COUNT], np.int64),
        numba.carray(_pointer(cells[calls.REALS]), cells[calls.REAL_COUNT], np.float64),
        numba.carray(_pointer(cells[calls.SCRATCH]), cells[calls.SCRATCH_COUNT], np.int64),
    )


@cache
def _registered(function: Callable[..., Any]) -> bytes:
    """Let compiled code call it, and the plain functions that it encloses. Returns a digest of their source."""
    register_jitable(function)
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    inner = b"".join(_registered(each) for each in enclosed if inspect.isfunction(each) and each is not function)
    return hashlib.sha256(
        Path(inspect.getfile(function)).read_bytes() + function.__qualname__.encode() + inner
    ).digest()


@cache
def _compile(function: Callable[..., Any], is_move: bool) -> Any:
    """The wrapper returns 1. If the kernel raises, Numba prints the exception and returns 0."""
    source = _registered(function)

    def score(frame: Any) -> int:
        cells = numba.carray(frame, calls.FRAME_SIZE)
        violations, log_weight = function(*_arguments(cells))
        cells[calls.VIOLATIONS], cells.view(np.float64)[calls.RESULT] = violations, log_weight
        return int(violations >= 0 and abs(log_weight) < np.inf)

    def propose(frame: Any) -> int:
        cells = numba.carray(frame, calls.FRAME_SIZE)
        reals, rng = cells.view(np.float64), cells.view(np.uint64)[calls.RNG : calls.RNG + 1]
        state, ints, constants, scratch = _arguments(cells)
        reals[calls.RESULT] = function(state, ints, constants, scratch, reals[calls.BETA], rng)
        return int(not np.isnan(reals[calls.RESULT]))

    wrapper = propose if is_move else score
    # The cache cannot see the plugin's source, so the name carries its hash.
    wrapper.__qualname__ = f"plugin_{source.hex()[:12]}_{source_hash(Path(inspect.getfile(calls)).parent)}"
    compiled = CFunc(wrapper, ((types.CPointer(types.int64),), types.int64), locals={}, options={})
    compiled._cache = OnlyACache(wrapper)  # type: ignore[attr-defined]
    compiled.compile()
    return compiled
