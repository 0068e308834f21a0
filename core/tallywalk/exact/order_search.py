"""Choosing an order for exact elimination. A Sum takes part as a chain of tables over its running totals."""

import math
from collections.abc import Sequence

import numpy as np

from tallywalk.budget import Budget
from tallywalk.errors import Inconclusive
from tallywalk.exact.arithmetic import REAL_WORK
from tallywalk.exact.layers import layers_of
from tallywalk.model import Model, Tables
from tallywalk.model.buckets import bucket_tree
from tallywalk.model.factors import Array
from tallywalk.model.flat import ranks_of
from tallywalk.model.graph import graph_of_cliques, local_scopes
from tallywalk.model.greedy_orders import least_fill_order
from tallywalk.model.ordering import elimination_orders, sweep_order
from tallywalk.presolve.small_sums import as_table
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.tuning import TUNING

STEP_WORK = 2e4  # of planning and starting one product of two tables
TABULATED_SUM = 256  # joint values up to which a Sum becomes one table
FIRST_SHUFFLES = 8


class OrderSearch:
    """The best `order` so far for `model`, which has tables alone, and about the `work` of eliminating in it."""

    def __init__(self, normal: Model, budget: Budget) -> None:
        if normal.compiled:
            raise Inconclusive("it cannot read a plugin's factor")
        self.model = model = with_chains(normal, budget) if normal.sums else normal
        self.size = model.variable_count + int((model.tables.arities**2).sum())
        self.work, self.order = math.inf, np.zeros(0)
        budget.spend(1e6 + 500 * self.size)
        for _, order in elimination_orders(model):
            self._consider(order)
        if self.work == math.inf:
            raise Inconclusive("the treewidth is too large")

    def improve(self, budget: Budget) -> Turns:
        """Least fill with shuffled ties, in batches that double while they gain and are cheap beside elimination."""
        count, shuffles, effort = self.model.variable_count, FIRST_SHUFFLES, 1.5e6 + 1500 * self.size
        rng, before = np.random.default_rng(0), math.inf
        while 10 * shuffles * effort < self.work < before:
            yield Evidence(forecast=shuffles * effort, decisive=self.work <= TUNING.cheap_work)
            graph, before = graph_of_cliques(count, *local_scopes(self.model)), self.work
            for _ in range(shuffles):
                self._consider(least_fill_order(graph, rng.permutation(count), 100_000 + 200 * self.size))
                budget.record(effort)
            shuffles *= 2

    def _consider(self, order: Array) -> None:
        if (work := self.work_of(self.model.tables, order)) < self.work:
            self.work, self.order = work, order

    def work_of(self, tables: Tables, order: Array | None = None) -> float:
        """Of eliminating these tables, by default in the best order so far."""
        order = self.order if order is None else order
        tree = bucket_tree(self.model.sizes, tables.starts, tables.variables, order[::-1])
        return math.inf if tree.splits else REAL_WORK * tree.entries + 1.4 * STEP_WORK * (len(tables) + len(order) / 2)


def with_chains(model: Model, budget: Budget) -> Model:
    """A model of tables alone. The states between a long Sum's layers become variables."""
    ranks = ranks_of(sweep_order(model))
    sizes, tables, chains = model.sizes.tolist(), list[tuple[Sequence[int], Array]](), []
    hidden = model.hidden.tolist()
    for factor in model.sums:
        budget.spend(STEP_WORK / 2 * len(factor.terms))
        scope = factor.terms.variables.tolist()
        if math.prod(sizes[variable] for variable in scope) <= TABULATED_SUM:
            tables.append(as_table(factor))
        else:
            chains.append(layers_of(factor, ranks))
    entries = sum(layer.before * len(layer.shifts) * layer.after for chain in chains for layer in chain)
    budget.require(30 * entries, 64 * entries)
    for chain in chains:
        state, is_hidden = -1, any(model.is_hidden[layer.variable] for layer in chain)
        for layer in chain:
            budget.spend(STEP_WORK + 20 * layer.before * len(layer.shifts) * layer.after)
            successors, log_weights = layer.table()
            array = np.where(successors[..., None] == np.arange(layer.after), log_weights[..., None], -np.inf)
            scope = [v for v, size in zip((state, layer.variable, len(sizes)), array.shape) if size > 1]
            tables.append((scope, array.squeeze()))
            if layer.after > 1:
                state = len(sizes)
                sizes.append(layer.after)
                hidden += [state] * is_hidden
    return Model(np.array(sizes), model.tables + Tables.of(tables), hidden=np.array(hidden, np.int64))
