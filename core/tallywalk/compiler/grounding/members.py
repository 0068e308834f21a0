"""Named entries that may be families: `corr[r]: s[0] * s[r] for r in range(8)` names corr[0], corr[1] and so on."""

import ast
import re
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from tallywalk import limits
from tallywalk.compiler.expressions import logic
from tallywalk.compiler.expressions.compiler import Scope
from tallywalk.compiler.expressions.containers import hashable
from tallywalk.compiler.expressions.evaluation import Statement
from tallywalk.compiler.expressions.loops import Frame
from tallywalk.compiler.expressions.source import Expression
from tallywalk.compiler.expressions.symbolic import lift
from tallywalk.compiler.expressions.terms import Term, constant, label
from tallywalk.compiler.expressions.work import LimitError
from tallywalk.compiler.spec.outline import Entry
from tallywalk.errors import Place, SpecError

FAMILY = re.compile(r"(\w+)\[(.+)\]")
FOLDS = {"observable": "sum(... for ...)", "event": "any(... for ...) or all(... for ...)"}


class Member(NamedTuple):
    term: Term
    place: Place | None
    family: str
    position: Hashable  # its index, or None


def members(
    entries: Iterable[Entry], scope: Scope, what: str, rewrite: Callable[[Expression], Expression] = lambda own: own
) -> dict[str, Member]:
    """By the name that each is reported under."""
    found: dict[str, Member] = {}
    for name, expression in entries:
        _add_entry(found, name, rewrite(expression), scope, what)
    return found


def _add_entry(found: dict[str, Member], name: str, expression: Expression, scope: Scope, what: str) -> None:
    statement, place = Statement(expression, scope), expression.place
    has_loop, written = isinstance(expression.tree, ast.GeneratorExp), FAMILY.fullmatch(name)
    hint = f"For one at each binding, name it {name}[i]. To combine them, write {FOLDS.get(what, FOLDS['observable'])}."
    several = expression.error(f"each {what} is one {'condition' if what == 'event' else 'number'}", hint=hint)
    if has_loop and not written:
        raise several
    family, index = (written[1], written[2]) if has_loop and written else (name, "None")
    indexing = Expression(index, lambda _: place)
    index_code = statement.compiler.beside(indexing, Scope(scope.params)).code(indexing.tree)
    code = statement.compiler.code(statement.body)

    def visit(frame: Frame, present: Term | None) -> None:
        if present is not None:
            raise SpecError(f"which {what}s there are cannot depend on variables")
        position, value = hashable(index_code.run(frame)), lift(code.run(frame))
        term = value if type(value) is Term else constant(value)
        if term.operation in (logic.make_list, logic.make_tuple) or isinstance(value, list | tuple):
            raise several
        if (own := label(family, position)) in found:
            raise SpecError(f"{own} is named twice")
        if len(found) >= limits.QUESTIONS:
            raise LimitError(f"there are more {what}s than the limit of {limits.QUESTIONS:,}")
        found[own] = Member(term, place, family, position)

    statement.each(visit, 100 + code.steps + index_code.steps)
