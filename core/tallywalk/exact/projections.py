"""Listing a small projection: a SAT solver finds a valid state, and is then forbidden its counted values."""

import math
from collections.abc import Generator

import numpy as np

from tallywalk.budget import MEMORY, Budget
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive
from tallywalk.exact.normal_form import normal_form
from tallywalk.exact.satisfiability import Solver
from tallywalk.model.factors import Array
from tallywalk.model.whole import is_whole, whole_weights
from tallywalk.result import Check
from tallywalk.solver.evidence import Evidence, Turns, attempts
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import normalised
from tallywalk.tuning import TUNING
from tallywalk.wording import counted

STATE_WORK, LISTED_WORK = 3e4, 3.0  # for each state found; and again for each clause that forbids an earlier one
BYTES_A_VALUE = 12  # as it is kept here, and in the solver's clauses


def solver_for(part: Part, query: Query) -> Generator[Evidence, None, Solver]:
    """On the part's normal form."""

    def build(budget: Budget) -> Solver:
        if (normal := part.kept(normal_form)(budget).model).compiled:
            raise Inconclusive("a plugin's factor cannot be projected")
        return Solver(normal, part.generator("clauses"), budget)

    return (yield from attempts(query, build, share=TUNING.known_share))


def start(part: Part, query: Query) -> Turns:
    if not len(part.model.hidden):
        return
    solver, budget, log_z = (yield from solver_for(part, query)), query.budget, -math.inf
    model, batches, found, has_more = solver.model, list[Array](), 0, True
    shown = np.flatnonzero(~model.is_hidden)
    while has_more:
        work, batch = TUNING.head_start + budget.spent / 4, list[Array]()
        bounds = (Check("the states listed so far", "lower", log_z - part.rounding),)
        yield Evidence(bounds=bounds, forecast=work, share=TUNING.known_share)
        if BYTES_A_VALUE * found * model.variable_count > MEMORY:
            raise Inconclusive("the valid states are too many to list")
        until = budget.spent + work
        while answer := solver.oracle.ask([], until - budget.spent, budget):
            batch.append(solver.state().astype(np.uint16))
            solver.oracle.add([(-solver.literals[solver.starts[shown] + batch[-1][shown]]).tolist()])
            budget.record(STATE_WORK + LISTED_WORK * (found := found + 1))
        batches.append(np.array(batch, np.uint16).reshape(-1, model.variable_count))
        log_z, has_more = float(np.logaddexp.reduce(model.log_weights(batches[-1]), initial=log_z)), answer is None
    states = np.concatenate(batches)
    basis = "perfect samples, from " * bool(query.samples) + f"a list of the {counted(found, 'projected state')}"
    if query.samples and found:
        chosen = part.generator("listed").choice(found, query.samples, p=normalised(model.log_weights(states)))
        drawn = part.kept(normal_form)(budget).old_states(states[chosen, : part.model.variable_count])
        yield Evidence("exact", log_z, basis=basis, states=drawn)

    def integer(budget: Budget) -> int:
        weights = np.ones(found, object)
        for scope, array in model.tables.weighted:
            budget.spend(100 * found)
            weights *= whole_weights(array)[tuple(states[:, scope].T)].astype(object)
        for factor in model.sums:
            weights *= whole_weights(factor.log_weight(factor.terms.total(states))).astype(object)
        return int(weights.sum())

    yield Evidence("exact", log_z, basis=basis, digits=integer if is_whole(model) else None)


engine = Engine(start, "exact", ("z", "samples"), projects=True)
