"""What `anneal` and `add_constraints` share: a chain, a pilot's path of Levels, and the Schedule along it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.layout import Level
from tallywalk.chains.moves import each_variable, for_counting
from tallywalk.chains.population import Population, Shape
from tallywalk.model import PluginMove, Proposal
from tallywalk.reductions.context import Context, generator
from tallywalk.reductions.path_finding import Path, find_path
from tallywalk.reductions.schedule import Route, Schedule
from tallywalk.reductions.temper_leg import FreeStart, Temper


class Tempering(Route):
    """`extra` moves join the compiler's own."""

    def __init__(self, context: Context, extra: tuple[PluginMove, ...] = (), single_site: bool = False) -> None:
        self.context, self.extra, self.single_site = context, extra, single_site

    @cached_property
    def chain(self) -> Chain:
        model = self.context.model
        asked = Proposal(moves=(each_variable(model),)) if self.single_site else self.context.proposal
        proposal = for_counting(model, asked)
        chain = Chain(self.context.target, replace(proposal, moves=(*(proposal.moves or ()), *self.extra)))
        return chain.thinned() if chain.name == "metropolis" else chain

    @property
    def detail(self) -> str:
        return "".join(
            [
                "single-site " * self.single_site,
                f"{self.chain.name} moves",
                *(f" and {move.name}" for move in self.extra),
            ]
        )

    def _find_path(self, groups: Sequence[tuple[int, int]], moves: int) -> Path:
        context = self.context
        rng = generator(context.seed, self.reduction, "path", len(self.extra))
        return find_path(
            self.chain, groups, moves, Population(Shape.of(context.model), 1, rng, context.clock, 1, context.device)
        )

    def _schedule(
        self, levels: list[Level], labels: list[str], moves: int, tiles: float, measure_work: float
    ) -> Schedule:
        target, chain = self.context.target, self.chain
        work = 3 * target.model.variable_count + len(levels) * (moves * chain.work + measure_work + 4)
        legs = FreeStart.of(target), Temper(chain, levels, moves)
        labels = ["independent variables", *labels]
        return Schedule(legs, labels, Shape.of(target.model), round(tiles), work, 4 * len(levels), chain.name)
