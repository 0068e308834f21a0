"""What is read off each replica's weighted particles: observables, the variables' values, and totals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tallywalk.chains.population import Population
from tallywalk.compiler.grounding import Tally
from tallywalk.jit import kernel
from tallywalk.model.factors import Array, starts_of
from tallywalk.paths.path import Action, Walk
from tallywalk.solver.query import Observables, Query

KEPT = 128  # values of an observable from each replica, which show its tails


class Sample:
    """The particles that have weight: nothing need be defined at the others. A replica's `weights` add up to 1."""

    def __init__(self, population: Population, variable_count: int) -> None:
        log_weights, dead = population.log_weights(), population.log_z() == -np.inf
        self.weights = np.exp(log_weights - np.maximum(log_weights.max(axis=1, keepdims=True), -1e300))
        self.weights[dead] = 0
        self.weights /= np.maximum(self.weights.sum(axis=1, keepdims=True), 1)
        self.living, columns = self.weights.ravel() > 0, population.columns(variable_count)
        self.states = (columns if self.living.all() else columns.compress(self.living, axis=1)).T
        # Resampling evens the weights, but leaves particles that share ancestors.
        shared = np.where(dead, 0, 1 + population.weight_variance()) / self.weights.shape[1]
        self.kinship = np.clip(shared, (self.weights**2).sum(axis=1), 1)  # 1 / each replica's effective samples

    def spread(self, values: Array) -> Array:
        """From one for each of `states` to [replica, particle]."""
        spread = np.zeros(self.weights.shape, values.dtype)
        spread.ravel()[self.living] = values
        return spread

    def shares(self, columns: Array, sizes: Array) -> Array:
        """[replica, literal]: the weight at each value of each of `columns[column, state]`."""
        starts, ends = starts_of(sizes), starts_of((self.weights > 0).sum(axis=1))
        shares = np.zeros((len(self.weights), starts[-1]))
        _add_shares(np.ascontiguousarray(columns, np.uint16), starts, ends, self.weights.ravel()[self.living], shares)
        return shares


@dataclass(frozen=True, eq=False)
class Observe:
    """Read each observable's mean, variance and, if `keeps`, some values. `own_states` undoes an embedding."""

    observables: Observables
    variable_count: int
    stage: int
    keeps: frozenset[str] = frozenset()
    own_states: Callable[[Array], Array] | None = None

    def run(self, walk: Walk) -> None:
        sample = Sample(walk.population, self.variable_count)
        states, weights = self.own_states(sample.states) if self.own_states else sample.states, sample.weights
        means, variances = np.zeros((2, len(weights), len(self.observables)))
        for column, (name, observable) in enumerate(self.observables.items()):
            values = sample.spread(observable(states))
            means[:, column] = np.vecdot(weights, values)
            variances[:, column] = np.vecdot(weights, (values - means[:, column, None]) ** 2)
            if name in self.keeps:
                marks = (np.arange(KEPT) + walk.population.rng.random()) / KEPT * (1 - 1e-9)
                kept = [own[np.cumsum(shares).searchsorted(marks) % len(own)] for own, shares in zip(values, weights)]
                walk.read(("values", name, self.stage), np.array(kept))
        for name, reading in {"means": means, "variances": variances, "kinship": sample.kinship}.items():
            walk.read((name, self.stage), reading)


@dataclass(frozen=True, eq=False)
class Marginals:
    sizes: Array
    stage: int

    def run(self, walk: Walk) -> None:
        sample = Sample(walk.population, len(self.sizes))
        walk.read(("marginals", self.stage), sample.shares(sample.states.T, self.sizes).astype(np.float32))
        walk.read(("kinship of marginals", self.stage), sample.kinship)


@dataclass(frozen=True, eq=False)
class Histogram:
    tally: Tally
    variable_count: int

    @property
    def work(self) -> float:
        return 40 + 0.5 * len(self.tally.terms) + 0.2 * self.variable_count

    def run(self, walk: Walk) -> None:
        sample = Sample(walk.population, self.variable_count)
        totals = self.tally.totals(sample.states)
        walk.read("histogram", sample.shares(totals[None], np.array([len(self.tally.values)])).astype(np.float32))


def readers(query: Query, sizes: Array, stage: int) -> list[Action]:
    """Of all that the query asks to have read at the target."""
    observe = Observe(query.observables, len(sizes), stage, query.derived_from)
    return [*[observe] * bool(query.observables), *[Marginals(sizes, stage)] * query.marginals]


@kernel
def _add_shares(columns: Array, starts: Array, ends: Array, weights: Array, shares: Array) -> None:
    for column in range(len(columns)):
        for replica in range(len(shares)):
            own, values = shares[replica, starts[column] :], columns[column]
            for state in range(ends[replica], ends[replica + 1]):
                own[values[state]] += weights[state]
