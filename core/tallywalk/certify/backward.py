"""Estimates V with E V <= 1 / Z, by conditional SMC, as in particle Gibbs.

Variables join as in `add_variables`, except that the first particle of each replica is made to follow a perfect sample,
and survives every resampling. Such a run has the law of an ordinary run reweighted by its estimate W / Z. So V = 1 / W
has mean Pr[W > 0] / Z, however poor the look-ahead or small the population. Resampling is multinomial, which keeps
the particles exchangeable, as that argument needs.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import OFFSET, OWNER
from tallywalk.chains.population import Population, Shape
from tallywalk.clock import Clock
from tallywalk.jit import kernel
from tallywalk.model.factors import Array
from tallywalk.model.flat import owners
from tallywalk.paths.joining import JoinPlan

VARIANCE_LIMIT = 1.0  # of a replica's weights, relative, past which it is resampled
PARTICLES_PER_LOOK = 4  # a larger population is there to bear more variance, so it needs more looks at its weights


class Followers:
    """The particles at `places` of a population, which are held to `samples[sample, variable]`."""

    def __init__(self, plan: JoinPlan, population: Population, places: Array, samples: Array) -> None:
        self.plan, self.population, self.values = plan, population, samples.T[plan.order]
        self.tiles, self.lanes = np.divmod(places, LANES)
        self._totals = np.zeros((population.shape.sums, len(samples)), np.int64)
        self._trace = np.zeros((1, 1))

    def join(self, start: int, stop: int) -> None:
        """Every particle takes these steps, and then the followers' draws are replaced."""
        plan, particles, terms = self.plan, self.population.particles, self.plan.joining.sites.terms
        self.population.join(plan.joining, np.array([start, stop]), 0, 1, self._trace)
        live = start + np.flatnonzero(plan.last_reads[start:stop] >= stop)
        particles.x[self.tiles, plan.joining.rows[live, None], self.lanes] = self.values[live]
        if len(links := terms.rows[terms.starts[start] : terms.starts[stop]]):
            values = self.values[start + owners(np.diff(terms.starts[start : stop + 1]))]
            np.add.at(self._totals, links[:, OWNER], terms.entries[links[:, OFFSET, None] + values])
            particles.totals[self.tiles, links[:, OWNER, None], self.lanes] = self._totals[links[:, OWNER]]


@dataclass(frozen=True, eq=False)
class Backward:
    """Replicas of `particles` particles each."""

    plan: JoinPlan
    shape: Shape
    particles: int

    @property
    def marks(self) -> list[int]:
        """The steps after which the weights are looked at."""
        count = len(self.plan.order)
        return np.linspace(0, count, 1 + min(count, max(1, self.particles // PARTICLES_PER_LOOK))).astype(int).tolist()

    def own_weights(self, samples: Array, rng: np.random.Generator, clock: Clock) -> Array:
        """[sample, mark]: the log weight that a particle which drew the sample would gain on the way to each mark."""
        population = Population(self.shape, -(-len(samples) // LANES), rng, clock)
        followers = Followers(self.plan, population, np.arange(len(samples)), samples)
        log_weights, reached = population.particles.log_weights.reshape(-1), []
        for start, stop in pairwise(self.marks):
            for step in range(start, stop):  # a step's weight depends on earlier values only, not on its own draw
                followers.join(step, step + 1)
            reached.append(log_weights[: len(samples)].copy())
        return np.diff(reached, axis=0, prepend=0.0).T

    def log_inverses(self, samples: Array, own_weights: Array, rng: np.random.Generator, clock: Clock) -> Array:
        """ln V from a replica for each sample."""
        size = len(samples) * self.particles
        population = Population(self.shape, -(-size // LANES), rng, clock)
        followers = Followers(self.plan, population, np.arange(0, size, self.particles), samples)
        log_weights = population.particles.log_weights.reshape(-1)[:size].reshape(len(samples), -1)
        log_zs = np.full(len(samples), self.plan.log_constant)
        for (start, stop), gains in zip(pairwise(self.marks), own_weights.T):
            followed = log_weights[:, 0] + gains
            followers.join(start, stop)
            log_weights[:, 0] = followed
            peaks = log_weights.max(axis=1)
            weights = np.exp(log_weights - peaks[:, None])
            means, last = weights.mean(axis=1), stop == len(self.plan.order)
            due = np.flatnonzero(last | (weights.var(axis=1) > VARIANCE_LIMIT * means**2))
            log_zs[due] += peaks[due] + np.log(means[due])
            log_weights[due] = 0.0
            if len(due) and not last:
                self._resample(population, due, weights[due], stop)
        return -log_zs

    def _resample(self, population: Population, replicas: Array, weights: Array, step: int) -> None:
        """Survivors keep their places, and the others are overwritten."""
        copies = population.rng.multinomial(self.particles - 1, weights / weights.sum(axis=1, keepdims=True))
        copies[:, 0] += 1
        places = replicas[:, None] * self.particles + np.arange(self.particles)
        vacant, donors = places[copies == 0], np.repeat(places.ravel(), np.maximum(copies - 1, 0).ravel())
        plan, particles = self.plan, population.particles
        rows = plan.joining.rows[:step][plan.last_reads[:step] >= step]
        sums = np.flatnonzero((plan.sum_spans[:, 0] < step) & (plan.sum_spans[:, 1] >= step))
        for array, live in ((particles.x, rows), (particles.totals, sums)):
            _copy_particles(array, live.astype(np.int64), vacant, donors)


@kernel
def _copy_particles(array: Array, rows: Array, targets: Array, sources: Array) -> None:
    for row in rows:
        for k in range(len(targets)):
            array[targets[k] // LANES, row, targets[k] % LANES] = array[sources[k] // LANES, row, sources[k] % LANES]
