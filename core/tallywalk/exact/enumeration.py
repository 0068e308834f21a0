"""Counting by listing every valid state. It suits models with few of them, and any Compiled factor."""

import math

import numpy as np

from tallywalk.budget import Budget, TooCostly
from tallywalk.contract.extension import Engine
from tallywalk.exact.backtracking import RANDOM, WINDOW, Backtracking
from tallywalk.exact.normal_form import normal_form, reading_work
from tallywalk.exact.plugin_factors import call_work
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.network import has_zeros
from tallywalk.model.whole import are_whole, is_whole, whole_weights
from tallywalk.solver.evidence import Evidence, Turns, attempts
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

BATCH_WORK = 3e7
FIRST_LEAVES = 200
TRIAL_WORK = 3e8  # or a tenth of the budget, spent before the size of the tree is judged
PATIENCE = 50  # give up when the share done suggests so many times the budget


def start(part: Part, query: Query) -> Turns:
    def count(budget: Budget) -> Evidence:
        return count_by_listing(part.kept(normal_form)(budget).model, budget)

    if has_zeros(part.model):  # it takes no head start, since it is slow to compile
        yield (yield from attempts(query, count, TUNING.growth * TUNING.head_start))


engine = Engine(start, "exact")


def count_by_listing(model: Model, budget: Budget) -> Evidence:
    """`model` is in normal form."""
    budget.spend(3e5 + reading_work(model))
    # The search itself sees to the zeros.
    tables = list(model.tables.weighted)
    sums = [factor for factor in model.sums if factor.log_weights is not None]
    columns = len(tables) + sum(len(factor.terms) for factor in sums)
    state_work = 40 * columns + 2 * model.variable_count + sum(map(call_work, model.compiled))
    search = Backtracking(model, max(1, int(min(BATCH_WORK, budget.left / 20) / max(state_work, 1e3))))

    def factor_log_weights(states: Array) -> Array:
        """[factor, state]"""
        rows = [array[tuple(states[:, scope].T)] for scope, array in tables]
        rows += [factor.log_weight(factor.terms.total(states)) for factor in sums]
        rows += list(search.plugins.log_weights(states))
        return np.array(rows, np.float64).reshape(len(rows), len(states))

    log_z, total, began, probed, whole = -math.inf, 0, budget.spent, False, is_whole(model)
    allowance, leaves = budget.left, FIRST_LEAVES
    while not search.finished:
        states = search.advance(budget, leaves)
        if len(states):
            budget.record(2e4 + 5e3 * columns + state_work * len(states))
            log_weights = factor_log_weights(states)
            log_z = float(np.logaddexp(log_z, np.logaddexp.reduce(log_weights.sum(axis=0))))
            whole = whole and are_whole(log_weights[len(tables) + len(sums) :])
            if whole:
                total += int(whole_weights(log_weights).astype(object).prod(axis=0).sum())
        spent, leaves = budget.spent - began, 2 * search.failures + FIRST_LEAVES
        if spent > min(TRIAL_WORK, allowance / 10) and not search.finished:
            if spent > PATIENCE * allowance * search.share_done:
                raise TooCostly
            if not probed and search.failures > FIRST_LEAVES:
                budget.require(spent / search.failures * _guess_leaves(model, spent, budget) / 2)
                probed = True
    return Evidence("exact", log_z, basis="backtracking", digits=total if whole else None)


def _guess_leaves(model: Model, work: float, budget: Budget) -> float:
    """Knuth's estimate: the mean, over random dives, of 1 / the chance of the dive. It is more often low than high."""
    search, rng = Backtracking(model, 1), np.random.default_rng(0)
    until, guesses = budget.spent + work, list[float]()
    while budget.spent < until and not search.finished:
        search.restart(search.tree.order, RANDOM, WINDOW, int(rng.integers(2**62)))
        while not search.failures:
            search.advance(budget, 1)
        guesses.append(1 / max(search.share_done, 1e-100))
    return sum(guesses) / len(guesses)
