"""Declare the variables, and bind the names that the other expressions see."""

import ast
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tallywalk import limits
from tallywalk.compiler.expressions.compiler import Scope
from tallywalk.compiler.expressions.containers import PARALLEL_EDGES, hashable, items_of
from tallywalk.compiler.expressions.evaluation import Statement, evaluate
from tallywalk.compiler.expressions.loops import Frame
from tallywalk.compiler.expressions.numbers import Extreme
from tallywalk.compiler.expressions.source import FAILURES, Expression, show
from tallywalk.compiler.expressions.tables import UndefinedError
from tallywalk.compiler.expressions.terms import Shape, Term, Variables, label
from tallywalk.compiler.expressions.work import ITEM, LimitError, spend, weigh
from tallywalk.compiler.spec import Spec
from tallywalk.errors import SpecError
from tallywalk.model import Family
from tallywalk.model.factors import Array

VARIABLE_STEPS = 40


@dataclass(eq=False)
class Space:
    """The declared variables. Equal domains share one blank."""

    params: Mapping[str, Any]
    symbols: dict[str, Any] = field(default_factory=dict)
    members: dict[str, dict[Hashable, Term]] = field(default_factory=dict)
    blanks: list[Shape] = field(default_factory=list)  # for each variable; its `value` is the domain
    is_empty: bool = False  # whether a domain is empty; it is then given the one value 0
    _known: dict[Hashable, Shape] = field(default_factory=dict)

    @property
    def scope(self) -> Scope:
        return Scope(self.params, self.symbols)

    @cached_property
    def sizes(self) -> Array:
        """Like `families`, it is first read once all are declared."""
        return np.array([len(blank.value) for blank in self.blanks], np.int64)

    @cached_property
    def families(self) -> tuple[Family, ...]:
        return tuple(
            Family(
                name,
                np.array([term.variables[0] for term in members.values()], np.int64),
                [tuple(index) if isinstance(index, tuple) else index for index in members],
                [term.shape.value for term in members.values()],
            )
            for name, members in self.members.items()
        )

    def label(self, variable: int) -> str:
        return next(
            label(name, index)
            for name, members in self.members.items()
            for index, term in members.items()
            if term.variables[0] == variable
        )

    def explained(self, error: SpecError) -> SpecError:
        """The error, saying in the user's names at which state it arises."""
        if not isinstance(error, UndefinedError) or not error.state:
            return error
        state = ", ".join(f"{self.label(v)} = {show(value)}" for v, value in list(error.state.items())[:6])
        hint = "It must have a value at every state, valid or not. Guard it: `A if CONDITION else B`."
        return SpecError(f"{error.cause}, when {state}", error.place, error.hint or hint)

    def blank(self, values: Any) -> Shape:
        if isinstance(values, str):
            raise SpecError(f"a domain is a list of values, not the text {show(values)}")
        values = items_of(values)
        if len(values) > limits.DOMAIN_SIZE:
            raise LimitError(f"this domain has {len(values):,} values, and the limit is {limits.DOMAIN_SIZE:,}")
        if isinstance(values, range) and values in self._known:
            return self._known[values]
        spend(ITEM * len(values))
        domain = tuple(dict.fromkeys(map(hashable, weigh(values))))
        for value in domain:
            if not isinstance(value, int | float | str | tuple | Extreme) or value != value:
                raise SpecError(f"a domain holds numbers, text or tuples, not {show(value)}")
        self.is_empty |= not domain
        blank = self._known.setdefault((domain, tuple(map(type, domain))), Shape.blank(domain or (0,)))
        if isinstance(values, range):
            self._known[values] = blank
        return blank


def declare(spec: Spec) -> Space:
    space = Space(spec.params)
    for _, expression in spec.outline.variables:
        _declare(space, expression)
    for name, expression in spec.outline.let:
        if name in space.symbols or name in space.params:
            raise expression.error(f"'{name}' is already a param or a variable", hint="Choose another name.")
        space.symbols[name] = evaluate(expression, space.scope)
    return space


def _declare(space: Space, expression: Expression) -> None:
    statement = Statement(expression, Scope(space.params))
    match statement.body:
        case ast.Compare(ast.Name(name) | ast.Subscript(ast.Name(name)) as target, [ast.In()], [domain_node]):
            index_node = target.slice if isinstance(target, ast.Subscript) else ast.Constant(None)
        case _:
            hint = "Write `x[i] in DOMAIN for i in ...`, `x[i, j] in ...`, or `k in DOMAIN` for a single variable."
            raise expression.error("this does not declare a variable", hint=hint)
    is_indexed = isinstance(target, ast.Subscript)
    if name in space.params:
        raise expression.error(f"'{name}' is already a param", target, "Choose another name.")
    if name in space.symbols and isinstance(space.symbols[name], Variables) != is_indexed:
        raise expression.error(f"'{name}' is declared both with and without an index", target)
    index_code, domain_code = statement.compiler.code(index_node), statement.compiler.code(domain_node)
    members, blanks, latest = space.members.setdefault(name, {}), space.blanks, [object(), None]

    def visit(frame: Frame, _: Term | None) -> None:
        index, values = index_code.run(frame), domain_code.run(frame)
        if values is not latest[0]:
            try:
                latest[:] = values, space.blank(values)
            except FAILURES as error:
                raise expression.error(error, domain_node) from None
        if isinstance(index, list):
            index = hashable(index)
        if index in members:
            is_pair = isinstance(index, tuple) and len(index) == 2
            raise SpecError(f"{label(name, index)} is declared twice", hint=PARALLEL_EDGES if is_pair else "")
        if len(blanks) >= limits.VARIABLES:
            raise LimitError(f"there are more variables than the limit of {limits.VARIABLES:,}")
        members[index] = Term(latest[1], (len(blanks),))  # type: ignore[arg-type]
        blanks.append(latest[1])  # type: ignore[arg-type]

    statement.each(visit, VARIABLE_STEPS + index_code.steps + domain_code.steps)
    if is_indexed or members:
        space.symbols[name] = Variables(name, members) if is_indexed else members[None]
