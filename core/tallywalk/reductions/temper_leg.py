"""The legs along which factors come on: a start from independent variables, and then a series of Levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.layout import Level
from tallywalk.chains.moves import each_variable
from tallywalk.chains.target import OFF, Target
from tallywalk.model import Proposal
from tallywalk.reductions.levels import increment, settled
from tallywalk.reductions.schedule import Walk


@dataclass(frozen=True, eq=False)
class FreeStart:
    """Draw each variable from its unary weights alone. One stage."""

    chain: Chain

    @staticmethod
    def of(target: Target) -> "FreeStart":
        return FreeStart(
            Chain(target, Proposal("gibbs", (each_variable(target.model),), "systematic"), unary_only=True)
        )

    def run(self, walk: Walk) -> None:
        population, target = walk.population, self.chain.target
        population.refresh_totals(target)
        population.move(self.chain, OFF, self.chain.sweep)
        population.add_log_weights(target.log_free_z)
        population.resample()
        walk.end_stage()


@dataclass(frozen=True, eq=False)
class Temper:
    """For each level in turn: weigh from the one before, resample if need be, and move. A stage for each."""

    chain: Chain
    levels: Sequence[Level]
    moves: int
    start: Level = OFF

    def run(self, walk: Walk) -> None:
        population = walk.population
        for stage, (before, level) in enumerate(pairwise([self.start, *self.levels])):
            population.measure(self.chain.target, level.first, level.stop)
            population.weigh(*increment(before, level))
            population.resample()
            walk.end_stage()
            if not walk.alive:
                return
            population.move(self.chain, settled(level), self.moves, stage * self.moves)
