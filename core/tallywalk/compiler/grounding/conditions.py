"""Constraints whose `not` or `or` has no form as tables and Sums. Each becomes one Compiled factor."""

from contextlib import suppress

from tallywalk.compiler.expressions import containers, logic
from tallywalk.compiler.expressions.logic import all_of, and_, any_of, choose, not_, or_
from tallywalk.compiler.expressions.terms import Term, apply
from tallywalk.compiler.expressions.work import LimitError
from tallywalk.compiler.grounding import forms
from tallywalk.compiler.grounding.linear import PrecisionError
from tallywalk.compiler.grounding.lowering import Pieces, add_constraint
from tallywalk.compiler.grounding.plugin_factors import bind_factor
from tallywalk.errors import SpecError
from tallywalk.model import Model, Tables
from tallywalk.model.conditions import as_call, either, opposite, truth_of
from tallywalk.model.factors import Array

SPLIT = (not_, choose, and_, all_of, or_, any_of, containers.equal, containers.unequal)


def with_calls(term: Term, sizes: Array) -> Term:
    """The same constraint, with a call in place of each conjunct that could not be lowered."""
    if term.operation in (and_, all_of):
        return apply(all_of, [with_calls(part, sizes) for part in term.parts()])
    with suppress(SpecError):
        add_constraint(Pieces(), term)
        return term
    model = _model_of(term, True, sizes)
    calls = model.compiled if model.factor_count == len(model.compiled) and not model.log_constant else [as_call(model)]
    return apply(all_of, [apply(logic.plugin_factor, [call]) for call in calls])


def _model_of(term: Term, holds: bool, sizes: Array) -> Model:
    """One that has positive weight where the term is true, or else where it is false."""
    operation, empty = term.operation, Model(sizes, Tables.of([]))
    if operation is logic.plugin_factor:
        call = bind_factor(term.shape.parts[0].value)
        return Model(sizes, empty.tables, compiled=(truth_of(call) if holds else opposite(call),))
    try:
        add_constraint(pieces := Pieces(), term if holds else forms.negation(term))
        if not pieces.compiled:
            return Model(sizes, Tables.of(pieces.tables.items()), tuple(pieces.sums), (), pieces.log_constant)
    except SpecError as error:
        if isinstance(error, LimitError | PrecisionError) or operation not in SPLIT:
            raise
    parts = term.parts()
    if operation is not_:
        return _model_of(parts[0], not holds, sizes)
    if operation is choose:
        branches = apply(all_of, parts[:2]), apply(all_of, (apply(not_, parts[:1]), parts[2]))
        return _model_of(apply(any_of, branches), holds, sizes)
    if operation in (containers.equal, containers.unequal):
        sides = apply(any_of, [apply(compare, parts) for compare in (containers.less, containers.greater)])
        return _model_of(sides, holds == (operation is containers.unequal), sizes)
    if len(parts) == 1 or holds == (operation in (and_, all_of)):
        return empty.times(*(_model_of(part, holds, sizes) for part in parts))
    assert operation
    first, second = (apply(operation, half) for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :]))
    ways = _model_of(first, holds, sizes), _model_of(first, not holds, sizes), _model_of(second, holds, sizes)
    return Model(sizes, empty.tables, compiled=(either(*ways),))
