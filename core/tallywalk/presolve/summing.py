"""Taking variables out of tables where that makes nothing wider.

A variable goes if it is a function of another, or if one table spans all of its own. In that case it may be defined by
that table; or sum to a constant, as a node with no evidence below it does; or be in no other scope from the start.
A hidden variable goes whenever the table that says "some value will do" is small.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import count

import numpy as np

from tallywalk.budget import Budget
from tallywalk.model import Model, Tables
from tallywalk.model.factors import Array
from tallywalk.model.flat import grouped, joined, owners
from tallywalk.model.network import tables_with_zeros
from tallywalk.model.whole import LARGEST_WHOLE_WEIGHT, is_whole, whole_weights
from tallywalk.presolve.rewriting import Rewritten
from tallywalk.tuning import TUNING

Table = tuple[tuple[int, ...], Array]
TABLE_WORK, ENTRY_WORK = 1.5e4, 6.0
ROUNDING = 1e-13  # log weights this close are equal but for the rounding of a sum


def sum_out(model: Model, budget: Budget, may_sum: bool) -> Rewritten | None:
    private = _in_one_scope(model)
    waiting = np.union1d(np.flatnonzero(private), np.append(model.hidden, _paired_off(model))).tolist()
    if not waiting:
        return None
    draft, until = Draft(model, budget), budget.spent + TUNING.cheap_work / 2
    while waiting and budget.spent < until:
        variable = waiting.pop()
        if not (tables := draft.tables_of(variable)) and not model.is_hidden[variable]:
            continue
        scope = scope_of(tables.values())
        if model.is_hidden[variable]:
            is_done = draft.entries(scope) <= TUNING.first_i_bound and draft.project(variable)
        elif any(len(own) == len(scope) > 1 for own, _ in tables.values()) and not model.is_hidden[scope].any():
            is_done = draft.add_up(variable, may_sum, may_sum and bool(private[variable]))
        else:
            is_done = False
        if is_done or draft.substitute(variable):
            waiting += [other for other in scope if other != variable]
    return draft.finish() if draft.steps else None


def without_hidden(model: Model, budget: Budget) -> Model:
    """A model of tables alone, with every hidden variable taken out, the narrowest first."""
    draft = Draft(model, budget)

    def entries(variable: int) -> int:
        return draft.entries(scope_of(draft.tables_of(variable).values()))

    queue = sorted((entries(variable), variable) for variable in model.hidden.tolist())
    while queue:
        stale, variable = heapq.heappop(queue)
        if (size := entries(variable)) > stale:
            heapq.heappush(queue, (size, variable))
        else:
            budget.require(ENTRY_WORK * size * (1 + len(draft.tables_of(variable))), 24 * size)
            draft.project(variable)
            draft.steps.clear()
    return draft.finish().model


def _in_one_scope(model: Model) -> Array:
    """Whether each variable has tables with others, and all on the same ones. A rare false yes does no harm."""
    tables = model.tables.wide
    marks = np.add.reduceat(np.sin(np.append(tables.variables, 0)), tables.starts)[:-1].round(9).repeat(tables.arities)
    least, most = np.full(model.variable_count, np.inf), np.full(model.variable_count, -np.inf)
    np.minimum.at(least, tables.variables, marks)
    np.maximum.at(most, tables.variables, marks)
    return least == most


def _paired_off(model: Model) -> Array:
    pairs = tables_with_zeros(model.tables.select(model.tables.arities == 2))
    return pairs.where(lambda array: _is_function(array, 0) or _is_function(array, 1)).variables


def _is_function(array: Array, axis: int) -> bool:
    """Whether the other axes leave this one at most one value."""
    return bool((array > -np.inf).sum(axis=axis).max() <= 1)


def scope_of(tables: Iterable[Table]) -> list[int]:
    return sorted({variable for scope, _ in tables for variable in scope})


def spread(table: Table, scope: list[int]) -> Array:
    """The table with an axis for each variable of a scope that includes its own."""
    own, array = table
    places = [scope.index(variable) for variable in own]
    missing = [place for place in range(len(scope)) if place not in places]
    return np.expand_dims(array.transpose(sorted(range(len(own)), key=places.__getitem__)), missing)


class Draft:
    """A model's tables, as they are rewritten. Only those that are touched cost any time.

    Each of `steps` has a variable that is gone, and the table that gives its law from those that were left.
    """

    def __init__(self, model: Model, budget: Budget) -> None:
        self.model, self.budget, self.sizes, self.is_whole = model, budget, model.sizes.tolist(), is_whole(model)
        self.steps: list[tuple[int, Table]] = []
        others = [factor.terms.variables for factor in model.sums] + [factor.variables for factor in model.compiled]
        self._held = set(joined(others).tolist())
        self._starts, arcs = grouped(model.tables.variables, model.variable_count)
        self._first_tables, self._kept = owners(model.tables.arities)[arcs], np.ones(len(model.tables), bool)
        self._added: dict[int, dict[int, Table]] = defaultdict(dict)  # by variable, and then by number
        self._numbers = count(len(model.tables))

    def entries(self, scope: Iterable[int]) -> int:
        return math.prod(self.sizes[variable] for variable in scope)

    def tables_of(self, variable: int) -> dict[int, Table]:
        tables, numbers = self.model.tables, self._first_tables[self._starts[variable] : self._starts[variable + 1]]
        self.budget.record(3e3 * (1 + len(numbers) + len(self._added[variable])))
        return self._added[variable] | {
            k: (tuple(tables.variables[tables.starts[k] : tables.starts[k + 1]].tolist()), tables.arrays[tables.ids[k]])
            for k in numbers[self._kept[numbers]].tolist()
        }

    def project(self, variable: int) -> bool:
        scope, joint = self._joint(variable, self.tables_of(variable).values())
        return self._replace(variable, (scope, joint), [(scope[:-1], joint.max(axis=-1))])

    def add_up(self, variable: int, if_constant: bool, always: bool) -> bool:
        scope, joint = self._joint(variable, self.tables_of(variable).values())
        total = np.logaddexp.reduce(joint, axis=-1)
        is_constant = total.min() >= total.max() - ROUNDING
        if not (always or (if_constant and is_constant) or _is_function(joint, -1)):
            return False
        return self._replace(variable, (scope, joint), [((), total.max()) if is_constant else (scope[:-1], total)])

    def substitute(self, variable: int) -> bool:
        """Put in its place another variable that fixes it, and that has no more values."""
        tables, is_hidden = list(self.tables_of(variable).values()), self.model.is_hidden
        for table in tables:
            if len(own := table[0]) != 2 or self.sizes[other := sum(own) - variable] > self.sizes[variable]:
                continue
            if is_hidden[other] <= is_hidden[variable] and _is_function(table[1], own.index(variable)):
                support = own, np.where(table[1] > -np.inf, 0.0, -np.inf)
                joints = (self._joint(variable, [support, each]) for each in tables)
                results = [(scope[:-1], joint.max(axis=-1)) for scope, joint in joints]
                return self._replace(variable, self._joint(variable, [support]), results)
        return False

    def _joint(self, variable: int, tables: Collection[Table]) -> Table:
        """Their product, with the variable last."""
        scope = [*(other for other in scope_of(tables) if other != variable), variable]
        self.budget.record((1 + len(tables)) * (TABLE_WORK + ENTRY_WORK * self.entries(scope)))
        joint = np.zeros([self.sizes[other] for other in scope])
        for table in tables:
            joint += spread(table, scope)
        return tuple(scope), joint

    def _replace(self, variable: int, law: Table, results: list[Table]) -> bool:
        """Whole weights must stay plain to see, or the count would lose its digits."""
        if variable in self._held or self.sizes[variable] == 1:
            return False
        if self.is_whole:
            if max(array.max() for _, array in results) > math.log(LARGEST_WHOLE_WEIGHT):
                return False
            with np.errstate(divide="ignore"):
                results = [(own, np.log(whole_weights(array)) if array.max() > 0 else array) for own, array in results]
        for number, (scope, _) in self.tables_of(variable).items():
            self._kept[number : number + 1] = False
            for other in scope:
                self._added[other].pop(number, None)
        for scope, array in results:
            number, table = next(self._numbers), (scope, array) if scope else ((variable,), np.reshape(array, 1))
            for other in table[0] if array.any() else ():
                self._added[other][number] = table
        self.sizes[variable] = 1
        self.steps.append((variable, law))
        return True

    def finish(self) -> Rewritten:
        added = {number: table for own in self._added.values() for number, table in own.items()}
        sizes, steps, model = np.array(self.sizes), self.steps, self.model
        tables = model.tables.select(self._kept) + Tables.of(added[number] for number in sorted(added))

        def way_back(states: Array, rng: np.random.Generator) -> Array:
            for variable, (scope, joint) in reversed(steps):
                log_laws = joint[tuple(states[:, scope[:-1]].T)]
                states[:, variable] = (log_laws + rng.gumbel(size=(len(states), joint.shape[-1]))).argmax(axis=1)
            return states

        return Rewritten(
            replace(model, sizes=sizes, tables=tables, hidden=model.hidden[sizes[model.hidden] > 1]), way_back
        )
