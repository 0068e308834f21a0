"""Conductance: the least chance that a stationary chain leaves a set, over the sets of mass at most 1/2."""

import numpy as np

from tallywalk.model.factors import Array

MOST_EXACT = 20  # states, for trying every set
SETS_AT_ONCE = 2**15


def exact_conductance(matrix: Array, law: Array) -> float:
    count, flows, least = len(law), law[:, None] * matrix, 1.0
    for first in range(1, 2**count, SETS_AT_ONCE):
        inside = (np.arange(first, min(first + SETS_AT_ONCE, 2**count))[:, None] >> np.arange(count) & 1).astype(float)
        masses, leaving = inside @ law, ((inside @ flows) * (1 - inside)).sum(axis=1)
        least = min(least, (leaving / masses)[masses <= 0.5 + 1e-12].min(initial=1.0))
    return float(least)


def sweep_conductance(matrix: Array, law: Array, order: Array) -> float:
    """An upper bound, from the sets that are a first or a last part of `order`."""
    least = 1.0
    for states in (order, order[::-1]):
        flows, masses = (law[:, None] * matrix)[np.ix_(states, states)], np.cumsum(law[states])[:-1]
        leaving = np.triu(np.cumsum(flows, axis=0), 1).sum(axis=1)[:-1]
        least = min(least, (leaving / masses)[masses <= 0.5 + 1e-12].min(initial=1.0))
    return float(least)
