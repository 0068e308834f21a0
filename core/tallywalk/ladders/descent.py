"""Walking down a Ladder: burn in on the rung with the largest support, then weigh, resample and move at each step.

Supports only shrink on the way, so once the first rung has mixed, a replica's mean weight is unbiased for the ratio
of each rung's Z to the first one's, however well the later rungs mix (Del Moral 2004).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import HARD
from tallywalk.chains.population import Population
from tallywalk.ladders.burn_in import CLASSES, PILOT_TILES, BurnIn, features
from tallywalk.model.factors import Array
from tallywalk.reductions.context import Context, generator
from tallywalk.reductions.schedule import Leg, Schedule, Walk

LOOSE = 0.2  # the correlation between a particle's score before and after a rung's moves
MOST_SWEEPS = 256  # on one rung
COPIES = 12  # of each particle that has burnt in, at most
WATCHED = 64  # features that the main run tests for a memory of the start


@dataclass(frozen=True, eq=False)
class Descent:
    """A leg with a stage for each of `rungs`. `moves[i]` are made on `rungs[i]`, before the step from it.

    Its first reading is [replica, class, feature] after the burn-in. Then each of `observers` runs on its rung.
    `variances` are those of each step's weights in the pilot, relative, and end with inf where it died.
    """

    burn_in: BurnIn
    rungs: range
    moves: tuple[int, ...]
    variances: tuple[float, ...]
    observers: Mapping[int, Leg] = field(default_factory=dict)

    def run(self, walk: Walk) -> None:
        population, ladder = walk.population, self.burn_in.ladder
        walk.readings.append(self._begin(population))
        population.resample(limit=math.inf)
        for place, rung in enumerate(self.rungs):
            if place:
                reweigh(population, ladder.log_scores(population, self.rungs[place - 1], rung))
            walk.end_stage()
            if not walk.alive:
                return
            if 0 < place < len(self.moves):
                ladder.move(population, rung, self.moves[place])
            if rung in self.observers:
                self.observers[rung].run(walk)

    def _begin(self, population: Population) -> Array:
        """Only some particles burn in. Their copies have the same law, and far fewer moves set them apart."""
        burn_in, ladder, replicas = self.burn_in, self.burn_in.ladder, population.replicas
        if burn_in.exact:
            burn_in.run(Walk(population))
            return np.zeros((replicas, CLASSES, 1))
        tiles = math.ceil(population.tiles / COPIES)
        founders = Population(ladder.shape, tiles, population.rng, population.clock, replicas, population.device)
        burn_in.run(Walk(founders))
        states = founders.states().reshape(replicas, tiles * LANES, -1)
        population.load(states[:, np.arange(population.tiles * LANES) % (tiles * LANES)].reshape(population.size, -1))
        population.steps += founders.steps
        ladder.move(population, burn_in.rung, self._parting_moves)
        values = features(ladder, burn_in.rung, founders)
        watched = values[:, ::-1][:, np.r_[0, 1 : values.shape[1] : math.ceil(values.shape[1] / WATCHED)]]
        return watched.reshape(replicas, -1, CLASSES, watched.shape[1]).mean(axis=1, dtype=float)

    @property
    def _parting_moves(self) -> int:
        sweep = self.burn_in.ladder.chain(self.rungs[0]).sweep
        return sweep * math.ceil(self.burn_in.moves / (2 * COPIES * max(1, sweep)))

    def schedule(self, tiles: int) -> Schedule:
        ladder = self.burn_in.ladder
        chain = ladder.chain(self.rungs[0])
        step_work = 2 * chain.target.measure_work + ladder.shape.rows + 30
        work = (self._parting_moves + sum(self.moves)) * chain.work + len(self.moves) * step_work
        work += self.burn_in.work * math.ceil(tiles / COPIES) / tiles
        labels = [ladder.labels[rung] for rung in self.rungs]
        return Schedule((self,), labels, ladder.shape, tiles, work, 12 * len(labels), chain.name)


def reweigh(population: Population, log_scores: Array) -> None:
    """Resampling every time leaves no dead particle for the moves, and equal weights for the observers."""
    population.add_log_weights(np.maximum(log_scores, HARD))
    population.resample(limit=0.0)


def plan_descent(burn_in: BurnIn, rungs: range, context: Context, tiles: int = PILOT_TILES) -> Descent:
    """A pilot walks down, and on each rung moves until the score of the next step has changed enough."""
    ladder, rng = burn_in.ladder, generator(context.seed, "descent", rungs[0], rungs[-1])
    population = Population(ladder.shape, tiles, rng, context.clock, 1, context.device)
    burn_in.run(Walk(population))
    moves, variances = [], []
    for rung, below in pairwise(rungs):
        first = log_scores = ladder.log_scores(population, rung, below)
        sweep, made = ladder.chain(rung).sweep, 0
        while rung != rungs[0] and made < MOST_SWEEPS * sweep and (not made or _correlation(first, log_scores) > LOOSE):
            more = sweep * max(1, made // sweep // 2)
            ladder.move(population, rung, more)
            made, log_scores = made + more, ladder.log_scores(population, rung, below)
        moves.append(made)
        variances.append(relative_variance(log_scores))
        if variances[-1] == math.inf:
            break
        reweigh(population, log_scores)
    return Descent(burn_in, rungs, tuple(moves), tuple(variances))


def relative_variance(log_scores: Array) -> float:
    if log_scores.max() == -math.inf:
        return math.inf
    scores = np.exp(log_scores - log_scores.max())
    return float(scores.var() / scores.mean() ** 2)


def _correlation(log_before: Array, log_after: Array) -> float:
    """0 where the score is almost constant, since then there is nothing to gain."""
    if min(log_before.max(), log_after.max()) == -math.inf:
        return 0.0
    before, after = (np.exp(logs - logs.max()) for logs in (log_before, log_after))
    covariance = float(np.mean((before - before.mean()) * (after - after.mean())))
    return covariance / (before.std() * after.std() + 0.01 * before.mean() * after.mean())
