"""Means and variances of observables, from weighted particles or independent samples.

A share ln(2 / delta) / (effective samples) of the weight escapes every sample with chance delta / 2. So an interval is
Student's for the rest, and lets that share hold any value in the observable's range.
"""

import math
from dataclasses import dataclass

import numpy as np

from tallywalk.model.factors import Array
from tallywalk.paths.path import Walk
from tallywalk.result import Average
from tallywalk.solver.query import Observables
from tallywalk.solver.statistics import normalised, reach

# What a replica reads of an observable. KINSHIP is 1 / its effective samples; a range may differ from stage to stage.
MEAN, VARIANCE, KINSHIP, LEAST, MOST = range(5)


@dataclass(frozen=True, eq=False)
class Observe:
    """Read each replica's weighted particles, as [replica, observable, figure]."""

    observables: Observables
    variable_count: int
    stage: int

    def run(self, walk: Walk) -> None:
        population = walk.population
        states, log_weights = population.states(np.arange(self.variable_count)), population.log_weights()
        weights = np.exp(log_weights - np.maximum(log_weights.max(axis=1, keepdims=True), -1e300))
        weights[dead := population.log_z() == -np.inf] = 0
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
        reading = _reading(self.observables, states, weights)
        # Resampling evens the weights, but leaves particles that share ancestors.
        shared = np.where(dead, 0, 1 + population.weight_variance()) / weights.shape[1]
        reading[..., KINSHIP] = np.clip(shared[:, None], reading[..., KINSHIP], 1)
        walk.read(("observables", self.stage), reading)


def _reading(observables: Observables, states: Array, weights: Array) -> Array:
    living = weights.ravel() > 0  # an observable need not be defined on an invalid state
    reading = np.zeros((len(weights), len(observables), MOST + 1))
    for column, observable in enumerate(observables.values()):
        values = np.zeros(weights.shape)
        values.ravel()[living] = observable(states[living])
        reading[:, column, MEAN] = means = (weights * values).sum(axis=1)
        reading[:, column, VARIANCE] = (weights * (values - means[:, None]) ** 2).sum(axis=1)
        reading[:, column, LEAST:] = observable.least, observable.most
    reading[..., KINSHIP] = (weights**2).sum(axis=1, keepdims=True)
    return reading


def averages(names: list[str], log_zs: Array, reading: Array, delta: float) -> dict[str, Average]:
    """Replicas count in proportion to their Z, which makes each mean a ratio of unbiased estimates."""
    if (log_zs > -np.inf).sum() < 2:
        return {}
    return {name: _average(normalised(log_zs), reading[:, column], delta) for column, name in enumerate(names)}


def _average(shares: Array, reading: Array, delta: float) -> Average:
    count, (least, most) = len(shares), reading[0, LEAST:].tolist()
    mean = float(shares @ reading[:, MEAN])
    deviations = reading[:, MEAN] - mean
    variance = float(shares @ (reading[:, VARIANCE] + deviations**2))
    squared_error = count / (count - 1) * float(shares**2 @ deviations**2)
    # The effective samples are the fewest that the weights, the spread of Z or the spread of the means suggest.
    kinship = max(
        float(shares**2 @ reading[:, KINSHIP]),
        (count * float(shares @ shares) - 1) / (count - 1),
        squared_error / variance if variance > (1e-12 * mean) * (1e-12 * mean) else 0,  # or else it is only rounding
    )
    unseen, error = min(1, math.log(2 / delta) * kinship), math.sqrt(squared_error) * reach(count, delta)
    low = (1 - unseen) * max(least, mean - error) + unseen * least
    high = (1 - unseen) * min(most, mean + error) + unseen * most
    return Average(mean, min(mean, max(least, low)), max(mean, min(most, high)), variance)


def sample_averages(observables: Observables, states: Array, delta: float) -> dict[str, Average]:
    """From independent `states[sample, variable]`, each of which is a replica."""
    reading = _reading(observables, states, np.ones((len(states), 1)))
    return averages(list(observables), np.zeros(len(states)), reading, delta)
