"""Calling a plugin's compiled kernel, one particle at a time. This runs on the CPU only."""

from typing import Any, NamedTuple

from tallywalk.chains.kernels.arithmetic import draw_key
from tallywalk.chains.kernels.lanes import call, lanes
from tallywalk.chains.kernels.layout import (
    BETA,
    FAILED,
    INT_COUNT,
    INTS,
    REAL_COUNT,
    REALS,
    RESULT,
    RNG,
    SCRATCH,
    SCRATCH_COUNT,
    VARIABLE_COUNT,
    VARIABLES,
    VIOLATIONS,
    Calls,
)
from tallywalk.jit import shared
from tallywalk.model.factors import Array


class Frame(NamedTuple):
    """The buffers through which one call passes its arguments and results."""

    cells: Array
    reals: Array  # the cells again, read as float64
    values: Array
    scratch: Array


@shared
def call_lanes(calls: Calls, which: int, frame: Frame, x: Array, beta: float, key: Any, out: Array, new: Array) -> None:
    """Run one kernel on every lane. Rows 0 and 1 of `out` get its result and its violations.

    Where `new` has rows, they get the values as the kernel left them. A kernel that fails is named in FAILED.
    """
    cells, reals, row = frame.cells, frame.reals, calls.rows[which]
    variables = calls.variables[row[VARIABLES] : row[VARIABLES] + row[VARIABLE_COUNT]]
    cells[VARIABLES], cells[VARIABLE_COUNT] = frame.values.ctypes.data, len(variables)
    cells[INTS], cells[INT_COUNT] = calls.ints[row[INTS] :].ctypes.data, row[INT_COUNT]
    cells[REALS], cells[REAL_COUNT] = calls.reals[row[REALS] :].ctypes.data, row[REAL_COUNT]
    cells[SCRATCH], cells[SCRATCH_COUNT] = frame.scratch.ctypes.data, len(frame.scratch)
    reals[BETA] = beta
    for lane in lanes():
        for k in range(len(variables)):
            frame.values[k] = x[variables[k], lane]
        cells[RNG] = draw_key(key, lane)
        if not call(calls.addresses[which], cells):
            cells[FAILED] = calls.addresses[which]
        out[0, lane], out[1, lane] = reals[RESULT], cells[VIOLATIONS]
        for k in range(min(len(new), len(variables))):
            new[k, lane] = frame.values[k]
