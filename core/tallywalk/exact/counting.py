"""Z exactly: simplify, split into independent parts, and give each part to the cheapest method that can do it."""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

import numpy as np

from tallywalk.clock import Clock
from tallywalk.exact.arithmetic import REAL_WORK, RESIDUE_WORK, Count, are_whole, evaluate, moduli_needed
from tallywalk.exact.budget import Budget, TooCostly
from tallywalk.exact.convolution import Convolution, count_independent, product_of, product_work
from tallywalk.exact.elimination import TABULATED_SUM, Elimination, plan_elimination
from tallywalk.exact.enumeration import count_by_listing
from tallywalk.exact.normal_form import normal_form
from tallywalk.exact.search import search_within
from tallywalk.exact.sweep import Sweep, least_sweep_work
from tallywalk.model import Model
from tallywalk.model.flat import joined
from tallywalk.model.network import tables_with_zeros
from tallywalk.model.simplify import components

DEFAULT_BUDGET = 6e10
PLANNING_BUDGET = 5e8  # what `estimate_work` may spend
LARGEST_ESTIMATE = 1e13
PART_WORK = 1e5
LINKED_VARIABLE_WORK = 4e4  # no method spends less on a variable that shares a factor with another
NO_STATE = Count(-math.inf, "a proof that no state is valid", None)


@dataclass(frozen=True)
class Exact:
    """ln Z, and the work spent. `digits` is Z in full, if the weights are whole and the budget stretched to it."""

    log_z: float
    digits: str | None
    method: str
    work: float
    lacks_digits: bool = False  # Z is whole, but the budget did not stretch to every digit


def count_exactly(model: Model, budget: float, clock: Clock, searches: bool = True) -> Exact | None:
    """None if no method finishes within `budget`, which is counted work in units of about a nanosecond.

    Without `searches` it does not backtrack, which pays only where solutions are few and is slow to compile.
    """
    account = Budget(budget, clock)
    counts = account.attempt(budget, partial(_count_parts, model, searches))
    if counts is None:
        return None
    if counts[-1].log_z == -math.inf:
        return Exact(-math.inf, "0", counts[-1].method, account.spent)
    log_z = math.fsum(count.log_z for count in counts)
    method = " and ".join(dict.fromkeys(count.method for count in counts[1:] or counts))
    integers = [count.integer for count in counts if count.integer]

    def write_digits(budget: Budget) -> str:
        budget.spend(product_work(log_z))
        # Unlike str, Decimal takes an integer of any length.
        return str(Decimal(product_of([integer(budget) for integer in integers])))

    digits = None
    if len(integers) == len(counts):
        digits = account.attempt(budget, write_digits)
        method += "" if digits else " (in floating point: every digit would cost too much)"
    return Exact(log_z, digits, method, account.spent, digits is None and len(integers) == len(counts))


def estimate_work(model: Model) -> float:
    """About the budget that `count_exactly` needs; inf where no method's cost is known beforehand."""

    def estimate(budget: Budget) -> float:
        work = 0.0
        for part in _parts(model, budget)[1:]:
            plan = _plan(part, LARGEST_ESTIMATE, budget)
            if plan is None:
                return math.inf
            work += plan.work * (1 + _is_whole(part) * _digit_passes(part))
        return work + budget.spent

    work = Budget(PLANNING_BUDGET, Clock()).attempt(PLANNING_BUDGET, estimate)
    return math.inf if work is None else work


def _digit_passes(model: Model) -> float:
    """At most the work of finding every digit, for each unit spent on ln Z."""
    peaks = np.array([max(0, array.max()) for array in model.tables.arrays])
    return 1 + RESIDUE_WORK / REAL_WORK * moduli_needed(np.log(model.sizes).sum() + peaks[model.tables.ids].sum())


def _parts(model: Model, budget: Budget) -> list[Model]:
    """The independent parts in normal form. The first holds the lone variables and the constants."""
    model = normal_form(model, budget).model
    wide = model.tables.select(model.tables.arities > 1)
    linked = np.unique(joined([wide.variables, *(factor.terms.variables for factor in model.sums)]))
    budget.require(LINKED_VARIABLE_WORK * len(linked))
    budget.clock.check()
    parts = [part for _, part in components(model, TABULATED_SUM)]
    budget.record(PART_WORK * len(parts))
    return parts[::-1]


def _count_parts(model: Model, searches: bool, budget: Budget) -> list[Count]:
    """The count of each part, stopping at one that is 0."""
    parts = budget.attempt(budget.left, partial(_parts, model))
    if parts is None:
        if searches and _is_proved_empty(model, budget):
            return [NO_STATE]
        raise TooCostly
    lone, *linked = parts
    counts = [count_independent(lone, _is_whole(lone))]
    if counts[0].log_z == -math.inf:
        return [NO_STATE]
    plans = [_plan(part, budget.left, budget) for part in linked]
    # A part that is out of reach does not matter if any part is empty.
    if searches and None in plans and any(map(_has_zeros, linked)) and _is_proved_empty(model, budget):
        return [NO_STATE]
    for part, plan in sorted(zip(linked, plans), key=lambda pair: pair[1] is not None):
        counts.append(_count_linked(part, plan, searches, budget))
        if counts[-1].log_z == -math.inf:
            break
    return counts


def _is_proved_empty(model: Model, budget: Budget) -> bool:
    search = budget.attempt(budget.left / 5, partial(search_within, model, np.random.default_rng(0)))
    return search is not None and search.exhausted


def _plan(model: Model, cap: float, budget: Budget) -> Convolution | Elimination | None:
    """A method whose cost is known, and at most `cap`."""
    if len(model.sums) == 1 and not model.compiled and (model.tables.arities == 1).all():
        convolution = Convolution(model)
        return convolution if convolution.work <= cap and convolution.work < math.inf else None
    return budget.attempt(budget.left / 2, partial(plan_elimination, model, cap))


def _count_linked(model: Model, plan: Convolution | Elimination | None, searches: bool, budget: Budget) -> Count:
    """The methods that gain from zeros have no known cost. They go first, on a fraction of what the plan would cost."""
    whole = _is_whole(model)

    def sweep(share: Budget) -> Count:
        return evaluate(Sweep.method, Sweep(model, share), whole, share)

    def listing(share: Budget) -> Count:
        return count_by_listing(model, whole, share)

    spare = budget.left if plan is None else min(plan.work / 2, budget.left - plan.work)
    count = None
    if _has_zeros(model):
        if not model.compiled and spare > least_sweep_work(model):
            count = budget.attempt(0.75 * spare, sweep)
        if count is None and searches and (plan is None or spare > 1e8):
            count = budget.attempt(budget.left if plan is None else spare / 4, listing)
    if count is not None:
        return count
    if plan is None:
        raise TooCostly
    budget.require(plan.work)
    return evaluate(plan.method, plan, whole, budget)


def _is_whole(model: Model) -> bool:
    weights = [factor.log_weights for factor in model.sums if factor.log_weights is not None]
    return are_whole(joined([*model.tables.arrays, *weights], np.float64))


def _has_zeros(model: Model) -> bool:
    return bool(model.sums or model.compiled or len(tables_with_zeros(model.tables)))
