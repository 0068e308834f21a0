"""The long-run law of a chain that declares no target. Nothing is subtracted, so tiny chances keep their digits."""

import numpy as np

from tallywalk.analysis.mixing import Classes
from tallywalk.clock import Clock
from tallywalk.model.factors import Array


def long_run_law(matrix: Array, classes: Classes, start: Array, clock: Clock) -> Array:
    """From the law `start`, averaged over any period. States are cut out one by one (Grassmann, Taksar and Heyman)."""
    roots = np.unique(classes.labels, return_index=True)[1][classes.is_closed]
    order = np.append(roots, np.setdiff1d(np.arange(len(matrix)), roots))
    chances, arriving = matrix[np.ix_(order, order)], start[order].astype(float)
    for last in reversed(range(len(roots), len(order))):
        clock.check()
        leaving = chances[last, :last]
        chances[:last, last] /= (total := max(leaving.sum(), np.finfo(float).tiny))
        sources = np.flatnonzero(chances[:last, last])
        chances[sources, :last] += np.outer(chances[sources, last], leaving)
        arriving[:last] += arriving[last] / total * leaving
    log_visits = np.zeros(len(order))  # for each visit to its class's root
    with np.errstate(divide="ignore"):
        for state in range(len(roots), len(order)):
            log_visits[state] = np.logaddexp.reduce(log_visits[:state] + np.log(chances[:state, state]))
    law = np.zeros(len(order))
    for root, share in zip(roots, arriving):
        own = classes.labels[order] == classes.labels[root]
        law[order[own]] = share * np.exp(log_visits[own] - np.logaddexp.reduce(log_visits[own]))
    return law / law.sum()
