"""What `anneal` and `add_constraints` share: Stages that are Levels of one Target, placed by a pilot."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.layout import Level
from tallywalk.chains.moves import for_counting
from tallywalk.chains.population import Population, Shape
from tallywalk.chains.target import OFF, Target
from tallywalk.model import Model, PluginMove
from tallywalk.paths.candidate import Candidate
from tallywalk.paths.level_search import Placement, place_levels
from tallywalk.paths.levels import increment, settled
from tallywalk.paths.path import Path, Segment
from tallywalk.paths.stages import ExactStart, Stages, Step


class LevelStages(Stages):
    """Switched on from OFF through each of `levels`. Its ratios of weights are at most 1, plugins' factors aside."""

    def __init__(self, chain: Chain, levels: Sequence[Level], labels: Sequence[str]) -> None:
        if not levels:  # there is nothing to switch on, but a path needs a stage
            levels, labels = [chain.target.full], ["no other factor"]
        self.only_chain, self.levels, self.labels = chain, [OFF, *levels], ["independent variables", *labels]
        self.free, self.log_base = chain.target, chain.target.log_free_z
        self.shape, self.inverted = Shape.of(chain.target.model), [False] * len(levels)

    def chain(self, stage: int) -> Chain:
        return self.only_chain

    def level(self, stage: int) -> Level:
        return settled(self.levels[stage])

    def model(self, stage: int) -> Model:
        """The factors that are fully on. The others forbid nothing."""
        target, model = self.only_chain.target, self.only_chain.target.model
        kept = np.ones(model.factor_count, bool)
        kept[target.ranked[self.level(stage).first :]] = False
        tables, sums, calls = np.split(kept, np.cumsum([len(model.tables), len(model.sums)]))
        return replace(
            model,
            tables=model.tables.select(tables),
            sums=tuple(factor for factor, keep in zip(model.sums, sums) if keep),
            compiled=tuple(factor for factor, keep in zip(model.compiled, calls) if keep),
        )

    def weigh(self, population: Population, stage: int, neighbour: int) -> None:
        level = self.levels[neighbour]
        population.measure(self.only_chain.target, level.first, level.stop)
        population.weigh(*increment(self.levels[stage], level))

    def move(self, population: Population, stage: int, moves: int, made: int = 0) -> None:
        population.move(self.only_chain, self.level(stage), moves, made)  # there is one Target, so the totals hold


@dataclass(eq=False)
class Tempering(Candidate):
    """`extra` moves join the compiler's own."""

    extra: tuple[PluginMove, ...] = ()

    @cached_property
    def target(self) -> Target:
        order = self.query.factor_order
        return self.part.target if order is None else Target(self.part.model, order)

    @cached_property
    def chain(self) -> Chain:
        proposal = for_counting(self.part.model, self.query.proposal)
        chain = Chain(self.target, replace(proposal, moves=(*(proposal.moves or ()), *self.extra)))
        return chain.thinned() if chain.name == "metropolis" or self.query.estimator == "independent" else chain

    @property
    def detail(self) -> str:
        return " and ".join([f"{self.chain.name} moves", *(move.name for move in self.extra)])

    @abstractmethod
    def stages(self, effort: float = 0.0) -> LevelStages:
        """With no effort, just the levels that the pilot placed."""

    def _place(self, groups: Sequence[tuple[int, int]], moves: int) -> Placement:
        part, rng = self.part, self.part.generator(self.reduction, "levels", len(self.extra))
        population = Population(Shape.of(part.model), 1, rng, part.clock, 1, self.query.device)
        return place_levels(self.chain, groups, moves, population)

    def _path(self, stages: LevelStages, moves: int, tiles: float, measure_work: float) -> Path:
        start, count = ExactStart(self.target), len(stages.inverted)
        steps = (Step(stages, k, k + 1, moves, k * moves) for k in range(count))
        work = start.work + count * (moves * self.chain.work + measure_work + 4)
        segment = Segment((start, *steps), count, stages.shape, round(tiles), work, 4 * count)
        return Path(stages.log_base, (segment,), stages.labels, self.chain.name)
