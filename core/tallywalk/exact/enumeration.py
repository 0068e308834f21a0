"""Counting by listing every valid state. It suits models with few of them, and any Compiled factor."""

import math

import numpy as np

from tallywalk.exact.arithmetic import Count, are_whole, whole_weights
from tallywalk.exact.backtracking import Backtracking
from tallywalk.exact.budget import Budget, TooCostly
from tallywalk.exact.normal_form import reading_work
from tallywalk.exact.plugin_factors import call_work
from tallywalk.model import Model
from tallywalk.model.factors import Array

BATCH_WORK = 3e7
PATIENCE = 50  # give up when the share done suggests so many times the budget


def count_by_listing(model: Model, whole: bool, budget: Budget) -> Count:
    """`model` is in normal form. `whole` tells of its tables and Sums, not of its Compiled factors."""
    budget.spend(3e5 + reading_work(model))
    # The search itself sees to the zeros.
    weighted = np.array([array[array > -np.inf].any() for array in model.tables.arrays], bool)
    tables = list(model.tables.select(weighted[model.tables.ids]))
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

    log_z, total, allowance = -math.inf, 0, budget.left
    while not search.finished:
        states = search.advance(budget)
        if len(states):
            budget.record(2e4 + 5e3 * columns + state_work * len(states))
            log_weights = factor_log_weights(states)
            log_z = float(np.logaddexp(log_z, np.logaddexp.reduce(log_weights.sum(axis=0))))
            whole = whole and are_whole(log_weights[len(tables) + len(sums) :])
            if whole:
                total += int(whole_weights(log_weights).astype(object).prod(axis=0).sum())
        spent = allowance - budget.left
        if spent > allowance / PATIENCE and spent > PATIENCE * allowance * search.share_done and not search.finished:
            raise TooCostly
    return Count(log_z, "backtracking", (lambda _: total) if whole else None)
