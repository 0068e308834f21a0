"""Variable elimination: multiply the tables that hold a variable, sum it out, and pass the result on.

The cost is known before the first product. If the tables would not fit in memory, a few variables are fixed to each of
their joint values in turn. A backward pass through the buckets draws perfect samples, and one through the
products gives derivatives. A table with an extra last axis holds polynomials, by their coefficients, and Z is then one.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Generator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tallywalk.budget import MEMORY, Budget
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive
from tallywalk.exact.arithmetic import CALL_WORK, REAL_WORK, Arithmetic, Reals, evaluate
from tallywalk.exact.normal_form import normal_form
from tallywalk.exact.order_search import STEP_WORK, OrderSearch
from tallywalk.model import Model
from tallywalk.model.buckets import STEP, bucket_tree
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import ranks_of
from tallywalk.model.whole import is_whole
from tallywalk.solver.evidence import Evidence, Turns, attempts
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

LARGE_TABLE = 2**16
BYTES_AN_ENTRY = 24  # room for three residues, which is more than a real needs
SCORES_AT_ONCE = 2**22

Strides = tuple[int, int, int]  # of an axis, in the result and in the two operands


class Operand(NamedTuple):
    """A table that is to be multiplied. The model's own tables have the first slots."""

    entries: int
    slot: int
    strides: dict[int, int]  # by the rank of each variable
    length: int = 1  # of its polynomials


class Step(NamedTuple):
    """One product of two tables, named by slot. The result takes the next slot."""

    left: int
    right: int
    entries: int
    outer: tuple[tuple[int, Strides], ...]  # the size and strides of each axis
    inner: tuple[tuple[int, Strides], ...]
    lengths: Strides  # of the polynomials


def ordered(part: Part, query: Query) -> Generator[Evidence, None, OrderSearch]:
    """The engines that eliminate share one search for an order."""
    searches = part.once(_searches)

    def plan(budget: Budget) -> OrderSearch:
        return OrderSearch(part.kept(normal_form)(budget).model, budget)

    if not searches:
        cheap = STEP_WORK * part.model.factor_count < TUNING.cheap_work and not part.model.sums
        search = plan(query.budget) if cheap else (yield from attempts(query, plan))
        yield from search.improve(query.budget)
        searches.append(search)
    return searches[0]


def _searches(_: Part) -> list[OrderSearch]:
    return []


def start(part: Part, query: Query) -> Turns:
    search, budget = (yield from ordered(part, query)), query.budget
    drawing = 20.0 * query.samples * float(search.model.sizes[search.model.tables.variables].sum())
    yield Evidence(forecast=search.work + drawing, decisive=True)
    elimination = within_memory(search.model, search.order, budget)
    if not query.samples:
        yield Evidence(forecast=elimination.work, decisive=True)
        yield evaluate("variable elimination", elimination, is_whole(search.model), budget)
    log_z, states = elimination.sample(query.samples, part.generator("elimination"), budget)
    states = part.kept(normal_form)(budget).old_states(states[:, : part.model.variable_count])
    yield Evidence("exact", log_z, basis="perfect samples, by a backward pass through elimination", states=states)


engine = Engine(start, "exact", answers=("z", "samples"))


def within_memory(model: Model, order: Array, budget: Budget, keeps: bool = False, length: int = 0) -> "Elimination":
    """If it `keeps` them, there is room for all its products at once."""
    fixed: list[int] = []
    while True:
        plan = Elimination(model, order, fixed, budget, length)
        if BYTES_AN_ENTRY * plan.most_held + 16 * keeps * plan.entries <= MEMORY:
            return plan
        if not plan.loads or plan.work > budget.left:
            raise Inconclusive("its tables would not fit in memory")
        fixed = [*fixed, plan.loads.most_common(1)[0][0]]


class Elimination:
    """The steps that eliminate the variables of a model of tables in one order. `fixed` holds ranks in that order.

    With a `length`, polynomials are cut off after so many coefficients.
    """

    def __init__(self, model: Model, order: Array, fixed: Sequence[int], budget: Budget, length: int = 0) -> None:
        self._longest, self.entries = length or math.inf, 0  # in all the products
        self._sizes: list[int] = model.sizes[order].tolist()
        self._ranks, self._fixed, self._steps = ranks_of(order), fixed, list[Step]()
        self._arrays, self._ids = (*model.tables.arrays, np.zeros(1)), [*model.tables.ids.tolist(), -1]
        ranked = replace(model.tables, variables=self._ranks[model.tables.variables])
        lengths = [array.shape[-1] if array.ndim > len(scope) else 1 for scope, array in ranked]
        self._layouts = [self._strides(scope, own) for (scope, _), own in zip(ranked, lengths)] + [{}]
        self.work, self.loads = 0.0, Counter[int]()  # by variable, the entries of the results that hold it
        *tables, one = map(self._operand, range(len(self._layouts)), self._layouts, [*lengths, 1])
        free = ~np.isin(ranked.variables, fixed)
        scopes = starts_of(free)[ranked.starts], ranked.variables[free]
        tree = bucket_tree(model.sizes[order], *scopes, np.arange(len(order))[::-1])
        bucket_of = {variable: bucket for bucket, variable in enumerate(tree.order[tree.buckets[:, STEP]].tolist())}
        items = [table for table in tables if len(table.strides) > 1]
        self._buckets: dict[int, list[Operand]] = defaultdict(list)  # by variable; the last is for constants
        for table in (table for table in tables if len(table.strides) <= 1):
            self._buckets[min(table.strides, default=len(order))].append(table)
        self.most_held = held = sum(array.size for array in self._arrays)
        for variable in range(len(order) + 1):
            if variable in fixed:
                continue
            operands = self._buckets[variable]
            operands += [items[item] for item in tree.members(bucket_of[variable])] if variable in bucket_of else []
            budget.record(STEP_WORK / 2 * max(1, len(operands) - 1))
            product, *others = [one] * (2 - len(operands)) + sorted(operands)
            for table in others:
                freed = sum(operand.entries for operand in (product, table) if operand.slot >= len(self._ids))
                summed = [variable] if table is others[-1] and variable < len(order) else []
                product = self._multiply(table, product, summed)
                self.most_held = max(self.most_held, held + product.entries)
                held += product.entries - freed
            items += [product] * (variable in bucket_of)
            if len(product.strides) <= 1 and variable < len(order):
                self._buckets[min(product.strides, default=len(order))].append(product)
        self.work *= math.prod(self._sizes[variable] for variable in fixed)

    def _strides(self, scope: Sequence[int], length: int) -> dict[int, int]:
        strides, stride = {}, length
        for variable in reversed(scope):
            strides[variable] = stride
            stride *= self._sizes[variable]
        return strides

    def _operand(self, slot: int, layout: dict[int, int], length: int) -> Operand:
        strides = {variable: stride for variable, stride in layout.items() if variable not in self._fixed}
        return Operand(length * math.prod(self._sizes[variable] for variable in strides), slot, strides, length)

    def _multiply(self, left: Operand, right: Operand, summed: list[int]) -> Operand:
        kept = sorted({*left.strides, *right.strides}.difference(summed))
        length, pairs = int(min(left.length + right.length - 1, self._longest)), left.length * right.length
        result = self._operand(len(self._ids) + len(self._steps), self._strides(kept, length), length)
        axes = [
            (self._sizes[v], (result.strides.get(v, 0), left.strides.get(v, 0), right.strides.get(v, 0)))
            for v in summed + kept
        ]
        products, split, block = pairs * math.prod(size for size, _ in axes), len(axes), pairs
        while split > 0 and block < max(256, math.sqrt(products)) and block * axes[split - 1][0] < 2**17:
            split -= 1
            block *= axes[split][0]
        # The summed axis turns fastest of the outer ones, so that a block of the result stays in the cache.
        outer = axes[1:split] + axes[: min(1, split)] if summed else axes[:split]
        lengths = length, left.length, right.length
        self._steps.append(Step(left.slot, right.slot, result.entries, tuple(outer), tuple(axes[split:]), lengths))
        self.entries, self.most_held = self.entries + result.entries, max(self.most_held, 4 * block)
        self.work += STEP_WORK / 2 + CALL_WORK + REAL_WORK * products
        if result.entries > LARGE_TABLE:
            self.loads.update(dict.fromkeys(kept, result.entries))
        return result

    def __call__(self, arithmetic: Arithmetic) -> Array:
        arithmetic.hold(self.most_held)
        total = arithmetic.zeros(self._steps[-1].entries)
        for values in np.ndindex(*(self._sizes[variable] for variable in self._fixed)):
            self._forward(arithmetic, values, total, range(len(self._ids)))
        return total

    def _forward(self, arithmetic: Arithmetic, values: Sequence[int], total: Array, kept: Container[int]) -> dict:
        """Add to `total` the weight of the states with these fixed `values`. Returns the tables in the `kept` slots."""
        offsets, numbers = lru_cache(64)(_offsets), [arithmetic.numbers(array) for array in self._arrays]
        slots = {slot: numbers[array][self._start(slot, values) :] for slot, array in enumerate(self._ids)}
        for slot, step in enumerate(self._steps, len(self._ids)):
            arithmetic.budget.spend(STEP_WORK / 2)
            left, right = (slots[s] if s in kept else slots.pop(s) for s in (step.left, step.right))
            out = slots[slot] = total if step is self._steps[-1] else arithmetic.zeros(step.entries)
            arithmetic.add_products(out, left, right, offsets(step.outer).T.copy(), *offsets(step.inner, step.lengths))
        return slots

    def _start(self, slot: int, values: Sequence[int]) -> int:
        """Where one of the model's tables has these fixed `values`."""
        return sum(self._layouts[slot].get(variable, 0) * value for variable, value in zip(self._fixed, values))

    def derivatives(self, last: int, budget: Budget) -> tuple[float, Array]:
        """ln Z, and ln of its derivative by each entry of the model's `last` so many tables (Darwiche 2003)."""
        reals, first, offsets = Reals(budget, whole=False), len(self._ids), lru_cache(64)(_offsets)
        wanted = {slot: reals.zeros(self._arrays[self._ids[slot]].size) for slot in range(first - 1 - last, first - 1)}
        total = reals.zeros(1)
        for values in np.ndindex(*(self._sizes[variable] for variable in self._fixed)):
            slots = self._forward(reals, values, total, range(first + len(self._steps)))
            found = {slot: own[self._start(slot, values) :] for slot, own in wanted.items()}
            found[first + len(self._steps) - 1] = reals.numbers(np.zeros(1))
            for slot, step in reversed(list(enumerate(self._steps, first))):
                above, outer, inner = found.pop(slot), offsets(step.outer), offsets(step.inner)
                for own, other, rows in ((step.left, step.right, [1, 0, 2]), (step.right, step.left, [2, 0, 1])):
                    if own >= first:
                        found[own] = reals.zeros(len(slots[own]))
                    if own in found:
                        reals.add_products(found[own], above, slots[other], outer[rows].T.copy(), *inner[rows])
                del slots[slot]
        return float(reals.logs(total[0])), reals.logs(np.concatenate(list(wanted.values())))

    def sample(self, count: int, rng: np.random.Generator, budget: Budget) -> tuple[float, Array]:
        """ln Z and `states[sample, variable]`. Given the variables eliminated later, a bucket is its own one's law."""
        entries = {operand.slot: operand.entries for operands in self._buckets.values() for operand in operands}
        if self._fixed or 16 * (self.most_held + sum(entries.values())) > MEMORY:
            raise Inconclusive("the tables for a backward pass would not fit in memory")
        reals = Reals(budget, whole=False)
        slots = self._forward(reals, (), total := reals.zeros(1), {*entries, len(self._ids) - 1})
        states = np.zeros((len(self._sizes), count), np.int32)
        for variable, size in reversed(list(enumerate(self._sizes))):
            for some in np.array_split(states, 1 + count * size // SCORES_AT_ONCE, axis=1):
                scores = rng.gumbel(size=(some.shape[1], size))
                for _, slot, strides, _ in self._buckets[variable]:
                    rows = np.dot(list(strides.values()), some[list(strides)])  # the variable itself is still 0
                    scores += reals.logs(slots[slot][rows[:, None] + strides[variable] * np.arange(size)])
                    budget.record(20.0 * scores.size)
                some[variable] = scores.argmax(axis=1)
        return float(reals.logs(total[0])), states[self._ranks].T


def _offsets(axes: tuple[tuple[int, Strides], ...], lengths: Strides = (1, 1, 1)) -> Array:
    """[operand, joint value]: where each joint value of these axes lies, and each product of two coefficients."""
    rights, lefts = np.divmod(np.arange(lengths[1] * lengths[2]), lengths[1])
    offsets = np.array([lefts + rights, lefts, rights]).compress(lefts + rights < lengths[0], axis=1)
    for size, strides in reversed(axes):
        offsets = (np.multiply.outer(strides, np.arange(size))[:, :, None] + offsets[:, None, :]).reshape(3, -1)
    return offsets
