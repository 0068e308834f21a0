"""Means and variances of observables, from the weighted particles of a counting run."""

from dataclasses import dataclass

import numpy as np

from tallywalk.model.factors import Array
from tallywalk.paths.path import Walk
from tallywalk.result import Average
from tallywalk.solver.query import Observables
from tallywalk.solver.statistics import normalised, reach


@dataclass(frozen=True, eq=False)
class Observe:
    """Read each replica's weighted mean and variance, as [replica, observable, 2]."""

    observables: Observables
    variable_count: int
    stage: int

    def run(self, walk: Walk) -> None:
        population = walk.population
        states, log_weights = population.states(np.arange(self.variable_count)), population.log_weights()
        weights = np.exp(log_weights - np.maximum(log_weights.max(axis=1, keepdims=True), -1e300))
        weights[population.log_z() == -np.inf] = 0
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
        living = weights.ravel() > 0  # an observable need not be defined on an invalid state
        reading = np.zeros((population.replicas, len(self.observables), 2))
        for column, evaluate in enumerate(self.observables.values()):
            values = np.zeros(weights.shape)
            values.ravel()[living] = evaluate(states[living])
            reading[:, column, 0] = means = (weights * values).sum(axis=1)
            reading[:, column, 1] = (weights * (values - means[:, None]) ** 2).sum(axis=1)
        walk.read(("observables", self.stage), reading)


def averages(names: list[str], log_zs: Array, reading: Array, delta: float) -> dict[str, Average]:
    """Replicas count in proportion to their Z, which makes each mean a ratio of unbiased estimates."""
    if (log_zs > -np.inf).sum() < 2:
        return {}
    count, shares = len(log_zs), normalised(log_zs)
    means = shares @ reading[..., 0]
    deviations = reading[..., 0] - means
    errors = np.sqrt(count / (count - 1) * shares**2 @ deviations**2) * reach(count, delta)
    variances = shares @ (reading[..., 1] + deviations**2)
    rows = zip(names, means.tolist(), errors.tolist(), variances.tolist())
    return {name: Average(mean, mean - error, mean + error, variance) for name, mean, error, variance in rows}


def sample_averages(observables: Observables, states: Array, delta: float) -> dict[str, Average]:
    """From independent `states[sample, variable]`."""
    values = np.column_stack([evaluate(states) for evaluate in observables.values()])
    return averages(list(observables), np.zeros(len(states)), np.stack([values, 0 * values], axis=2), delta)
