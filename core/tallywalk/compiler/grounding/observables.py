"""Observables: numbers read off a population of states."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tallywalk import limits
from tallywalk.compiler.expressions import arithmetic, logic, numbers
from tallywalk.compiler.expressions.logic import Undefined
from tallywalk.compiler.expressions.source import failing_at, show
from tallywalk.compiler.expressions.tables import Table, UndefinedError, map_rows, tabulate
from tallywalk.compiler.expressions.terms import Term
from tallywalk.compiler.expressions.work import current_work, working
from tallywalk.compiler.grounding import forms
from tallywalk.compiler.grounding.linear import PrecisionError, linear
from tallywalk.compiler.grounding.plugin_factors import bind_factor
from tallywalk.compiler.grounding.ranges import range_of
from tallywalk.compiler.grounding.sums import Digits, by_total
from tallywalk.errors import Place, SpecError
from tallywalk.model import Tables
from tallywalk.model.factors import Array

Read = Callable[[Array], Array]  # a number for each row of `states[particle, variable]`
Column = Callable[[Array], list[Any]]  # from states to a plain value for each
VALUES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Tally:
    """A number that is `values[total]`, for the total of whole `terms`. It is NaN at some that no state has."""

    terms: Tables
    values: Array

    @cached_property
    def _totaller(self) -> Read:
        return _compiled(self.terms)

    @cached_property
    def levels(self) -> Array:
        """The values, with those made one that differ only as two ways of computing a number do. Whole ones stay."""
        distinct, numbers = np.unique(self.values, return_inverse=True)
        is_same = np.isclose(distinct[1:], distinct[:-1], rtol=1e-12, atol=0) & (np.diff(distinct) < 0.5)
        firsts = np.maximum.accumulate(np.arange(len(distinct)) * ~np.append(False, is_same))
        return distinct[firsts][numbers]

    def totals(self, states: Array) -> Array:
        return self._totaller(states).astype(np.int64)


class Observable:
    """Every value lies between `least` and `most`, which are infinite where the expression shows no bound.

    If it is a sum of small terms, it is `offset` plus the total of `terms`.
    """

    terms: Tables | None

    def __init__(self, term: Term, place: Place | None) -> None:
        self.term, self.place = term, place
        with failing_at(place):
            if term.is_constant:
                _as_float(term.shape.value)
            self.terms, self.offset = _sum_of_tables(term) or (None, 0.0)
            self._column = _column(term, {}) if self.terms is None and not self.tally else None
        with working(current_work().check):  # on a budget of its own, since a range too costly to find is no error
            self.least, self.most = map(float, range_of(term)[:2])

    @cached_property
    def tally(self) -> Tally | None:
        """If it is a function of a few sums with few totals, and has a value at every state."""
        with suppress(SpecError), working():
            rewritten = (digits := Digits(limits.LEVELS)).rewritten(self.term)
            if rewritten is not None and digits.size <= limits.LEVELS:
                return Tally(*by_total(rewritten, _as_float, digits))
        return None

    @cached_property
    def _totaller(self) -> Read:
        assert self.terms is not None
        return _compiled(self.terms)

    def __call__(self, states: Array) -> Array:
        """A number for each row of `states[particle, variable]`."""
        if self.terms is not None:
            return self.offset + self._totaller(states)
        if self.tally:
            return self.tally.values[self.tally.totals(states)]
        assert self._column
        values, batch = np.zeros(len(states)), max(1, VALUES_AT_ONCE // (len(self.term.variables) + 64))
        for start in range(0, len(states), batch):
            with failing_at(self.place), working():
                values[start : start + batch] = list(map(_as_float, self._column(states[start : start + batch])))
        return values


def _compiled(terms: Tables) -> Read:
    from tallywalk.model.totaller import Totaller  # grounding alone does not wait for Numba

    return Totaller(terms)


def _as_float(value: Any) -> float:
    if isinstance(value, Undefined):
        raise value.error.at(None)
    if not numbers.is_number(value):
        raise SpecError(f"an observable is a number, not {show(value)}")
    return float(value)


def _sum_of_tables(term: Term) -> tuple[Tables, float] | None:
    """For a sum of modest terms that are defined everywhere: their tables, and the constant."""
    arrays: dict[Table, Array] = {}
    tables, offset = [], 0.0
    for piece in forms.summands(term):
        if not forms.is_modest(piece):
            return None
        if (table := tabulate(piece)) not in arrays:
            try:
                arrays[table] = np.array(table.converted(_as_float, piece)).reshape(table.sizes)
            except UndefinedError:  # perhaps only at invalid states, which are never observed
                return None
        if table.mentions:
            tables.append((table.scope(piece), arrays[table]))
        else:
            offset += float(arrays[table])
    return Tables.of(tables), offset


def _column(term: Term, known: dict[Any, Column]) -> Column:
    if term.key not in known:
        known[term.key] = _new_column(term, known)
    return known[term.key]


def _new_column(term: Term, known: dict[Any, Column]) -> Column:
    operation = term.operation
    if operation is logic.plugin_factor:
        compiled = bind_factor(term.shape.parts[0].value)
        return lambda states: [arithmetic.exp(compiled.log_weight(state)) for state in states]
    if operation is None:
        table, scope = tabulate(term), term.variables
        if not table.mentions:
            return lambda states: table.values * len(states)
        return lambda states: [table.values[position] for position in states[:, scope[0]].tolist()]
    if operation is arithmetic.total and all(map(forms.is_modest, pieces := forms.summands(term))):
        with suppress(UndefinedError, PrecisionError):  # exactly, since the sum may be compared or be an index
            form = linear(pieces)
            tables = Tables.of(form.terms)
            return lambda states: list(map(form.value, tables.total(states).tolist()))
    parts = [_column(part, known) for part in term.parts()]
    return lambda states: map_rows(operation, [part(states) for part in parts], True)[0]
