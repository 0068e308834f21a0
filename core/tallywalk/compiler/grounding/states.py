"""States that the user writes: `state.initial`, and the two forms of `--start`."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tallywalk.compiler.expressions import containers, logic
from tallywalk.compiler.expressions.containers import hashable
from tallywalk.compiler.expressions.evaluation import evaluate
from tallywalk.compiler.expressions.source import FAILURES, Expression, as_spec_error, failing_at, show, suggest
from tallywalk.compiler.expressions.terms import Term, Variables
from tallywalk.compiler.expressions.work import derive
from tallywalk.compiler.grounding.assembly import Source
from tallywalk.compiler.grounding.variables import Space
from tallywalk.errors import Place, SpecError
from tallywalk.model import Model
from tallywalk.model.factors import Array

UNSET = -1
FORM = "Write `x[v] == 0 for v in G.nodes`, and join several with `and` or list them."


def state_from_expressions(expressions: Sequence[Expression], space: Space) -> Array:
    state = np.full(len(space.blanks), UNSET)
    for expression in expressions:
        with failing_at(expression.place):
            _assign(state, _equalities(evaluate(expression, space.scope)), space)
    return _complete(state, space, expressions[0].place)


def state_from_json(text: str, space: Space, place: Place) -> Array:
    state = np.full(len(space.blanks), UNSET)
    try:
        for name, pairs in json.loads(text).items():
            if name not in space.members:
                raise SpecError(f"there is no variable {show(name)}", hint=suggest(name, space.members, "There are"))
            member = Variables(name, space.members[name]).member
            _assign(state, ((member(hashable(index)), value) for index, value in pairs), space)
    except FAILURES as error:
        cause = as_spec_error(error)
        raise SpecError(cause.cause, place, cause.hint or 'Write {"x": [[index, value], ...]}.') from None
    return _complete(state, space, place)


def _equalities(value: Any) -> Iterable[tuple[Term, Any]]:
    if type(value) is Term and value.operation is containers.equal:
        variable, other = sorted(value.parts(), key=lambda part: part.is_constant)
        if variable.is_variable and other.is_constant:
            return [(variable, other.shape.value)]
    if type(value) is Term and value.operation in (logic.and_, logic.all_of):
        value = value.parts()
    if not isinstance(value, list | tuple):
        raise SpecError("a state sets each variable equal to a value", hint=FORM)
    return [pair for part in value for pair in _equalities(part)]


def _assign(state: Array, pairs: Iterable[tuple[Term, Any]], space: Space) -> None:
    for term, value in pairs:
        variable, position = term.variables[0], derive(containers.positions, term.shape.value).get(hashable(value))
        if position is None:
            raise SpecError(f"{show(value)} is not in the domain of {space.label(variable)}")
        if state[variable] not in (UNSET, position):
            raise SpecError(f"{space.label(variable)} is given two values")
        state[variable] = position


def _complete(state: Array, space: Space, place: Place | None) -> Array:
    if len(missing := np.flatnonzero(state == UNSET)):
        others = f" and {len(missing) - 1} more" * (len(missing) > 1)
        raise SpecError(f"this state gives no value to {space.label(int(missing[0]))}{others}", place, FORM)
    return state


def check_valid(state: Array, model: Model, sources: Sequence[Source], factor_sources: Array, place: Any) -> None:
    """Refuse a state of weight zero, and name a constraint that it breaks."""
    if model.log_weights(state[None])[0] > -np.inf:
        return
    log_weights = [
        *(table[tuple(state[list(scope)])] for scope, table in model.tables),
        *(factor.log_weight(factor.terms.total(state[None]))[0] for factor in model.sums),
        *(compiled.log_weight(state) for compiled in model.compiled),
    ]
    if -np.inf not in log_weights:
        raise SpecError("this state is not valid: no state is, as a constraint can never hold", place)
    source = sources[factor_sources[log_weights.index(-np.inf)]]
    fault = "breaks" if source.kind == "constraint" else "has weight 0 by"
    raise SpecError(f"this state is not valid: it {fault} '{source.name}' ({source.place})", place)
