"""Stages are laws on one state space, from one whose Z is known up to the target.

Of two neighbours, one's support contains the other's. Weighing samples of that one gives the ratio of their Zs.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.layout import HARD, Level
from tallywalk.chains.moves import each_variable
from tallywalk.chains.population import Population, Shape
from tallywalk.chains.target import OFF, Target
from tallywalk.model import Model, Proposal
from tallywalk.model.factors import Array
from tallywalk.paths.path import Walk


class Stages(ABC):
    """Ratio k is between stages k and k + 1. It samples stage k, or stage k + 1 if it is `inverted`.

    `log_base` is ln Z at stage 0. If that stage is `free`, its variables are independent and need no chain.
    """

    labels: Sequence[str]  # one for each stage
    inverted: Sequence[bool]  # one for each ratio
    log_base: float
    free: Target | None = None
    shape: Shape

    @abstractmethod
    def chain(self, stage: int) -> Chain:
        """A thinned chain that preserves the stage's law when it runs at `level(stage)`."""

    def level(self, stage: int) -> Level:
        return self.chain(stage).target.full

    @abstractmethod
    def model(self, stage: int) -> Model:
        """One whose valid states are valid at this stage."""

    @abstractmethod
    def weigh(self, population: Population, stage: int, neighbour: int) -> None:
        """Multiply each particle's weight by its weight at `neighbour` over that at `stage`."""

    def move(self, population: Population, stage: int, moves: int, made: int = 0) -> None:
        chain = self.chain(stage)
        population.refresh_totals(chain.target)
        population.move(chain, self.level(stage), moves, made)

    def descents(self) -> list[range]:
        """The runs of ratios that go one way, each as its stages from the largest support to the smallest."""
        runs, first = [], 0
        for inverted, ratios in groupby(self.inverted):
            last = first + len(list(ratios))
            runs.append(range(last, first - 1, -1) if inverted else range(first, last + 1))
            first = last
        return runs


@dataclass(frozen=True, eq=False)
class Step:
    """From one stage to its neighbour: weigh, resample if need be, and move. A scan goes on from `made` moves."""

    stages: Stages
    before: int
    stage: int
    moves: int
    made: int = 0

    def run(self, walk: Walk) -> None:
        self.stages.weigh(walk.population, self.before, self.stage)
        walk.population.resample()
        walk.end_stage()
        if walk.alive and self.moves:
            self.stages.move(walk.population, self.stage, self.moves, self.made)


class ExactStart:
    """Draw each variable from its unary weights alone."""

    moves = 0

    def __init__(self, target: Target) -> None:
        self.chain = Chain(target, Proposal("gibbs", (each_variable(target.model),), "systematic"), unary_only=True)
        self.work = self.chain.sweep * self.chain.work + 2.0 * target.model.variable_count

    def run(self, walk: Walk) -> None:
        walk.population.refresh_totals(self.chain.target)
        walk.population.move(self.chain, OFF, self.chain.sweep)


def measured_log_weights(population: Population, target: Target, stop: int) -> Array:
    """Each particle's log weight under the factors ranked before `stop`, scaled as `target` scales them."""
    population.refresh_totals(target)
    population.measure(target, 0, stop)
    soft, violations = population.energies()
    return np.where(violations > 0, HARD, soft)
