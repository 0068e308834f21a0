"""A Sum in normal form as an automaton that reads its variables in a given order.

The state is the running total, less a base. Totals that cannot be completed are rejected, and totals from which
every completion is valid are merged. The automaton starts and ends in state 0.
"""

from typing import NamedTuple

import numpy as np

from tallywalk.model import Sum
from tallywalk.model.factors import Array


class Layer(NamedTuple):
    """Reading `value` leads from `state` to max(t, 0), where t = state + shifts[value], if least <= t < after."""

    variable: int
    shifts: Array
    least: int
    before: int  # how many states there are
    after: int
    log_weights: Array | None  # of the last layer of a weighted Sum, by t - least

    def table(self) -> tuple[Array, Array]:
        """The next state and the log weight, each at [state, value]."""
        totals = np.arange(self.before)[:, None] + self.shifts
        valid = (self.least <= totals) & (totals < self.after)
        log_weights = 0.0 if self.log_weights is None else self.log_weights[np.where(valid, totals - self.least, 0)]
        return np.where(valid, np.maximum(totals, 0), 0), np.where(valid, log_weights, -np.inf)


def layers_of(factor: Sum, ranks: Array) -> list[Layer]:
    """One layer for each term, in rising order of `ranks[variable]`."""
    terms = sorted(factor.terms, key=lambda term: ranks[term[0][0]])
    reaches = [int(array.max()) for _, array in terms]
    if factor.log_weights is None and factor.low > 0 and factor.high == sum(reaches):  # only upper ends merge totals
        terms = [(scope, reach - array) for (scope, array), reach in zip(terms, reaches)]
        factor = Sum(factor.terms, 0, factor.high - factor.low)
    at_most = factor.log_weights is None and factor.low == 0
    layers, base, before, behind, ahead = [], 0, 1, 0, sum(reaches)
    for ((variable,), array), reach in zip(terms, reaches):
        behind, ahead = behind + reach, ahead - reach
        floor, ceiling = max(0, factor.low - ahead), min(behind, factor.high)
        next_base = min(ceiling, max(0, factor.high - ahead)) if at_most or ahead == 0 else floor
        after, log_weights = ceiling - next_base + 1, None if ahead else factor.log_weights
        layers.append(Layer(variable, array + (base - next_base), floor - next_base, before, after, log_weights))
        base, before = next_base, after
    return layers
