"""Fresh samples for one step of a Ladder: every sample is the end of a chain of its own."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from tallywalk.chains.device import Device
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import HARD
from tallywalk.chains.population import Population
from tallywalk.clock import Clock
from tallywalk.estimators.observables import Observables, Observe, averages
from tallywalk.ladders.burn_in import CLASSES, BurnIn
from tallywalk.model.factors import Array
from tallywalk.reductions.context import generator
from tallywalk.reductions.schedule import Walk
from tallywalk.result import Average

GROUPS = 32
CHUNK_BYTES = 1_000_000  # of one population, so that it stays in the cache


@dataclass(frozen=True, eq=False)
class Tally:
    """The scores of one group of samples. `observed` holds the log weight and the reading of each population."""

    count: int
    log_sums: Array  # for each class of start
    log_squares: float
    largest: float  # log score
    hits: int  # scores above 0
    steps: int
    observed: list[tuple[float, Array]]

    @property
    def log_sum(self) -> float:
        return float(np.logaddexp.reduce(self.log_sums))


@dataclass(frozen=True, eq=False)
class Draw:
    """A piece of work for a Runner. `observables` are read under the law of the upper of the two rungs."""

    burn_in: BurnIn
    neighbour: int
    device: Device
    stream: tuple[int, *tuple[Hashable, ...]]
    observables: Observables

    def __call__(self, group: tuple[int, int], clock: Clock) -> Tally:
        """`group` is its number and its size. Groups share no tile, so they are independent."""
        (number, count), ladder = group, self.burn_in.ladder
        rng, log_sums, log_squares = generator(*self.stream, number), np.full(CLASSES, -math.inf), -math.inf
        largest, hits, steps, observed = -math.inf, 0, 0, []
        room = CHUNK_BYTES if self.device.name == "cpu" else self.device.batch_bytes
        chunk = LANES * max(1, int(room // ladder.shape.tile_bytes))
        for done in range(0, count, chunk):
            size = min(chunk, count - done)
            walk = Walk(Population(ladder.shape, math.ceil(size / LANES), rng, clock, 1, self.device))
            self.burn_in.run(walk)
            log_scores = ladder.log_scores(walk.population, self.burn_in.rung, self.neighbour)
            log_scores[size:] = -math.inf
            steps += walk.population.steps // walk.population.size * size
            if self.observables:
                observed.append(self._observe(walk, log_scores, size))
            if (peak := float(log_scores.max())) > -math.inf:
                scores = np.exp(log_scores - peak)
                with np.errstate(divide="ignore"):
                    log_sums = np.logaddexp(log_sums, peak + np.log(scores.reshape(-1, CLASSES).sum(axis=0)))
                log_squares = float(np.logaddexp(log_squares, 2 * peak + math.log(np.square(scores).sum())))
                largest, hits = max(largest, peak), hits + int((log_scores > -math.inf).sum())
        return Tally(count, log_sums, log_squares, largest, hits, steps, observed)

    def _observe(self, walk: Walk, log_scores: Array, size: int) -> tuple[float, Array]:
        population, upward = walk.population, self.neighbour > self.burn_in.rung
        log_weights = log_scores if upward else np.where(np.arange(population.size) < size, 0.0, -math.inf)
        population.add_log_weights(np.maximum(log_weights, HARD))
        population.resample(limit=math.inf)
        Observe(self.observables, population.shape.rows).run(walk)
        return float(population.log_z()[0]) + math.log(population.size), walk.readings[-1][0]


def split(count: int, groups: int) -> list[tuple[int, int]]:
    """`count` samples as evenly as can be, in at most so many numbered groups."""
    groups = min(groups, count)
    return [(k, count // groups + (k < count % groups)) for k in range(groups)]


def observed_averages(names: list[str], tallies: Sequence[Tally], delta: float) -> dict[str, Average]:
    observed = [pair for tally in tallies for pair in tally.observed]
    if sum(log_weight > -math.inf for log_weight, _ in observed) < 2:
        return {}
    log_weights, readings = (np.array(column) for column in zip(*observed))
    return averages(names, readings, log_weights, delta)
