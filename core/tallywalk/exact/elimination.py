"""Variable elimination: multiply the tables that hold a variable, sum it out, and pass the result on.

A Sum takes part as a chain of tables over its running totals. The cost is known before the first product. If the
tables would not fit in memory, a few variables are fixed to each of their joint values in turn.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tallywalk.exact.arithmetic import CALL_WORK, REAL_WORK, Arithmetic
from tallywalk.exact.budget import MEMORY, Budget, TooCostly
from tallywalk.exact.layers import layers_of
from tallywalk.model import Model, Tables
from tallywalk.model.factors import Array
from tallywalk.model.flat import ranks_of
from tallywalk.model.graph import graph_of_cliques, local_scopes
from tallywalk.model.greedy_orders import least_fill_order
from tallywalk.model.ordering import elimination_orders, elimination_work

STEP_WORK = 2e4  # of planning and starting one product of two tables
TABULATED_SUM = 256  # joint values up to which a Sum becomes one table
MOST_SHUFFLES = 1000
LARGE_TABLE = 2**16
BYTES_AN_ENTRY = 24  # room for three residues, which is more than a real needs

Strides = tuple[int, int, int]  # of an axis, in the result and in the two operands


class Operand(NamedTuple):
    """A table that is to be multiplied. The model's own tables have the first slots."""

    entries: int
    slot: int
    strides: dict[int, int]  # by the rank of each variable


class Step(NamedTuple):
    """One product of two tables, named by slot. The result takes the next slot."""

    left: int
    right: int
    entries: int
    outer: tuple[tuple[int, Strides], ...]  # the size and strides of each axis
    inner: tuple[tuple[int, Strides], ...]


class Elimination:
    """The steps that eliminate the variables of a model of tables in one order. `fixed` holds ranks in that order."""

    method = "variable elimination"

    def __init__(self, model: Model, order: Array, fixed: Sequence[int], budget: Budget) -> None:
        self._sizes: list[int] = model.sizes[order].tolist()
        self._fixed, self._steps = fixed, list[Step]()
        self._arrays, self._ids = (*model.tables.arrays, np.zeros(1)), [*model.tables.ids.tolist(), -1]
        ranked = replace(model.tables, variables=ranks_of(order)[model.tables.variables])
        self._layouts = [self._strides(scope) for scope, _ in ranked] + [{}]
        self.work, self.loads = 0.0, Counter[int]()  # by variable, the entries of the results that hold it
        *tables, one = (self._operand(slot, layout) for slot, layout in enumerate(self._layouts))
        buckets: dict[int, list[Operand]] = defaultdict(list)
        for table in tables:
            buckets[min(table.strides, default=len(order))].append(table)
        self.most_held = held = sum(array.size for array in self._arrays)
        for variable in range(len(order) + 1):
            if variable in fixed:
                continue
            budget.spend(STEP_WORK / 2 * max(1, len(buckets[variable]) - 1))
            product, *others = [one] * (2 - len(buckets[variable])) + sorted(buckets.pop(variable))
            for table in others:
                freed = sum(operand.entries for operand in (product, table) if operand.slot >= len(self._ids))
                summed = [variable] if table is others[-1] and variable < len(order) else []
                product = self._multiply(table, product, summed)
                self.most_held = max(self.most_held, held + product.entries)
                held += product.entries - freed
            buckets[min(product.strides, default=len(order))].append(product)
        self.work *= math.prod(self._sizes[variable] for variable in fixed)

    def _strides(self, scope: Sequence[int]) -> dict[int, int]:
        strides, stride = {}, 1
        for variable in reversed(scope):
            strides[variable] = stride
            stride *= self._sizes[variable]
        return strides

    def _operand(self, slot: int, layout: dict[int, int]) -> Operand:
        strides = {variable: stride for variable, stride in layout.items() if variable not in self._fixed}
        return Operand(math.prod(self._sizes[variable] for variable in strides), slot, strides)

    def _multiply(self, left: Operand, right: Operand, summed: list[int]) -> Operand:
        kept = sorted({*left.strides, *right.strides}.difference(summed))
        result = self._operand(len(self._ids) + len(self._steps), self._strides(kept))
        axes = [
            (self._sizes[v], (result.strides.get(v, 0), left.strides.get(v, 0), right.strides.get(v, 0)))
            for v in summed + kept
        ]
        products, split, block = math.prod(size for size, _ in axes), len(axes), 1
        while split > 0 and block < max(256, math.sqrt(products)) and block * axes[split - 1][0] < 2**17:
            split -= 1
            block *= axes[split][0]
        # The summed axis turns fastest of the outer ones, so that a block of the result stays in the cache.
        outer = axes[1:split] + axes[: min(1, split)] if summed else axes[:split]
        self._steps.append(Step(left.slot, right.slot, result.entries, tuple(outer), tuple(axes[split:])))
        self.work += STEP_WORK / 2 + CALL_WORK + REAL_WORK * products
        if result.entries > LARGE_TABLE:
            self.loads.update(dict.fromkeys(kept, result.entries))
        return result

    def __call__(self, arithmetic: Arithmetic) -> Array:
        arithmetic.hold(self.most_held)
        offsets, numbers = lru_cache(64)(_offsets), [arithmetic.numbers(array) for array in self._arrays]
        total, inputs = arithmetic.zeros(1), len(self._ids)
        for values in np.ndindex(*(self._sizes[variable] for variable in self._fixed)):
            slots = {
                slot: numbers[array][sum(layout.get(v, 0) * value for v, value in zip(self._fixed, values)) :]
                for slot, (array, layout) in enumerate(zip(self._ids, self._layouts))
            }
            for slot, step in enumerate(self._steps, inputs):
                arithmetic.budget.spend(STEP_WORK / 2)
                left, right = (slots[s] if s < inputs else slots.pop(s) for s in (step.left, step.right))
                out = slots[slot] = total if step is self._steps[-1] else arithmetic.zeros(step.entries)
                arithmetic.add_products(out, left, right, offsets(step.outer).T.copy(), *offsets(step.inner))
        return total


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
    fixed: list[int] = []
    while (plan := Elimination(model, best, fixed, budget)).work <= cap:
        if BYTES_AN_ENTRY * plan.most_held <= MEMORY:
            return plan
        if not plan.loads:
            break
        fixed = [*fixed, plan.loads.most_common(1)[0][0]]
    raise TooCostly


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
