"""A bound C on Dobrushin's matrix: how far, in total variation, changing u can move the Gibbs conditional of v.

Scale a table so that, for each value of its other variables, its largest weight over v is 1. Let w be the unary
weights of v, and X the most that the table can then take from their sum. Changing the table's other variables moves
the conditional by at most each of

    X / (sum of w - the X of every table on v),
    X / (X + the w that no table touches),
    tanh(H / 4), for a positive table whose largest log cross ratio is H.

C adds the least of these over the tables on both variables. None of them grows when other tables are removed.
"""

from typing import NamedTuple

import numpy as np

from tallywalk.model import Model, Tables
from tallywalk.model.factors import Array, spans, starts_of
from tallywalk.model.flat import arc_kinds, joined, owners
from tallywalk.model.simplify import unary_log_weights

CROSS_RATIO_WORK = 2**22  # entries; a larger table gets a cruder bound


class Influences(NamedTuple):
    """Row v of C has `values[starts[v] : starts[v + 1]]` in those `columns`. Repeated entries add up."""

    starts: Array
    columns: Array
    values: Array

    @property
    def largest_row_sum(self) -> float:
        return float(np.bincount(owners(np.diff(self.starts)), self.values).max(initial=0.0))


def influence_bound(model: Model) -> float | None:
    """The largest row sum of C, or None where `influences` is. It holds too with any non-unary factors removed."""
    found = influences(model)
    return None if found is None else found.largest_row_sum


def influences(model: Model) -> Influences | None:
    """None unless every factor is a table, and each variable has a possible value whatever the others hold."""
    if model.sums or model.compiled or model.log_constant == -np.inf:
        return None
    tables = model.tables.wide
    arcs = _Arcs(model, tables)
    if not arcs.always_have_a_value():
        return None
    table, firsts = owners(tables.arities), tables.starts[:-1]
    sources = np.repeat(np.arange(len(table)), tables.arities[table])
    targets = spans(firsts[table], tables.arities[table])
    cross_ratios = [_log_cross_ratios(array) for array in tables.arrays]
    places = starts_of([ratios.size for ratios in cross_ratios])[tables.ids[table[sources]]]
    places += spans((np.arange(len(table)) - firsts[table]) * tables.arities[table], tables.arities[table])
    values = np.minimum(arcs.shares_moved()[sources], np.tanh(joined(cross_ratios, float)[places] / 4))
    rows, columns, values = (a[sources != targets] for a in (arcs.variables[sources], arcs.variables[targets], values))
    order = np.argsort(rows, kind="stable")
    return Influences(starts_of(np.bincount(rows, minlength=model.variable_count)), columns[order], values[order])


def conditional_rows(array: Array, axis: int) -> Array:
    """A table as [value of the others, value on `axis`], each row scaled to a largest log weight of 0 if it has one."""
    rows = np.moveaxis(array, axis, -1).reshape(-1, array.shape[axis])
    return rows - np.nan_to_num(rows.max(axis=1, keepdims=True), neginf=0.0)


class _Arcs:
    """What each table can do to each of its variables."""

    def __init__(self, model: Model, tables: Tables) -> None:
        self.sizes, self.offsets, self.variables = model.sizes, starts_of(model.sizes)[:-1], tables.variables
        self.kinds = arc_kinds(tables)
        self.rows = [conditional_rows(array, axis) for array in tables.arrays for axis in range(array.ndim)]
        self.unary = unary_log_weights(model)

    def always_have_a_value(self) -> bool:
        """Whether each variable has a value that no table forbids, or more values than all can forbid at once."""
        possible, forbidden = self.unary > -np.inf, [rows == -np.inf for rows in self.rows]
        safe = possible & ~self._literals_hit(forbidden)
        most_forbidden = np.bincount(self.variables, self._worst_row(forbidden), len(self.sizes))
        return bool(((self._by_variable(safe) > 0) | (self._by_variable(possible) > most_forbidden)).all())

    def shares_moved(self) -> Array:
        """The first two bounds, for each arc."""
        weights = np.exp(self.unary - np.repeat(np.maximum.reduceat(self.unary, self.offsets), self.sizes))
        losses = [-np.expm1(rows) for rows in self.rows]
        touched = self._literals_hit(losses)
        taken = np.maximum.reduceat(weights * touched, self.offsets)[self.variables] * self._worst_row(losses)
        left = self._by_variable(weights) - np.bincount(self.variables, taken, len(self.sizes))
        least_total = np.maximum(left[self.variables], taken + self._by_variable(weights * ~touched)[self.variables])
        return np.divide(taken, least_total, out=np.ones(len(taken)), where=least_total > 0)

    def _by_variable(self, of_literals: Array) -> Array:
        return np.add.reduceat(of_literals.astype(float), self.offsets)

    def _worst_row(self, of_kinds: list[Array]) -> Array:
        return np.array([rows.sum(axis=1).max() for rows in of_kinds], float)[self.kinds]

    def _literals_hit(self, of_kinds: list[Array]) -> Array:
        """The literals at which some row of some arc is not 0."""
        kinds, variables = np.divmod(np.unique(self.kinds * len(self.sizes) + self.variables), max(1, len(self.sizes)))
        columns = [rows.sum(axis=0) > 0 for rows in of_kinds]
        hit = joined(columns, bool)[spans(starts_of([len(c) for c in columns])[kinds], self.sizes[variables])]
        return np.bincount(spans(self.offsets[variables], self.sizes[variables])[hit], minlength=len(self.unary)) > 0


def _log_cross_ratios(array: Array) -> Array:
    """H for each pair of axes; infinite if the table has a zero."""
    ratios = np.full((array.ndim, array.ndim), np.inf)
    if array.min() == -np.inf:
        return ratios
    for one in range(array.ndim):
        for other in range(one):
            table = np.moveaxis(array, (one, other), (0, 1))
            if table.size * table.shape[1] > CROSS_RATIO_WORK:
                largest = 2 * np.ptp(table, axis=0).max()
            else:
                largest = np.ptp(table[:, :, None] - table[:, None], axis=0).max()
            ratios[one, other] = ratios[other, one] = largest
    return ratios
