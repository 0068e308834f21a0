"""Observables: numbers read off a population of states."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tallywalk.compiler.expressions import arithmetic, logic, numbers
from tallywalk.compiler.expressions.evaluation import evaluate
from tallywalk.compiler.expressions.logic import Undefined
from tallywalk.compiler.expressions.source import Expression, failing_at, show
from tallywalk.compiler.expressions.symbolic import lift
from tallywalk.compiler.expressions.tables import Table, UndefinedError, map_rows, tabulate
from tallywalk.compiler.expressions.terms import Term, constant
from tallywalk.compiler.expressions.work import current_work, working
from tallywalk.compiler.grounding import forms
from tallywalk.compiler.grounding.linear import PrecisionError, linear
from tallywalk.compiler.grounding.plugin_factors import bind_factor
from tallywalk.compiler.grounding.ranges import range_of
from tallywalk.compiler.grounding.variables import Space
from tallywalk.errors import SpecError
from tallywalk.model import Tables
from tallywalk.model.factors import Array

Read = Callable[[Array], Array]  # a number for each row of `states[particle, variable]`
Column = Callable[[Array], list[Any]]  # from states to a plain value for each
VALUES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Observable:
    """Every value lies between `least` and `most`, which are infinite where the expression shows no bound."""

    read: Read
    least: float
    most: float

    def __call__(self, states: Array) -> Array:
        return self.read(states)


def observed_term(expression: Expression, space: Space) -> Term:
    value = lift(evaluate(expression, space.scope))
    term = value if type(value) is Term else constant(value)
    if term.operation in (logic.make_list, logic.make_tuple) or (term.is_constant and not numbers.is_number(value)):
        raise expression.error("an observable is one number", hint="To add up over a `for`, write sum(... for ...).")
    return term


def ground_observable(expression: Expression, space: Space) -> Observable:
    term, place = observed_term(expression, space), expression.place
    with failing_at(place):
        read = _sum_of_tables(term) or partial(_floats, _column(term, {}))
    with working(current_work().check):  # on a budget of its own, since a range too costly to find is no error
        least, most, _ = range_of(term)
    batch = max(1, VALUES_AT_ONCE // (len(term.variables) + 64))

    def observable(states: Array) -> Array:
        values = np.zeros(len(states))
        for start in range(0, len(states), batch):
            with failing_at(place), working():
                values[start : start + batch] = read(states[start : start + batch])
        return values

    return Observable(observable, float(least), float(most))


def _floats(column: Column, states: Array) -> list[float]:
    return list(map(_as_float, column(states)))


def _as_float(value: Any) -> float:
    if isinstance(value, Undefined):
        raise value.error.at(None)
    if not numbers.is_number(value):
        raise SpecError(f"an observable is a number, not {show(value)}")
    return float(value)


def _sum_of_tables(term: Term) -> Read | None:
    """The quick way, for a sum of modest terms that are defined everywhere."""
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
    total = Tables.of(tables).total
    return lambda states: offset + total(states)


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
