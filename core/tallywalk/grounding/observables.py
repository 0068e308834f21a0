"""Observables: numbers read off a population of states."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallywalk.errors import Place, SpecError
from tallywalk.expressions import arithmetic, logic
from tallywalk.expressions.compiler import evaluate
from tallywalk.expressions.logic import Undefined
from tallywalk.expressions.source import FAILURES, Expression, as_spec_error, show
from tallywalk.expressions.symbolic import lift
from tallywalk.expressions.tables import UndefinedError, map_rows, tabulate
from tallywalk.expressions.terms import Term, constant
from tallywalk.expressions.work import working
from tallywalk.grounding import forms
from tallywalk.grounding.linear import linear
from tallywalk.grounding.plugin_factors import bind_factor
from tallywalk.grounding.variables import Space
from tallywalk.model import Tables
from tallywalk.model.factors import Array

Column = Callable[[Array], list[Any]]  # from states to a plain value for each
PARTICLES_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Observable:
    name: str
    place: Place | None
    _values: Callable[[Array], Any]

    def evaluate(self, states: Array) -> Array:
        """Its value at each row of `states[particle, variable]`."""
        values = np.zeros(len(states))
        for start in range(0, len(states), PARTICLES_AT_ONCE):
            try:
                with working():
                    values[start : start + PARTICLES_AT_ONCE] = self._values(states[start : start + PARTICLES_AT_ONCE])
            except FAILURES as error:
                raise as_spec_error(error).at(self.place) from None
        return values


def observed_term(expression: Expression, space: Space) -> Term:
    value = lift(evaluate(expression, space.scope))
    term = value if type(value) is Term else constant(value)
    if term.operation in (logic.make_list, logic.make_tuple) or (term.is_constant and not arithmetic.is_number(value)):
        raise expression.error("an observable is one number", hint="To add up over a `for`, write sum(... for ...).")
    return term


def ground_observable(name: str, expression: Expression, space: Space) -> Observable:
    term = observed_term(expression, space)
    try:
        if (total := _total(term)) is not None:
            form, tables = total
            return Observable(name, expression.place, lambda s: float(form.offset) + float(form.unit) * tables.total(s))
        column = _column(term, {})
    except FAILURES as error:
        raise expression.error(error) from None
    return Observable(name, expression.place, lambda states: list(map(_as_float, column(states))))


def _as_float(value: Any) -> float:
    if isinstance(value, Undefined):
        raise value.error.at(None)
    if not arithmetic.is_number(value):
        raise SpecError(f"an observable is a number, not {show(value)}")
    return float(value)


def _total(term: Term) -> tuple[Any, Tables] | None:
    """The term as a sum of tables, if it is one that is defined everywhere."""
    pieces = forms.summands(term)
    if not all(piece.variables or piece.operation is not logic.plugin_factor for piece in pieces):
        return None
    try:
        form = linear(pieces) if all(map(forms.is_modest, pieces)) else None
    except UndefinedError:  # perhaps only at invalid states, which are never observed
        return None
    return form and (form, Tables.of(form.terms))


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
    if len(term.variables) > 8 and operation is arithmetic.total and (total := _total(term)) is not None:
        form, tables = total
        return lambda states: list(map(form.value, tables.total(states).tolist()))
    parts = [_column(part, known) for part in term.parts()]
    return lambda states: map_rows(operation, [part(states) for part in parts], True)[0]
