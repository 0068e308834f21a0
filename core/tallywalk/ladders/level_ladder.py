"""The forward reductions as Ladders, for estimators that sample every stage afresh."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.layout import FORBID, Level
from tallywalk.chains.moves import for_counting
from tallywalk.chains.population import Population, Shape
from tallywalk.chains.target import OFF, Target
from tallywalk.ladders.ladder import Ladder
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.flat import owners, ranks_of, scopes
from tallywalk.reductions.context import Context, generator
from tallywalk.reductions.levels import increment, settled
from tallywalk.reductions.path_finding import find_path


class LevelLadder(Ladder):
    """One Target, switched on from OFF through each of `levels`. Its scores are at most 1, plugins' factors aside."""

    def __init__(self, chain: Chain, levels: Sequence[Level], labels: Sequence[str]) -> None:
        if not levels:  # there is nothing to switch on, but observables still need a step
            levels, labels = [chain.target.full], ["no other factor"]
        self.only_chain, self.levels, self.labels = chain, [OFF, *levels], ["independent variables", *labels]
        self.free, self.log_base = chain.target, chain.target.log_free_z
        self.shape, self.inverted = Shape.of(chain.target.model), [False] * len(levels)

    def chain(self, rung: int) -> Chain:
        return self.only_chain

    def level(self, rung: int) -> Level:
        return settled(self.levels[rung])

    def model(self, rung: int) -> Model:
        """The factors that are fully on. The others forbid nothing."""
        target, model = self.only_chain.target, self.only_chain.target.model
        kept = np.ones(model.factor_count, bool)
        kept[target.ranked[self.level(rung).first :]] = False
        tables, sums, calls = np.split(kept, np.cumsum([len(model.tables), len(model.sums)]))
        return replace(
            model,
            tables=model.tables.select(tables),
            sums=tuple(factor for factor, keep in zip(model.sums, sums) if keep),
            compiled=tuple(factor for factor, keep in zip(model.compiled, calls) if keep),
        )

    def log_scores(self, population: Population, rung: int, neighbour: int) -> Array:
        level = self.levels[neighbour]
        beta, penalty = increment(self.levels[rung], level)
        population.measure(self.only_chain.target, level.first, level.stop)
        soft, violations = population.energies()
        return beta * soft + np.where(violations > 0, -np.inf if level.penalty == FORBID else penalty * violations, 0.0)


def one_by_one(context: Context) -> LevelLadder:
    """Each factor is switched on in one step, as in the textbooks."""
    levels = [Level(rank, rank + 1, 1.0, FORBID) for rank in range(context.target.full.stop)]
    return LevelLadder(_chain(context, context.target), levels, [f"factor {level.stop}" for level in levels])


def all_at_once(context: Context) -> LevelLadder:
    level = Level(0, context.target.full.stop, 1.0, FORBID)
    return LevelLadder(_chain(context, context.target), [level], ["every constraint and weight"])


def by_degrees(context: Context, reduction: str) -> LevelLadder:
    """A pilot splits whatever is too tight to switch on in one step."""
    target, count = context.target, context.target.full.stop
    if reduction == "add_variables":
        target, names = _by_last_variable(context)
    else:
        names = {count: "every factor"} if reduction == "anneal" else {k: f"factor {k}" for k in range(1, count + 1)}
    chain, rng = _chain(context, target), generator(context.seed, reduction, "levels")
    population = Population(Shape.of(context.model), 1, rng, context.clock, 1, context.device)
    levels = find_path(chain, list(pairwise([0, *names])) if count else [], chain.sweep, population).levels
    labels = [names[at.stop] + ("" if at.penalty == FORBID else f", to the power {at.beta:.3g}") for at in levels]
    return LevelLadder(chain, levels, labels)


def _by_last_variable(context: Context) -> tuple[Target, dict[int, str]]:
    """Factors ranked by the variable that completes them, and the rank at which each such group stops."""
    model, order = context.model, context.variable_order
    places = np.arange(model.variable_count) if order is None else ranks_of(order)
    starts, variables = scopes(model)
    lasts = np.zeros(model.factor_count, np.int64)
    np.maximum.at(lasts, owners(np.diff(starts)), places[variables])
    target = Target(model, np.argsort(lasts, kind="stable"))
    joined, counts = np.unique(lasts[target.ranked], return_counts=True)
    return target, {stop: f"variable {last + 1}" for stop, last in zip(np.cumsum(counts).tolist(), joined.tolist())}


def _chain(context: Context, target: Target) -> Chain:
    return Chain(target, for_counting(context.model, context.proposal)).thinned()
