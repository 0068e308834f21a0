"""`derived`: functions of the observables' means and variances."""

import ast
import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from tallywalk.compiler.expressions import arithmetic, logic
from tallywalk.compiler.expressions.compiler import Scope
from tallywalk.compiler.expressions.numbers import is_number
from tallywalk.compiler.expressions.source import Expression, suggest
from tallywalk.compiler.expressions.tables import map_rows
from tallywalk.compiler.expressions.terms import Shape, Term, Variables
from tallywalk.compiler.expressions.work import working
from tallywalk.compiler.grounding.members import Member, members
from tallywalk.compiler.grounding.ranges import as_float
from tallywalk.compiler.spec import Spec
from tallywalk.errors import SpecError
from tallywalk.model.factors import Array

MOMENTS = ("mean", "variance")
MOMENT = Shape.blank((0.0, 1.0))  # it is never tabulated, so its domain means nothing


@dataclass(frozen=True, eq=False)
class Formula:
    """A term in which variable 2 k is the mean of observable k, and the next is its variance."""

    term: Term

    @property
    def reads(self) -> list[int]:
        return sorted(set(self.term.variables))

    @property
    def variances(self) -> list["Formula"]:
        """Each that it reads, alone."""
        return [Formula(Term(MOMENT, (moment,))) for moment in self.reads if moment % 2]

    @cached_property
    def divisors(self) -> list["Formula"]:
        """What it divides by, outside any condition. It has no bound where one of them may be 0."""
        if self.term.operation in (None, logic.choose):
            return []
        with working():
            parts = [Formula(part) for part in self.term.parts()]
        own = parts[1:] if self.term.operation is arithmetic.divide else []
        return [divisor for part in parts for divisor in part.divisors] + [part for part in own if part.reads]

    def __call__(self, moments: Array) -> Array:
        """For each row of `moments[row, variable]`. NaN where it has no value."""
        with working():
            values = _values(self.term, moments)
        return np.array([as_float(value) if is_number(value) else math.nan for value in values])


def _values(term: Term, moments: Array) -> list[Any]:
    if term.operation is None:
        return moments[:, term.variables[0]].tolist() if term.variables else [term.shape.value] * len(moments)
    return map_rows(term.operation, [_values(part, moments) for part in term.parts()], True)[0]


def ground_derived(spec: Spec, observed: Mapping[str, Member]) -> dict[str, Formula]:
    symbols: dict[str, Any] = {}
    for number, member in enumerate(observed.values() if spec.outline.derived else ()):
        for offset, moment in enumerate(MOMENTS):
            name, term = f"{moment}({member.family})", Term(MOMENT, (2 * number + offset,))
            if member.position is None:
                symbols[name] = term
            else:
                symbols.setdefault(name, Variables(member.family)).members[member.position] = term
    families = dict.fromkeys(member.family for member in observed.values())
    found = members(spec.outline.derived, Scope(spec.params, symbols), "derived value", partial(_named, families))
    if found and not observed:
        raise SpecError("a derived value needs observables, and this spec has none", next(iter(found.values())).place)
    return {name: Formula(member.term) for name, member in found.items()}


def _named(families: Mapping[str, None], expression: Expression) -> Expression:
    """With each `mean(NAME)` and `variance(NAME)` read as one name."""

    class Moments(ast.NodeTransformer):
        def visit_Call(self, call: ast.Call) -> ast.AST:
            if not (isinstance(call.func, ast.Name) and call.func.id in MOMENTS):
                return self.generic_visit(call)
            match call.args, call.keywords:
                case [(ast.Name() as name) | ast.Subscript(ast.Name() as name)], []:
                    if name.id not in families:
                        hint = suggest(name.id, families, "The observables are") or "Declare it under `observables`."
                        raise expression.error(f"unknown observable '{name.id}'", name, hint)
                    name.id = f"{call.func.id}({name.id})"
                    return call.args[0]
            hint = "For the mean of a square, declare that square under `observables`."
            raise expression.error(f"{call.func.id} takes the name of one observable", call, hint)

    rewritten = replace(expression)
    vars(rewritten)["tree"] = Moments().visit(deepcopy(expression.tree))
    return rewritten
