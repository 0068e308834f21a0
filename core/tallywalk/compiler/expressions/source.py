"""An expression's text, its syntax tree, and the way back from a node to its place in the file."""

import ast
import difflib
import reprlib
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from tallywalk import limits
from tallywalk.compiler.expressions.slips import syntax_hint
from tallywalk.errors import Place, SpecError

# What Python raises when an operation does not suit its operands.
FAILURES = (SpecError, ArithmeticError, LookupError, TypeError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True, eq=False)
class Expression:
    """`locate` maps an offset in `text` to its place."""

    text: str
    locate: Callable[[int], Place | None]

    @staticmethod
    def outside_file(text: str, origin: str) -> "Expression":
        return Expression(text, partial(_place_in, origin, text))

    @property
    def place(self) -> Place | None:
        return self.locate(0)

    @cached_property
    def tree(self) -> ast.expr:
        """Parsed inside brackets, which makes a trailing `for` a generator and lets the text span lines."""
        if len(self.text) > limits.EXPRESSION_LENGTH:
            cause = f"this expression is longer than the limit of {limits.EXPRESSION_LENGTH:,} characters"
            raise SpecError(cause, self.place, "Read long data from a file, with {file: PATH}.")
        if not self.text.strip():
            raise SpecError("this expression is empty", self.place)
        too_deep = SpecError(
            f"this expression is nested deeper than the limit of {limits.EXPRESSION_DEPTH}",
            self.place,
            "Write a long sum as sum(...).",
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(f"({self.text}\n)", mode="eval").body
        except SyntaxError as error:
            raise (too_deep if "too many nested" in error.msg else self._syntax_error(error)) from None
        except (RecursionError, MemoryError):
            raise too_deep from None
        except ValueError as error:
            raise SpecError(f"cannot read this expression: {error}", self.place) from None
        level: list[ast.AST] = [tree]
        for _ in range(limits.EXPRESSION_DEPTH):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
            if not level:
                return tree
        raise too_deep

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names that it reads, left to right. A called name is a function, and is left out."""
        nodes = list(ast.walk(self.tree))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
        return tuple(dict.fromkeys(node.id for node in sorted(names, key=lambda n: (n.lineno, n.col_offset))))

    def error(self, problem: BaseException | str, node: ast.expr | None = None, hint: str = "") -> SpecError:
        """A SpecError at `node`, unless the problem is one that already has a place."""
        error = SpecError(problem, hint=hint) if isinstance(problem, str) else as_spec_error(problem)
        if error.place or node is None:
            return error.at(self.place)
        return error.at(self._place_of(node.lineno, len(self.around(node)[0])))

    def around(self, node: ast.expr) -> tuple[str, str]:
        """The node's line as it was parsed, cut where the node starts."""
        line = "".join(f"({self.text}\n)".split("\n")[node.lineno - 1 :][:1]).encode()
        return line[: node.col_offset].decode(errors="ignore"), line[node.col_offset :].decode(errors="ignore")

    def _place_of(self, line: int, column: int) -> Place | None:
        offset = sum(len(before) + 1 for before in f"({self.text}".split("\n")[: line - 1]) + column - 1
        return self.locate(min(max(offset, 0), len(self.text) - 1))

    def _syntax_error(self, error: SyntaxError) -> SpecError:
        cause, hint = error.msg.partition(" on line")[0], syntax_hint(self.text)
        if "parenthesis ')'" in cause or "never closed" in cause or "unmatched" in cause:
            cause, hint = "its brackets do not match", "Inside YAML's [...] or {...}, put an expression in quotes."
        place = self._place_of(error.lineno or 1, (error.offset or 1) - 1)
        return SpecError(f"cannot read this expression: {cause}", place, hint)


def _place_in(origin: str, text: str, offset: int) -> Place:
    return Place(origin, 1, offset + 1, text)


def as_spec_error(error: BaseException) -> SpecError:
    if isinstance(error, SpecError):
        return error
    if isinstance(error, ZeroDivisionError):
        return SpecError("division by zero")
    if isinstance(error, RecursionError):
        return SpecError("this is nested too deeply")
    if isinstance(error, MemoryError):
        return SpecError("this needs more memory than there is")
    if isinstance(error, OverflowError):
        return SpecError("this number is too large")
    return SpecError(str(error)[:300])


@contextmanager
def failing_at(place: Place | None) -> Iterator[None]:
    """Any failure within becomes a SpecError, at `place` unless it has its own. Too slow for an inner loop."""
    try:
        yield
    except FAILURES as error:
        raise as_spec_error(error).at(place) from None


class _Brief(reprlib.Repr):
    def repr_int(self, value: int, level: int) -> str:
        return repr(value) if value.bit_length() < 200 else f"a number of {value.bit_length()} bits"

    def repr_instance(self, value: Any, level: int) -> str:
        if isinstance(value, tuple):
            return self.repr_tuple(value, level)
        if isinstance(value, list):
            return self.repr_list(value, level)
        return "a graph" if hasattr(value, "adj") else super().repr_instance(value, level)


_brief = _Brief()
_brief.maxlevel, _brief.maxother, _brief.maxstring = 3, 60, 60
show = _brief.repr


def suggest(word: str, known: Iterable[str], what: str) -> str:
    """A hint that offers the nearest known word, or else lists them."""
    words = list(known)
    if close := difflib.get_close_matches(word[:100], words, 1, 0.7):
        return f"Did you mean '{close[0]}'?"
    return f"{what}: {', '.join(words[:40])}{', ...' * (len(words) > 40)}" if words else ""
