"""Nearly independent draws from the replicas of a count, even where no local chain can cross between modes.

Each fresh replica gives a few draws: in number proportional to its estimate of Z, and each a particle chosen by weight.
The expected number of draws at a state is thus proportional to that state's weight (Del Moral 2004).
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.moves import for_counting
from tallywalk.chains.population import Shape, population_at
from tallywalk.clock import Clock
from tallywalk.errors import Inconclusive
from tallywalk.model.factors import Array
from tallywalk.paths.candidate import Candidate
from tallywalk.paths.path import Path, Walk
from tallywalk.paths.replicas import Replicas
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.part import generator
from tallywalk.solver.statistics import normalised
from tallywalk.tuning import TUNING

WATCHED = 64  # variables
SWEEPS = 8
BATCH_BYTES = 4e6


@dataclass(frozen=True, eq=False)
class Watch:
    """Read each replica's weighted mean and mean square of `codes[k, value of variables[k]]`."""

    variables: Array
    codes: Array

    def run(self, walk: Walk) -> None:
        population = walk.population
        values = np.minimum(population.states(self.variables), self.codes.shape[1] - 1)  # the dead may be unset
        coded = self.codes[np.arange(len(self.variables)), values].reshape(population.replicas, -1, len(self.variables))
        weights = np.array([normalised(np.maximum(own, -1e300)) for own in population.log_weights()])
        walk.read("likeness", np.einsum("rp,mrpv->rmv", weights, [coded, coded**2]))


@dataclass(frozen=True, eq=False)
class Pick:
    """Read whole states: on average `draws` from a replica whose log mean weight is `log_mean`."""

    variable_count: int
    draws: float
    log_mean: float

    def run(self, walk: Walk) -> None:
        population = walk.population
        wanted = np.minimum(self.draws * np.exp(walk.trace[-1] - self.log_mean), population.size)
        counts = (wanted + population.rng.random(population.replicas)).astype(np.int64)
        walk.read("draws", population.pick(counts, np.arange(self.variable_count), population.rng))


def watching_likeness(candidate: Candidate, path: Path) -> Path:
    if not candidate.query.samples:
        return path
    sizes, rng = candidate.part.model.sizes, candidate.part.generator("watched")
    variables = rng.permutation(len(sizes))[:WATCHED]
    return path.then(Watch(variables, rng.normal(size=(len(variables), sizes[variables].max()))))


def draws_per_replica(counted: Replicas) -> float:
    """Two particles share an ancestor with about the chance that is the relative variance of the estimate.

    They can be alike for other reasons, as when each replica keeps to one mode, so that is measured too.
    """
    log_zs, moments = counted.reading("likeness") or (np.zeros(1), np.zeros((1, 2, 1)))
    shares, means, squares = normalised(log_zs), moments[:, 0], moments[:, 1]
    between, total = shares @ (means - shares @ means) ** 2, shares @ squares - (shares @ means) ** 2
    kinship = max(counted.summary.relative_variance, counted.weight_variance) + 1 / counted.path.particles
    # With too few replicas, stopping once there are enough draws would slight the heavy ones.
    most = counted.query.samples / TUNING.first_look
    return max(0.5, min(most, TUNING.relatives / max(kinship, float((between / (total + 1e-9)).max()))))


def with_draws(counted: Replicas, answer: Evidence) -> Evidence:
    part, query, count = counted.part, counted.query, counted.query.samples
    pick = Pick(part.model.variable_count, draws_per_replica(counted), counted.summary.log_mean - counted.path.log_base)
    (segment,) = counted.path.segments
    path = replace(counted.path, segments=(replace(segment, actions=(*segment.actions[:-1], pick)),))
    replicas, states = Replicas(path, part, query, *counted.stream, "draws"), np.zeros(0)
    while len(states) < count:
        replicas.extend(max(2, math.ceil(1.05 * (count - len(states)) / pick.draws)), "sampling")
        states = (replicas.reading("draws") or (states, states))[1]
    if replicas.count >= TUNING.first_look and replicas.summary.relative_variance > TUNING.growth:
        raise Inconclusive("a few replicas hold most of the weight, so their draws would not be independent")
    states = states[part.generator("shuffle").permutation(len(states))[:count]]
    chain = Chain(part.target, for_counting(part.model, query.proposal))
    size = LANES * max(1, int(BATCH_BYTES / Shape.of(part.model).tile_bytes))
    moved = query.runner.map(
        partial(_moved, chain, part.seed, states, size), range(0, count, size), size * SWEEPS * chain.sweep * chain.work
    )
    basis = f"nearly independent samples (empirical), after a cross-checked count by {answer.basis}"
    return replace(answer, states=np.concatenate(list(moved)), basis=basis)


def _moved(chain: Chain, seed: int, states: Array, size: int, first: int, clock: Clock) -> Array:
    """Moves keep the law, and part the few draws that are related."""
    batch = states[first : first + size]
    tiles = -(-len(batch) // LANES)
    filled = batch[np.arange(tiles * LANES) % len(batch)]
    population = population_at(chain.target, filled, tiles, generator(seed, "moved", first), clock)
    population.move(chain, chain.target.full, SWEEPS * chain.sweep)
    return population.states()[: len(batch)]
