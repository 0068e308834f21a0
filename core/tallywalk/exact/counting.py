"""Z of a Model by the exact engines alone, on a budget of counted work."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from tallywalk.budget import Budget, TooCostly
from tallywalk.clock import Clock, Stopped
from tallywalk.errors import Inconclusive
from tallywalk.exact import (
    colour_classes,
    comparisons,
    convolution,
    elimination,
    enumeration,
    exchangeable,
    hidden_first,
    listing,
    product,
    projections,
    readings,
    search,
    sweep,
)
from tallywalk.exact.arithmetic import REAL_WORK, RESIDUE_WORK, moduli_needed
from tallywalk.exact.normal_form import normal_form
from tallywalk.exact.order_search import OrderSearch
from tallywalk.model import Model
from tallywalk.model.whole import is_whole
from tallywalk.solver.answer import result_of, with_digits
from tallywalk.solver.part import Split
from tallywalk.solver.query import Query
from tallywalk.solver.runner import Runner
from tallywalk.solver.turns import Solver
from tallywalk.tuning import TUNING

DEFAULT_BUDGET = 6e10
ENGINES = {
    "independent variables": product.engine,
    "dynamic programming over a sum": convolution.engine,
    "class sizes": exchangeable.engine,
    "colour classes": colour_classes.engine,
    "a tree of comparisons": comparisons.engine,
    "variable elimination": elimination.engine,
    "dynamic programming over frontier states": sweep.engine,
    "backtracking": enumeration.engine,
    "listing": listing.engine,
    "elimination, hidden variables first": hidden_first.engine,
    "listing by a SAT solver": projections.engine,
    "search": search.engine,
    **readings.ENGINES,
}


@dataclass(frozen=True)
class Exact:
    """ln Z, and the work spent. `digits` is Z in full, if the weights are whole and the budget stretched to it."""

    log_z: float
    digits: str | None
    method: str
    work: float


def count_exactly(model: Model, budget: float, clock: Clock) -> Exact | None:
    """None if no engine finishes within `budget`, which is counted work in units of about a nanosecond."""
    solver = Solver(model, Query(ENGINES, Budget(budget, clock), Runner(clock), guarantee="exact")).solve()
    if solver.stopped:
        raise Stopped(solver.stopped)
    result = with_digits(result_of(solver), solver)
    return (
        None
        if result.log_z is None
        else Exact(result.log_z, result.digits, str(result.basis), solver.query.budget.spent)
    )


def estimate_work(model: Model) -> float:
    """About the budget that `count_exactly` needs; inf where no method's cost is known beforehand."""
    budget, work = Budget(TUNING.cheap_work, Clock()), 0.0
    with suppress(TooCostly, Inconclusive):
        for part in Split(model, 0, budget.clock, whole=False).parts:
            if len(part.model.hidden):
                return math.inf
            if not part.model.is_free and not (normal := normal_form(part.model, budget).model).is_free:
                plan = (
                    convolution.Convolution(normal) if convolution.is_one_sum(normal) else OrderSearch(normal, budget)
                )
                work += plan.work * (1 + is_whole(normal) * _digit_passes(normal))
        return work + budget.spent
    return math.inf


def _digit_passes(model: Model) -> float:
    """At most the work of finding every digit, for each unit spent on ln Z."""
    peaks = np.array([max(0, array.max()) for array in model.tables.arrays])
    return 1 + RESIDUE_WORK / REAL_WORK * moduli_needed(np.log(model.sizes).sum() + peaks[model.tables.ids].sum())
