"""A model's Compiled factors, called by address on one state at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallywalk.chains.kernels import layout
from tallywalk.chains.kernels.lanes import call
from tallywalk.chains.kernels.layout import FAILED, RESULT, VIOLATIONS
from tallywalk.chains.plugins import Bound, Kernels
from tallywalk.jit import kernel, shared
from tallywalk.model import Compiled
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import joined


class Frames(NamedTuple):
    addresses: Array
    partial: Array
    starts: Array  # factor f reads variables[starts[f] : starts[f + 1]]
    variables: Array
    cells: Array  # [factor]: the arguments and results of a call
    values: Array  # where a call finds its variables' values


def call_work(factor: Compiled) -> float:
    """The work of one call, taken to be linear in what it reads."""
    return 50 + 3 * len(factor.variables) + 1.5 * len(factor.data.ints)


class PluginFactors:
    """Owns the buffers that `frames` points to."""

    def __init__(self, factors: Sequence[Compiled]) -> None:
        self.work = sum(map(call_work, factors))
        self._kernels = Kernels([Bound(f.name, f.factor.score, False, f.variables, f.data) for f in factors])
        self._calls, self._scratch = self._kernels.calls(), np.zeros(self._kernels.scratch, np.int64)
        values, cells = np.zeros(self._kernels.widest, np.uint16), np.zeros((len(factors), layout.FRAME_SIZE), np.int64)
        for column, array in (layout.INTS, self._calls.ints), (layout.REALS, self._calls.reals):
            cells[:, column] = array.ctypes.data + array.itemsize * self._calls.rows[:, column]
        counts = [layout.VARIABLE_COUNT, layout.INT_COUNT, layout.REAL_COUNT]
        cells[:, counts] = self._calls.rows[:, counts]
        cells[:, layout.VARIABLES], cells[:, layout.SCRATCH] = values.ctypes.data, self._scratch.ctypes.data
        cells[:, layout.SCRATCH_COUNT] = len(self._scratch)
        self.frames = Frames(
            self._calls.addresses,
            np.array([factor.factor.partial for factor in factors], bool),
            starts_of([len(factor.variables) for factor in factors]),
            joined(factor.variables for factor in factors),
            cells,
            values,
        )

    def log_weights(self, states: Array) -> Array:
        """[factor, state]"""
        out = np.empty((len(self.frames.cells), len(states)))
        if len(out):
            _score_states(self.frames, np.ascontiguousarray(states, np.int64), out)
            self.raise_failure()
        return out

    def raise_failure(self) -> None:
        for address in self.frames.addresses[self.frames.cells[:, FAILED] > 0].tolist():
            self._kernels.raise_failure(address)


@shared
def holds(frames: Frames, factor: int) -> bool:
    """Call the factor on `frames.values`. If the plugin's kernel fails, FAILED is set."""
    cells = frames.cells[factor]
    if cells[FAILED] or not call(frames.addresses[factor], cells):  # type: ignore[call-arg]
        cells[FAILED] = 1
        return False
    return cells[VIOLATIONS] == 0


@kernel
def _score_states(frames: Frames, states: Array, out: Array) -> None:
    for factor in range(len(out)):
        results, first = frames.cells[factor].view(np.float64), frames.starts[factor]
        for state in range(len(states)):
            for position in range(first, frames.starts[factor + 1]):
                frames.values[position - first] = states[state, frames.variables[position]]
            out[factor, state] = results[RESULT] if holds(frames, factor) else -np.inf
