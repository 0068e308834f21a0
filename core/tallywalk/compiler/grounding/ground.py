"""The passes of grounding, in order."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tallywalk.budget import Outcome
from tallywalk.compiler.expressions import arithmetic, logic
from tallywalk.compiler.expressions.source import Expression, suggest
from tallywalk.compiler.expressions.terms import Term, apply
from tallywalk.compiler.expressions.work import working
from tallywalk.compiler.grounding import orders, states
from tallywalk.compiler.grounding.assembly import Assembly, Lower, Source
from tallywalk.compiler.grounding.derived import Formula, ground_derived
from tallywalk.compiler.grounding.lowering import Pieces, add_constraint, add_log_weight, add_weight
from tallywalk.compiler.grounding.members import members
from tallywalk.compiler.grounding.moves import ground_proposal
from tallywalk.compiler.grounding.observables import Observable
from tallywalk.compiler.grounding.projection import projected
from tallywalk.compiler.grounding.variables import Space, declare
from tallywalk.compiler.spec import Spec
from tallywalk.errors import Place, SpecError
from tallywalk.model import Model, Proposal
from tallywalk.model.conditions import truth_of
from tallywalk.model.factors import Array
from tallywalk.model.flat import scopes


class Event(NamedTuple):
    """Its factors, alone. A `not` that made a Sum over pairs or more keeps its `opposite`, which is easier."""

    within: Model
    opposite: Model | None


@dataclass(frozen=True, eq=False)
class Grounded:
    model: Model
    proposal: Proposal
    initial: Array | None  # a position in its domain for each variable
    observables: Mapping[str, Observable]
    derived: Mapping[str, Formula]
    events: Mapping[str, Event]
    variable_order: Array | None
    factor_order: Array | None
    factor_sources: Array  # for each factor, its position in `sources`
    sources: tuple[Source, ...]


def ground(spec: Spec, check: Callable[[], None] = lambda: None) -> Grounded:
    """`check` is called every few hundredths of a second, and may raise to stop."""
    outline = spec.outline
    order = (reduction := outline.sections.get("reduction")) and reduction.get("order")
    kind = reduction.value["kind"] if reduction and order else None
    with working(check):
        assembly = _assemble(spec, keep_bindings=kind == "add_constraints")
        space, (model, made_by) = assembly.space, assembly.finish()
        sources, factor_sources = tuple(assembly.sources), assembly.sources_of(made_by)
        model = projected(model, outline, space, sources, factor_sources)
        initial = variable_order = factor_order = None
        if expressions := [entry.expression for entry in outline.initial]:
            initial = states.state_from_expressions(expressions, space)
            states.check_valid(initial, model, sources, factor_sources, expressions[0].place)
        if order and kind in ("add_variables", "pin"):
            variable_order = orders.variable_order(order.expression(), space)
        elif order and kind == "add_constraints" and not space.is_empty:
            factor_order = orders.factor_order(order.expression(), assembly, made_by)
        observed = members(outline.observables, space.scope, "observable")
        observables = {name: Observable(member.term, member.place) for name, member in observed.items()}
        questions = observables, ground_derived(spec, observed), _events(spec, space, model)
        proposal = ground_proposal(spec, space)
    return Grounded(model, proposal, initial, *questions, variable_order, factor_order, factor_sources, sources)


def _events(spec: Spec, space: Space, model: Model) -> dict[str, Event]:
    def factors(term: Term, source: Source) -> Model:
        (assembly := Assembly(space)).add_term(source, term, add_constraint)
        return assembly.finish()[0]

    events = {}
    for name, (term, place, *_) in members(spec.outline.probabilities, space.scope, "event").items():
        within, opposite = factors(term, source := Source(name, "constraint", place)), None
        if not all(call.factor.is_constraint for call in within.compiled):  # a weight is only true or false here
            within = replace(within, compiled=tuple(map(truth_of, within.compiled)))
        if model.is_hidden[scopes(within)[1]].any():
            raise SpecError("this event is on a variable that is not counted over", place)
        if term.operation is logic.not_ and any((factor.terms.arities > 1).any() for factor in within.sums):
            opposite = factors(term.parts()[0], source)
        events[name] = Event(within, opposite)
    return events


def ground_model(spec: Spec, check: Callable[[], None] = lambda: None) -> Model:
    with working(check):
        return _assemble(spec).finish()[0]


def ground_objective(spec: Spec, observable_name: str, sign: float) -> Model:
    """The spec's valid states, each with log weight `sign` times the observable."""

    def add_objective(pieces: Pieces, term: Term) -> None:
        add_log_weight(pieces, apply(arithmetic.multiply, (sign, term)))

    with working():
        assembly = _assemble(spec, _add_support)
        member = observable_named(
            observable_name, members(spec.outline.observables, assembly.space.scope, "observable")
        )
        assembly.add_term(Source(observable_name, "weight", member.place), member.term, add_objective)
        return assembly.finish()[0]


def observable_named(name: str, observables: Mapping[str, Outcome]) -> Outcome:
    if name not in observables:
        hint = suggest(name, observables, "The observables are") or "Declare it under `observables`."
        raise SpecError(f"unknown observable {name!r}", hint=hint)
    return observables[name]


def parse_state(spec: Spec, text: str) -> Array:
    """A valid state, from the JSON that `sample` prints or from expressions as in `state.initial`."""
    place = Place("the start")
    with working():
        assembly = _assemble(spec)
        model, made_by = assembly.finish()
        if text.lstrip().startswith("{"):
            state = states.state_from_json(text, assembly.space, place)
        else:
            state = states.state_from_expressions([Expression.outside_file(text, place.file)], assembly.space)
    states.check_valid(state, model, assembly.sources, assembly.sources_of(made_by), place)
    return state


def _assemble(spec: Spec, lower_weight: Lower = add_weight, keep_bindings: bool = False) -> Assembly:
    assembly = Assembly(declare(spec))
    for name, expression in spec.outline.constraints:
        assembly.add(Source(name, "constraint", expression.place), expression, add_constraint, keep_bindings)
    for name, expression in spec.outline.weights:
        assembly.add(Source(name, "weight", expression.place), expression, lower_weight)
    return assembly


def _add_support(pieces: Pieces, term: Term) -> None:
    """Add the constraint that a weight is not zero."""
    weight = Pieces()
    add_weight(weight, term)
    if weight.compiled:
        hint = "If it is only true or false, list it under `constraints`."
        raise SpecError(f"cannot set aside the weight {weight.compiled[0].name}(...) to optimize", hint=hint)
    for scope, table in weight.tables.items():
        pieces.add_table(scope, _support(table))
    for factor in weight.sums:
        support = None if factor.log_weights is None else _support(factor.log_weights)
        pieces.add_sum(replace(factor, log_weights=support if support is not None and support.any() else None))
    pieces.log_constant += 0.0 if weight.log_constant > -math.inf else -math.inf


def _support(log_weights: Array) -> Array:
    return np.where(log_weights > -np.inf, 0.0, -np.inf)
