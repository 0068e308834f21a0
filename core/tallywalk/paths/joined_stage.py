"""The law of a partly joined population, as a Model of its own, so that a named chain can move it."""

from dataclasses import replace

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.join import HIGH, LOW, SHIFT, START
from tallywalk.chains.kernels.layout import FIRST, HARD, OFFSET, STOP
from tallywalk.chains.target import Target
from tallywalk.model import Model, PluginMove, Proposal, Sum, Tables
from tallywalk.model.factors import Array
from tallywalk.model.flat import ranks_of
from tallywalk.paths.joining import JoinPlan


def stage_chains(model: Model, plan: JoinPlan, proposal: Proposal, steps: list[int]) -> list[Chain]:
    """For each step count, the proposal's moves on the variables joined by then, under that stage's own law.

    A variable stays put while a factor on it cannot be evaluated: a Compiled one, whose weight enters at the end,
    or a Sum whose look-ahead is on a grid. Plugins' moves act on whole states, so they too wait for the end.
    """
    tables, positions, chains = _step_tables(model, plan), ranks_of(plan.order), []
    for step in steps:
        joined = positions < step
        movable, sums = joined.copy(), []
        for which, factor in enumerate(model.sums):
            sums.append(_partial_sum(plan, which, factor, joined) or factor)
            if sums[-1] is factor and not joined[factor.terms.variables].all():
                movable[factor.terms.variables] = False
        for compiled in model.compiled:
            movable[compiled.variables] = False
        stage = Model(model.sizes, tables.select(joined[tables.variables[tables.starts[1:] - 1]]), tuple(sums))
        moves = tuple(
            replace(move, variables=move.variables[movable[move.variables].all(axis=1)])
            for move in proposal.moves or ()
            if not isinstance(move, PluginMove)
        )
        chains.append(Chain(Target(stage), replace(proposal, moves=moves)))
    return chains


def _step_tables(model: Model, plan: JoinPlan) -> Tables:
    """Every step's tables, each with the joining variable last."""
    sites, tables = plan.joining.sites, []
    for first, stop, offset in sites.tables.rows[:, [FIRST, STOP, OFFSET]].tolist():
        scope = plan.scope_variables[first:stop][::-1]
        shape = model.sizes[scope]
        tables.append(
            (scope.tolist(), _log_weights(sites.tables.entries[offset : offset + shape.prod()]).reshape(shape))
        )
    unary = np.split(_log_weights(sites.unary), sites.offsets[1:-1])
    return Tables.of([*tables, *(([variable], array) for variable, array in zip(plan.order.tolist(), unary))])


def _partial_sum(plan: JoinPlan, which: int, factor: Sum, joined: Array) -> Sum | None:
    """The joined terms with their look-ahead as weights; None if the Sum is complete, or that is on a grid."""
    present = joined[factor.terms.variables]
    window = plan.terms.windows[plan.terms.starts[which] + which + int(present.sum())].tolist()
    if present.all() or window[SHIFT]:
        return None
    values = plan.joining.look_ahead[window[START] : window[START] + window[HIGH] - window[LOW] + 1]
    return Sum(factor.terms.select(present), window[LOW], window[HIGH], _log_weights(values))


def _log_weights(entries: Array) -> Array:
    return np.where(entries > HARD, entries.astype(float), -np.inf)
