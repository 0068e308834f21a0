"""Variable elimination: multiply the tables that hold a variable, sum it out, and pass the result on.

A Sum takes part as a chain of tables over its running totals. The cost is known before the first product.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tallywalk.exact.arithmetic import CALL_WORK, REAL_WORK, Arithmetic
from tallywalk.exact.budget import MEMORY, Budget, TooCostly
from tallywalk.exact.layers import layers_of
from tallywalk.model import Model, Tables
from tallywalk.model.factors import Array
from tallywalk.structure.flat import ranks_of
from tallywalk.structure.graph import graph_of_cliques, local_scopes
from tallywalk.structure.greedy_orders import least_fill_order
from tallywalk.structure.ordering import elimination_orders, elimination_work

STEP_WORK = 2e4  # of planning and starting one product of two tables
TABULATED_SUM = 256  # joint values up to which a Sum becomes one table
MOST_SHUFFLES = 200

Strides = tuple[int, int, int]  # of an axis, in the result and in the two operands


class Step(NamedTuple):
    """One product of two tables, named by slot. The result takes the next slot."""

    left: int
    right: int
    entries: int
    outer: tuple[tuple[int, Strides], ...]  # the size and strides of each axis
    inner: tuple[tuple[int, Strides], ...]


class Elimination:
    """The steps that eliminate the variables of a model of tables in one order."""

    method = "variable elimination"

    def __init__(self, model: Model, order: Array, budget: Budget) -> None:
        self.arrays = (*model.tables.arrays, np.zeros(1))
        self.steps: list[Step] = []
        self.work = 0.0
        self._sizes: list[int] = model.sizes[order].tolist()
        # The tables in a bucket, as (entries, slot, strides by variable). Variables are named by rank.
        buckets: list[list[tuple[int, int, dict[int, int]]]] = [[] for _ in range(len(order) + 1)]
        ranked = Tables(model.tables.starts, ranks_of(order)[model.tables.variables], model.tables.ids, self.arrays)
        for (scope, array), slot in zip(ranked, model.tables.ids.tolist()):
            buckets[min(scope)].append((array.size, slot, self._strides(scope)))
        one, held = (1, len(self.arrays) - 1, dict[int, int]()), sum(array.size for array in self.arrays)
        self.most_held = held
        for variable, bucket in enumerate(buckets):
            budget.spend(STEP_WORK / 2 * max(1, len(bucket) - 1))
            bucket = [one] * (2 - len(bucket)) + sorted(bucket, key=lambda table: table[0])
            product = bucket[0]
            for position, table in enumerate(bucket[1:], 2):
                summed = [variable] if position == len(bucket) and variable < len(order) else []
                spent = sum(entries for entries, slot, _ in (product, table) if slot >= len(self.arrays))
                product = self._multiply(table, product, summed)
                self.most_held = max(self.most_held, held + product[0])
                held += product[0] - spent
            if variable < len(order):
                buckets[min(product[2], default=len(order))].append(product)

    def _strides(self, scope: Sequence[int]) -> dict[int, int]:
        strides, stride = {}, 1
        for variable in reversed(scope):
            strides[variable] = stride
            stride *= self._sizes[variable]
        return strides

    def _multiply(
        self, left: tuple[int, int, dict[int, int]], right: tuple[int, int, dict[int, int]], summed: list[int]
    ) -> tuple[int, int, dict[int, int]]:
        kept = sorted({*left[2], *right[2]}.difference(summed))
        strides, entries = self._strides(kept), math.prod(self._sizes[variable] for variable in kept)
        axes = [(self._sizes[v], (strides.get(v, 0), left[2].get(v, 0), right[2].get(v, 0))) for v in summed + kept]
        products = entries * math.prod(self._sizes[variable] for variable in summed)
        split, block = len(axes), 1
        while split > 0 and block < max(256, math.sqrt(products)) and block * axes[split - 1][0] < 2**17:
            split -= 1
            block *= axes[split][0]
        # The summed axis turns fastest of the outer ones, so that a block of the result stays in the cache.
        outer = axes[1:split] + axes[: min(1, split)] if summed else axes[:split]
        self.steps.append(Step(left[1], right[1], entries, tuple(outer), tuple(axes[split:])))
        self.work += STEP_WORK / 2 + CALL_WORK + REAL_WORK * products
        return entries, len(self.arrays) + len(self.steps) - 1, strides

    def __call__(self, arithmetic: Arithmetic) -> Array:
        arithmetic.hold(self.most_held)
        offsets = lru_cache(256)(_offsets)
        slots = {slot: arithmetic.numbers(array) for slot, array in enumerate(self.arrays)}
        for slot, step in enumerate(self.steps, len(self.arrays)):
            arithmetic.budget.spend(STEP_WORK / 2)
            left, right = (slots[s] if s < len(self.arrays) else slots.pop(s) for s in (step.left, step.right))
            out = slots[slot] = arithmetic.zeros(step.entries)
            arithmetic.add_products(out, left, right, offsets(step.outer).T.copy(), *offsets(step.inner))
        return out


def _offsets(axes: tuple[tuple[int, Strides], ...]) -> Array:
    """[operand, joint value]: where each joint value of these axes lies."""
    offsets = np.zeros((3, 1), np.int64)
    for size, strides in reversed(axes):
        offsets = (np.multiply.outer(strides, np.arange(size))[:, :, None] + offsets[:, None, :]).reshape(3, -1)
    return offsets


def plan_elimination(model: Model, cap: float, budget: Budget) -> Elimination:
    """The best elimination found of a model in normal form. Raises TooCostly if it would cost more than `cap`."""
    if model.compiled:
        raise TooCostly
    budget.require(STEP_WORK * (len(model.tables) + sum(len(factor.terms) for factor in model.sums)))
    if model.sums:
        model = _with_chains(model, cap, budget)
    size = model.variable_count + int((model.tables.arities**2).sum())
    least, best = math.inf, None
    for tries, (effort, order) in enumerate(_orders(model, size), 1):
        budget.spend(effort)
        # An order that is too costly by a little shows that another may do.
        work = REAL_WORK * elimination_work(model, order, min(least, 100 * cap, 1e13) / REAL_WORK)
        if work < least:
            least, best = work, order
        enough = tries >= 3 and (least == math.inf or tries * effort > min(least, cap) / 10)
        if enough or least < STEP_WORK * len(model.tables) or effort > budget.left / 4:
            break
    if best is None or least > cap:
        raise TooCostly
    plan = Elimination(model, best, budget)
    if plan.work > cap or 16 * plan.most_held > MEMORY:
        raise TooCostly
    return plan


def _orders(model: Model, size: int) -> Iterator[tuple[float, Array]]:
    """The usual orders, then least fill with shuffled ties; each with the work of finding it."""
    effort = 3e5 + 300 * size
    for _, order in elimination_orders(model):
        yield effort, order
    graph, rng = graph_of_cliques(model.variable_count, *local_scopes(model)), np.random.default_rng(0)
    for _ in range(MOST_SHUFFLES):
        yield 5 * effort, least_fill_order(graph, rng.permutation(model.variable_count), 100_000 + 200 * size)


def _with_chains(model: Model, cap: float, budget: Budget) -> Model:
    """A model of tables alone. The states between a long Sum's layers become variables."""
    ranks = ranks_of(dict(elimination_orders(model)).get("sweep", np.arange(model.variable_count)))
    sizes, tables, chains = model.sizes.tolist(), list[tuple[Sequence[int], Array]](), []
    for factor in model.sums:
        budget.spend(STEP_WORK / 2 * len(factor.terms))
        scope = factor.terms.variables.tolist()
        if math.prod(sizes[variable] for variable in scope) <= TABULATED_SUM:
            totals = sum(np.ix_(*(array for _, array in factor.terms)))
            tables.append((scope, factor.log_weight(np.asarray(totals))))
        else:
            chains.append(layers_of(factor, ranks))
    entries = sum(layer.before * len(layer.shifts) * layer.after for chain in chains for layer in chain)
    if 30 * entries > cap or 64 * entries > MEMORY:
        raise TooCostly
    for chain in chains:
        state = -1
        for layer in chain:
            budget.spend(STEP_WORK + 20 * layer.before * len(layer.shifts) * layer.after)
            successors, log_weights = layer.table()
            array = np.where(successors[..., None] == np.arange(layer.after), log_weights[..., None], -np.inf)
            scope = [v for v, size in zip((state, layer.variable, len(sizes)), array.shape) if size > 1]
            tables.append((scope, array.squeeze()))
            if layer.after > 1:
                state = len(sizes)
                sizes.append(layer.after)
    return Model(np.array(sizes), model.tables + Tables.of(tables))
