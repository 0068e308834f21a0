"""The few operations that each device defines for itself. These are the CPU's."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from tallywalk.jit import inlined, intrinsic

LANES = 256
LANE_STEP = 0x9E3779B9
_LANE_CODES = (np.arange(LANES) * LANE_STEP).astype(np.uint32)


@inlined
def lanes() -> range:
    """The particles of a tile that this thread serves."""
    return range(LANES)


@inlined
def tiles(count: int) -> range:
    """The tiles that this thread serves."""
    return range(count)


replicas = tiles  # a team of threads works on each, as on a tile; and here a team is one thread


@inlined
def dealt(count: int) -> range:
    """This thread's items, where the team takes them in turn."""
    return range(count)


@inlined
def portion(count: int) -> range:
    """This thread's items, where each of the team takes one run of them, in order."""
    return range(count)


@inlined
def leads() -> bool:
    """True for one thread of the team."""
    return True


@inlined
def wait_for_team() -> None:
    """What any of the team wrote before this, all can read after it. The next three wait too."""


@inlined
def team_largest(value: float) -> float:
    return value


@inlined
def team_sum(value: float) -> float:
    return value


@inlined
def team_sum_before(value: int) -> int:
    """Over the threads with earlier portions. It is 0 here, so the compiler drops the work of finding `value`."""
    return 0


@inlined
def workspace(tile: int) -> int:
    """Which scratch buffers a tile uses. Tiles take turns here, so they share one set, which stays in cache."""
    return 0


@inlined
def lane_code(lane: int) -> Any:
    """lane * LANE_STEP modulo 2 ** 32. Computing it from the loop counter makes LLVM widen the vectors to 64 bits."""
    return _LANE_CODES[lane]


@intrinsic
def bits_of(typing: Any, value: Any) -> Any:
    return types.int32(types.float32), lambda _, builder, __, args: builder.bitcast(args[0], ir.IntType(32))


@intrinsic
def float_of(typing: Any, bits: Any) -> Any:
    return types.float32(types.int32), lambda _, builder, __, args: builder.bitcast(args[0], ir.FloatType())


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c in float32, fused where the processor can."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(builder.fmul(args[0], args[1], flags=["contract"]), args[2], flags=["contract"])

    return types.float32(types.float32, types.float32, types.float32), generate


@intrinsic
def multiply32(typing: Any, a: Any, b: Any) -> Any:
    """a * b modulo 2 ** 32. Numba's own product has 64 bits, which halves the width of a vector."""
    return types.uint32(types.uint32, types.uint32), lambda _, builder, __, args: builder.mul(*args)


@intrinsic
def call(typing: Any, address: Any, frame: Any) -> Any:
    """Call the C function `int64 f(int64 *frame)` at `address`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = context.make_array(frame)(context, builder, args[1]).data
        function = ir.FunctionType(ir.IntType(64), [pointer.type])
        return builder.call(builder.inttoptr(args[0], function.as_pointer()), [pointer])

    return types.int64(types.int64, frame), generate


f32, f64, i32, u16, u32, u64 = np.float32, np.float64, np.int32, np.uint16, np.uint32, np.uint64
