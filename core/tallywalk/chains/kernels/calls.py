"""Calling a plugin's compiled kernel, one particle at a time. This runs on the CPU only."""

from typing import Any, NamedTuple

from tallywalk.chains.kernels.arithmetic import draw_key
from tallywalk.chains.kernels.lanes import call, lanes
from tallywalk.jit import inlined, shared
from tallywalk.model.factors import Array

# The columns of `Calls.rows`, and the cells of a Frame. The first six are the same in both.
VARIABLES, VARIABLE_COUNT, INTS, INT_COUNT, REALS, REAL_COUNT, CALL_RANK = range(7)
SCRATCH, SCRATCH_COUNT, BETA, RNG, VIOLATIONS, RESULT, FAILED = range(6, 13)
FRAME_SIZE = 13


class Calls(NamedTuple):
    """Plugins' kernels, each bound to its variables and data."""

    addresses: Array
    rows: Array
    variables: Array
    ints: Array
    reals: Array


class Frame(NamedTuple):
    """The buffers through which one call passes its arguments and results."""

    cells: Array
    reals: Array  # the cells again, read as float64
    values: Array
    scratch: Array


@inlined
def open_call(calls: Calls, which: int, frame: Frame) -> tuple[int, int]:
    """Point the frame at one kernel's data. Returns where its `calls.variables` start, and how many there are."""
    cells, row = frame.cells, calls.rows[which]
    cells[VARIABLES], cells[VARIABLE_COUNT] = frame.values.ctypes.data, row[VARIABLE_COUNT]
    cells[INTS], cells[INT_COUNT] = calls.ints[row[INTS] :].ctypes.data, row[INT_COUNT]
    cells[REALS], cells[REAL_COUNT] = calls.reals[row[REALS] :].ctypes.data, row[REAL_COUNT]
    cells[SCRATCH], cells[SCRATCH_COUNT] = frame.scratch.ctypes.data, len(frame.scratch)
    return row[VARIABLES], row[VARIABLE_COUNT]


@inlined
def make_call(calls: Calls, which: int, frame: Frame) -> bool:
    """Whether a factor holds at `frame.values`. Once a kernel has failed, FAILED names it and no more are run."""
    if not frame.cells[FAILED] and not call(calls.addresses[which], frame.cells):
        frame.cells[FAILED] = calls.addresses[which]
    return frame.cells[FAILED] == 0 and frame.cells[VIOLATIONS] == 0


@shared
def call_lanes(calls: Calls, which: int, frame: Frame, x: Array, beta: float, key: Any, out: Array, new: Array) -> None:
    """Run one kernel on every lane. Rows 0 and 1 of `out` get its result and its violations.

    Where `new` has rows, they get the values as the kernel left them.
    """
    (first, count), frame.reals[BETA] = open_call(calls, which, frame), beta
    for lane in lanes():
        for k in range(count):
            frame.values[k] = x[calls.variables[first + k], lane]
        frame.cells[RNG] = draw_key(key, lane)
        make_call(calls, which, frame)
        out[0, lane], out[1, lane] = frame.reals[RESULT], frame.cells[VIOLATIONS]
        for k in range(min(len(new), count)):
            new[k, lane] = frame.values[k]
