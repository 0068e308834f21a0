"""A model's Compiled factors, called by address on one state at a time."""

from collections.abc import Sequence

import numpy as np

from tallywalk.chains.kernels.calls import RESULT, Calls, Frame, make_call, open_call
from tallywalk.chains.plugins import factor_kernels, new_frame
from tallywalk.jit import kernel
from tallywalk.model import Compiled
from tallywalk.model.factors import Array


def call_work(factor: Compiled) -> float:
    """The work of one call, taken to be linear in what it reads."""
    return 50 + 3 * len(factor.variables) + 1.5 * len(factor.data.ints)


class PluginFactors:
    def __init__(self, factors: Sequence[Compiled]) -> None:
        self.work, self.kernels = sum(map(call_work, factors)), factor_kernels(factors, range(len(factors)))
        self.calls, self.frame = self.kernels.calls(), new_frame(self.kernels.widest, self.kernels.scratch)
        self.partial = np.array([factor.factor.partial for factor in factors], bool)

    def log_weights(self, states: Array) -> Array:
        """[factor, state]"""
        out = np.empty((len(self.partial), len(states)))
        if len(out):
            _score_states(self.calls, self.frame, np.ascontiguousarray(states, np.int64), out)
            self.kernels.check(self.frame)
        return out


@kernel
def _score_states(calls: Calls, frame: Frame, states: Array, out: Array) -> None:
    for factor in range(len(out)):
        first, count = open_call(calls, factor, frame)
        for state in range(len(states)):
            for k in range(count):
                frame.values[k] = states[state, calls.variables[first + k]]
            out[factor, state] = frame.reals[RESULT] if make_call(calls, factor, frame) else -np.inf
