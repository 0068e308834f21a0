"""Switching factors on by degrees: `anneal` tightens them all together, and `add_constraints` one at a time.

Along the way a factor's weights are raised to the power s, and each violation costs exp(-s / (1 - s)), as s goes
from 0 to 1. A pilot places the steps so that each reweighting has about the same variance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.moves import each_variable, for_counting
from tallywalk.chains.population import Population, Shape
from tallywalk.chains.target import OFF, Target
from tallywalk.kernels.lanes import LANES
from tallywalk.kernels.layout import FORBID, HARD, Level
from tallywalk.model import PluginMove, Proposal
from tallywalk.model.factors import Array
from tallywalk.reductions.context import Context, generator
from tallywalk.reductions.schedule import Route, Schedule, Walk

STEP_VARIANCE = 1.0  # of the weights, relative, at each step of the pilot
LAST_TIGHTNESS = 1e6  # a violation that survives this cost will not go away
SHORTEST_STEP = 0.1  # the length credited to a step that the pilot found free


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


def increment(before: Level, level: Level) -> tuple[float, float]:
    """The change in beta and in the penalty, for the ranks that `level` is switching on."""
    if (before.first, before.stop) != (level.first, level.stop):
        return level.beta, level.penalty
    return level.beta - before.beta, level.penalty - before.penalty


def settled(level: Level) -> Level:
    """The same law, in the form that lets kernels take their quickest path."""
    return level._replace(first=level.stop) if level.penalty == FORBID else level


def level_at(first: int, stop: int, tightness: float) -> Level:
    """`tightness` is s / (1 - s)."""
    if tightness == math.inf:
        return Level(first, stop, 1.0, FORBID)
    return Level(first, stop, tightness / (1 + tightness), -tightness)


def between(before: Level, level: Level, fraction: float) -> Level:
    """Part of the way through one step. A last step is linear in the cost of a violation, which ends at zero."""
    beta, penalty = increment(before, level)
    if level.penalty == FORBID:
        start = before.penalty if before.stop == level.stop else 0.0
        return level._replace(beta=level.beta - beta * (1 - fraction), penalty=start + math.log1p(-fraction))
    return level._replace(beta=level.beta - beta * (1 - fraction), penalty=level.penalty - penalty * (1 - fraction))


@dataclass(frozen=True)
class Path:
    """The levels that a pilot chose, and the thermodynamic length of the step to each."""

    levels: tuple[Level, ...]
    lengths: tuple[float, ...]

    def refined(self, steps_per_length: float) -> list[Level]:
        levels = []
        for before, level, length in zip([OFF, *self.levels], self.levels, self.lengths):
            pieces = math.ceil(steps_per_length * length)
            levels += [*(between(before, level, piece / pieces) for piece in range(1, pieces)), level]
        return levels


def find_path(chain: Chain, groups: Sequence[tuple[int, int]], moves: int, population: Population) -> Path:
    """Switch on each range of ranks in turn, in steps as long as the population can bear."""
    FreeStart.of(chain.target).run(Walk(population))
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
    return Path(tuple(levels[1:]), tuple(lengths))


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


class Tempering(Route):
    """What the two reductions share. `extra` moves join the compiler's own."""

    def __init__(self, context: Context, extra: tuple[PluginMove, ...] = ()) -> None:
        self.context, self.extra = context, extra

    @cached_property
    def chain(self) -> Chain:
        proposal = for_counting(self.context.model, self.context.proposal)
        chain = Chain(self.context.target, replace(proposal, moves=(*(proposal.moves or ()), *self.extra)))
        return chain.thinned() if chain.name == "metropolis" else chain

    @property
    def detail(self) -> str:
        return "".join([f"{self.chain.name} moves", *(f" and {move.name}" for move in self.extra)])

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


class Anneal(Tempering):
    reduction = "anneal"

    @cached_property
    def path(self) -> Path:
        return self._find_path([(0, self.context.target.full.stop)], self.chain.sweep)

    @property
    def first_work(self) -> tuple[float, float]:
        stages = 4 + math.sqrt(self.context.target.full.stop)
        return stages * (self.stage_work + 4e5), stages * self.stage_work

    @property
    def stage_work(self) -> float:
        return LANES * (self.chain.sweep * self.chain.work + self.context.target.measure_work) + 6e4

    def schedule(self, effort: float) -> Schedule:
        tiles = round(effort ** (1 / 4))
        levels = self.path.refined(effort / tiles)
        labels = [f"power {level.beta:.3g}, violations weigh {math.exp(level.penalty):.3g}" for level in levels]
        return self._schedule(levels, labels, self.chain.sweep, tiles, self.context.target.measure_work)


class ShortAnneal(Anneal):
    """A few fixed stages and no pilot, for a cross-check that cannot afford more."""

    def __init__(self, context: Context, stages: int) -> None:
        super().__init__(context)
        self.stages = stages

    @property
    def detail(self) -> str:
        return f"{self.stages} fixed stages"

    @property
    def first_work(self) -> tuple[float, float]:
        return 0.0, self.stages * self.stage_work

    @cached_property
    def path(self) -> Path:
        tightnesses = [*np.geomspace(0.2, 8, self.stages - 1).tolist(), math.inf]
        levels = tuple(level_at(0, self.context.target.full.stop, tightness) for tightness in tightnesses)
        return Path(levels, (1.0,) * self.stages)


class AddConstraints(Tempering):
    """A factor too tight to switch on at once gets several stages."""

    reduction = "add_constraints"
    SWEEPS = 6  # over the whole path, at effort 1

    @cached_property
    def path(self) -> Path:
        groups = [(rank, rank + 1) for rank in range(self.context.target.full.stop)]
        return self._find_path(groups, self._moves(1))

    def _moves(self, effort: float) -> int:
        sweeps = effort * min(0.5, self.SWEEPS / max(1, self.context.target.full.stop))
        return math.ceil(sweeps * self.chain.sweep)

    @property
    def first_work(self) -> tuple[float, float]:
        work = self.context.target.full.stop * (LANES * self._moves(1) * self.chain.work + 1e5)
        return work, work

    def schedule(self, effort: float) -> Schedule:
        mixing = effort ** (1 / 3)
        levels = list(self.path.levels)
        labels = [f"factor {level.stop}" + ("" if level.penalty == FORBID else ", in part") for level in levels]
        return self._schedule(levels, labels, self._moves(mixing), effort / mixing, 2.0)
