"""`state.count_over`: the variables that it leaves out are hidden."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tallywalk.compiler.expressions.evaluation import evaluate
from tallywalk.compiler.expressions.source import failing_at, show
from tallywalk.compiler.expressions.symbolic import items_of
from tallywalk.compiler.expressions.terms import Term, Variables
from tallywalk.compiler.grounding.assembly import Source
from tallywalk.compiler.grounding.variables import Space
from tallywalk.compiler.spec.outline import Outline
from tallywalk.errors import SpecError
from tallywalk.model import Model
from tallywalk.model.factors import Array, is_weighted
from tallywalk.model.flat import owners, scopes


def projected(model: Model, outline: Outline, space: Space, sources: Sequence[Source], factor_sources: Array) -> Model:
    if outline.count_over is None or space.is_empty:
        return model
    is_hidden = np.ones(model.variable_count, bool)
    for _, expression in outline.count_over:
        with failing_at(expression.place):
            if (listed := evaluate(expression, space.scope)) is None:
                return model
            is_hidden[list(_variables(listed))] = False
    if outline.added_variables:
        hint = "List all that count, old and new, under `state.count_over`."
        raise SpecError("the problem counts over some variables only; do these count?", outline.added_variables, hint)
    starts, variables = scopes(model)
    factors = owners(np.diff(starts))
    for arc in np.flatnonzero(is_hidden[variables] & _are_weights(model)[factors])[:1]:
        cause = f"this weight is on {model.variable_names()[variables[arc]]}, which is not counted over"
        hint = "States that differ only there count once, so they must weigh the same."
        raise SpecError(cause, sources[factor_sources[factors[arc]]].place, hint)
    return replace(model, hidden=np.flatnonzero(is_hidden))


def _variables(value: Any) -> Iterator[int]:
    if type(value) is Term and value.is_variable:
        yield value.variables[0]
    elif isinstance(value, Variables | list | tuple):
        for item in items_of(value):
            yield from _variables(item)
    else:
        raise SpecError(f"count_over lists {show(value)}, which is not a variable or a family of them")


def _are_weights(model: Model) -> Array:
    """For each factor, whether it can be other than 0 and 1."""
    of_arrays = np.array(list(map(is_weighted, model.tables.arrays)), bool)
    sums = [is_weighted(factor.log_weights) for factor in model.sums]
    calls = [not call.factor.is_constraint for call in model.compiled]
    return np.concatenate([of_arrays[model.tables.ids], np.array(sums + calls, bool)])
