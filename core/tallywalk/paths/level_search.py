"""The pilot that places Levels, so that each reweighting has about the same variance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import HARD, Level
from tallywalk.chains.population import Population
from tallywalk.chains.target import OFF
from tallywalk.model.factors import Array
from tallywalk.paths.levels import between, increment, level_at, settled
from tallywalk.paths.path import Walk
from tallywalk.paths.stages import ExactStart

STEP_VARIANCE = 1.0  # of the weights, relative, at each step of the pilot
LAST_TIGHTNESS = 1e6  # a violation that survives this cost will not go away
SHORTEST_STEP = 0.1  # the length credited to a step that the pilot found free


@dataclass(frozen=True)
class Placement:
    """The levels that a pilot chose, and the thermodynamic length of the step to each."""

    levels: tuple[Level, ...]
    lengths: tuple[float, ...]

    def refined(self, steps_per_length: float) -> list[Level]:
        levels = []
        for before, level, length in zip([OFF, *self.levels], self.levels, self.lengths):
            pieces = math.ceil(steps_per_length * length)
            levels += [*(between(before, level, piece / pieces) for piece in range(1, pieces)), level]
        return levels


def place_levels(chain: Chain, groups: Sequence[tuple[int, int]], moves: int, population: Population) -> Placement:
    """Switch on each range of ranks in turn, in steps as long as the population can bear."""
    ExactStart(chain.target).run(Walk(population))
    levels, lengths = [OFF], []
    for first, stop in groups:
        tightness = 0.0
        while tightness < math.inf:
            population.measure(chain.target, first, stop)
            tightness, variance = _next_step(first, stop, tightness, *population.energies())
            levels.append(level_at(first, stop, tightness))
            lengths.append(max(SHORTEST_STEP, math.sqrt(math.log1p(min(variance, LANES)))))
            if variance < math.inf:  # otherwise keep the particles, which can still shape the rest of the path
                population.weigh(*increment(*levels[-2:]))
                population.resample(limit=0.0)
            population.move(chain, settled(levels[-1]), moves, (len(lengths) - 1) * moves)
    return Placement(tuple(levels[1:]), tuple(lengths))


def _next_step(first: int, stop: int, tightness: float, soft: Array, violations: Array) -> tuple[float, float]:
    """The furthest tightness that keeps the weights even, and their relative variance there."""
    before, reach = level_at(first, stop, tightness), 0.4 + tightness
    options = np.append(math.inf, tightness + reach * 0.8 ** np.arange(0, 64, dtype=float) ** np.linspace(1, 1.2, 64))
    for option in options.tolist():
        beta, penalty = increment(before, level_at(first, stop, option))
        log_weights = beta * soft + np.maximum(penalty * violations, HARD)
        weights = np.exp(log_weights - log_weights.max())
        variance = len(weights) * float(weights @ weights) / float(weights.sum()) ** 2 - 1
        variance = max(variance, 0.0) if log_weights.max() > HARD / 2 else math.inf
        if variance <= STEP_VARIANCE or tightness > LAST_TIGHTNESS:
            break
    return option, variance
