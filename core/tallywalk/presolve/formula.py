"""The clauses of a model: reading them from its factors, and writing them back as tables.

Literal v + 1 says that the two-valued variable v holds its second value, and -(v + 1) that it holds its first.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tallywalk.model import Model, Sum, Tables
from tallywalk.model.factors import Array, is_weighted
from tallywalk.model.flat import arc_kinds
from tallywalk.model.network import tables_with_zeros
from tallywalk.model.patterns import failures, is_global, zero_boxes
from tallywalk.presolve.rewriting import Rewritten
from tallywalk.tuning import TUNING

Clause = frozenset[int]
Nogood = dict[int, Array]  # for each variable, the values that together break a clause
FALSE_AT = {True: np.array([True, False]), False: np.array([False, True])}  # by whether the literal is positive


def take_clauses(model: Model) -> tuple[list[Clause], Model] | None:
    """The clauses and logic gates, and the model without them. None if there is nothing to gain from them.

    So it is where all are short, and no variable is hidden or has both signs, as in an independent set.
    """
    patterns = {id(array): _clauses_of(array) for array in tables_with_zeros(model.tables.wide).arrays}
    taken = np.array([bool(patterns.get(id(array))) for array in model.tables.arrays], bool)[model.tables.ids]
    tables, long = model.tables.select(taken), list(map(_clause_of, model.sums))
    signs = np.zeros((2, model.variable_count), bool)
    used = [(set().union(*patterns[id(array)]), range(1, array.ndim + 1)) for array in tables.arrays]
    for row, sign in zip(signs, (1, -1)):
        is_used = np.array([sign * axis in literals for literals, axes in used for axis in axes], bool)
        row[tables.variables[is_used[arc_kinds(tables)]]] = True
    has_long = any(clause and not is_global(factor, model) for clause, factor in zip(long, model.sums))
    if not (has_long or signs.all(axis=0).any() or signs[:, model.hidden].any()):
        return None
    clauses = [clause for clause in long if clause] + [
        frozenset(scope[literal - 1] + 1 if literal > 0 else -scope[-literal - 1] - 1 for literal in pattern)
        for scope, array in tables
        for pattern in patterns[id(array)]
    ]
    sums = tuple(factor for clause, factor in zip(long, model.sums) if not clause)
    return clauses, replace(model, tables=model.tables.select(~taken), sums=sums)


def _clauses_of(array: Array) -> list[list[int]]:
    """On its axes, if the table is a clause or a gate. One that is neither is better left whole."""
    if set(array.shape) != {2} or array.size > TUNING.first_i_bound or is_weighted(array):
        return []
    allowed = array > -np.inf
    if allowed.sum() != array.size - 1 and not any((allowed.sum(axis) == 1).all() for axis in range(array.ndim)):
        return []
    return [[k if box[0] else -k for k, box in enumerate(boxes, 1) if not box.all()] for boxes in zero_boxes(array)]


def _clause_of(factor: Sum) -> Clause | None:
    if any(array.shape != (2,) for array in factor.terms.arrays) or not (failing := failures(factor)):
        return None
    return frozenset(
        v + 1 if fails[0] else -v - 1 for ((v,), _), fails in zip(factor.terms, failing) if not fails.all()
    )


def with_clauses(rest: Model, clauses: Iterable[Clause], gone: list[int], groups: list[list[int]]) -> Rewritten:
    """Just one literal of each of `groups` holds. Its first variable comes to say which, and the others go too."""
    sizes, false_at = rest.sizes.copy(), dict[int, tuple[int, Array]]()
    sizes[gone] = 1
    for group in groups:
        sizes[np.abs(group) - 1] = [len(group), *[1] * (len(group) - 1)]
        for literal, holds in zip(group, np.eye(len(group), dtype=bool)):
            false_at[literal], false_at[-literal] = (abs(group[0]) - 1, ~holds), (abs(group[0]) - 1, holds)
    writer = _Writer(rest, sizes.tolist())
    for clause in sorted(map(sorted, clauses), key=lambda literals: (-len(literals), literals)):
        nogood: Nogood = {}
        for literal in clause:
            variable, values = false_at.get(literal) or (abs(literal) - 1, FALSE_AT[literal > 0])
            nogood[variable] = nogood[variable] & values if variable in nogood else values
        if len(nogood) == len(clause) or all(values.any() for values in nogood.values()):
            writer.forbid(nogood)
    merged = np.isin(rest.tables.variables[rest.tables.starts[:-1]] + 1, list(false_at))
    weights = [((false_at[v + 1][0],), array[1 * false_at[-v - 1][1]]) for (v,), array in rest.tables.select(merged)]
    tables = rest.tables.select(~merged) + Tables.of([*writer.tables.items(), *weights])
    sizes, hidden = np.array(writer.sizes), np.array(sorted(writer.hidden), np.int64)

    def way_back(states: Array, rng: np.random.Generator) -> Array:
        for group in groups:
            chosen = states[:, abs(group[0]) - 1, None] == np.arange(len(group))
            states[:, np.abs(group) - 1] = chosen == (np.array(group) > 0)
        return states

    model = replace(rest, sizes=sizes, tables=tables, sums=(*rest.sums, *writer.sums), hidden=hidden[sizes[hidden] > 1])
    return Rewritten(model, way_back)


class _Writer:
    """A clause joins a table that spans it, if there is one, so that a gate is one table again."""

    def __init__(self, rest: Model, sizes: list[int]) -> None:
        self.sizes, self.hidden, self._quarter = sizes, set(rest.hidden.tolist()), sum(size > 1 for size in sizes) / 4
        self.tables: dict[tuple[int, ...], Array] = {}
        self.sums: list[Sum] = []
        self._scopes: dict[int, set[tuple[int, ...]]] = defaultdict(set)

    def forbid(self, nogood: Nogood) -> None:
        if len(nogood) <= 2 or math.prod(self.sizes[variable] for variable in nogood) <= TUNING.first_i_bound:
            self._tabulate(nogood)
        elif len(nogood) > self._quarter:  # strata split such a Sum by the first way in which it holds
            self.sums.append(Sum(Tables.of(((v,), 1 - values) for v, values in nogood.items()), 1, len(nogood)))
        else:
            self._chain(sorted(nogood.items()))

    def _chain(self, items: list[tuple[int, Array]]) -> None:
        """A new variable at each link says whether the clause holds so far. Mini-buckets can see these tables."""
        before = items[0]
        for item in items[1:-1]:
            self.sizes.append(2)
            link = len(self.sizes) - 1
            if not self.hidden.isdisjoint((before[0], item[0])):
                self.hidden.add(link)
            self._tabulate(dict([before, item, (link, FALSE_AT[False])]))
            for variable, values in (before, item):
                self._tabulate({variable: ~values, link: FALSE_AT[True]})
            before = link, FALSE_AT[True]
        self._tabulate(dict([before, items[-1]]))

    def _tabulate(self, nogood: Nogood) -> None:
        spanning = set.intersection(*sorted((self._scopes[variable] for variable in nogood), key=len))
        if (scope := min(spanning, default=tuple(sorted(nogood)))) not in self.tables:
            self.tables[scope] = np.zeros([self.sizes[variable] for variable in scope])
            for variable in scope:
                self._scopes[variable].add(scope)
        broken = np.ones((), bool)
        for axis, variable in enumerate(reversed(scope)):
            if variable in nogood:
                broken = broken & nogood[variable].reshape(-1, *[1] * axis)
        np.copyto(self.tables[scope], -np.inf, where=broken)
