"""Evaluate a term at every joint value of its variables."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tallywalk import limits
from tallywalk.compiler.expressions.logic import LAZY, Undefined, lookup
from tallywalk.compiler.expressions.source import FAILURES, as_spec_error
from tallywalk.compiler.expressions.terms import Operation, Shape, Term, pattern_of
from tallywalk.compiler.expressions.work import LimitError, current_work, foresee, spend
from tallywalk.errors import SpecError
from tallywalk.model.factors import Array

Scoped = tuple[tuple[int, ...], Array]  # variables, and an array with an axis for each
ROWS_AT_ONCE = 8192
ENTRY_STEPS = 3


class UndefinedError(SpecError):
    """A term has no proper value at `state`, which maps its variables to their values."""

    state: dict[int, Any]


@dataclass(frozen=True, eq=False, slots=True)
class Table:
    """A term's values in C order, an axis to a domain. Terms that differ only in their variables share one."""

    mentions: tuple[int, ...]  # for each axis, the position of its variable among the term's
    domains: tuple[Sequence[Any], ...]
    values: list[Any]

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.domains))

    @property
    def is_defined(self) -> bool:
        return Undefined not in map(type, self.values)

    def scope(self, term: Term) -> tuple[int, ...]:
        return tuple([term.variables[mention] for mention in self.mentions])

    def converted(self, convert: Callable[[Any], Any], term: Term) -> list[Any]:
        """`convert` of each value. An undefined value, or one that `convert` refuses, is an error."""
        results, failed = map_rows(convert, [self.values], not self.is_defined)
        if failed:
            row = next(row for row, result in enumerate(results) if type(result) is Undefined)
            error = UndefinedError(*results[row].error.args)
            positions = map(int, np.unravel_index(row, self.sizes))
            error.state = {v: domain[p] for v, domain, p in zip(self.scope(term), self.domains, positions)}
            raise error
        return results


def axes_of(term: Term) -> dict[int, Sequence[Any]]:
    """The domain of each variable of the term that has more than one value."""
    return {v: blank.value for v, blank in zip(term.variables, term.shape.blanks) if len(blank.value) > 1}


def size_of(term: Term) -> float:
    """The number of entries in its table."""
    sizes = list(map(len, axes_of(term).values()))
    return math.prod(sizes) if len(sizes) <= 64 else math.inf


def too_large(term: Term) -> SpecError:
    return SpecError(
        f"this ties {len(axes_of(term))} variables together in a way that needs a table of more than "
        f"{limits.TABLE_SIZE:,} entries",
        hint="Over many variables, write all(...), any(...), all_different(...), prod(...), a comparison of sums,\n"
        "or a function of a few sums of whole numbers. Bound a ratio as a <= c * b, and a product as a sum of logs.\n"
        "Or give a part of it a variable, and tie the two with a constraint, as in `total == sum(x)`,\n"
        "`top == max(x)`, or `used[c] == any(v == c for v in x) for c in colours`.",
    )


def tabulate(term: Term) -> Table:
    tables, key = current_work().tables, (term.shape, pattern_of(term.variables))
    if (table := tables.get(key)) is None:
        table = tables[key] = _tabulate(term)
    return table


def as_array(term: Term, convert: Callable[[Any], Any]) -> Scoped:
    """The term's variables, and `convert` of its value at each of their joint values."""
    table = tabulate(term)
    return table.scope(term), np.array(table.converted(convert, term)).reshape(table.sizes)


def _tabulate(term: Term) -> Table:
    axes, size = axes_of(term), size_of(term)
    if size > limits.TABLE_SIZE:
        raise too_large(term)
    size = int(size)
    foresee(size * ENTRY_STEPS * len(term.variables))
    values: list[Any] = []
    for start in range(0, size, ROWS_AT_ONCE):
        rows, stride, columns = range(start, min(start + ROWS_AT_ONCE, size)), size, {}
        for variable, domain in axes.items():
            stride //= (count := len(domain))
            columns[variable] = [row // stride % count for row in rows]
        first = [0] * len(rows)
        values += _evaluate(term.shape, (columns.get(variable, first) for variable in term.variables), len(rows))[0]
    return Table(tuple(map(term.variables.index, axes)), tuple(axes.values()), values)


def _evaluate(shape: Shape, columns: Iterator[list[int]], count: int) -> tuple[list[Any], bool]:
    """The value at each of `count` rows. `columns` gives, for each blank in turn, its position at each row."""
    if shape.operation is None:
        return (list(map(shape.value.__getitem__, next(columns))) if shape.blanks else [shape.value] * count), False
    spend(count * (ENTRY_STEPS + len(shape.parts)))
    if len(shape.blanks) == 1 and 4 * len(shape.blanks[0].value) <= count:  # its own table is less work
        own = tabulate(Term(shape, (0,)))
        return list(map(own.values.__getitem__, next(columns))), not own.is_defined
    parts = [_evaluate(part, columns, count) for part in shape.parts]
    return map_rows(shape.operation, [column for column, _ in parts], any(failed for _, failed in parts))


def map_rows(operation: Operation, columns: list[list[Any]], has_undefined: bool) -> tuple[list[Any], bool]:
    """The operation on each row, and whether any result is `Undefined`."""
    if not has_undefined:
        try:
            results = list(map(operation, *columns))
            return results, operation is lookup and Undefined in map(type, results)
        except LimitError:
            raise
        except FAILURES:
            pass
    results = list(map(partial(_attempt, operation), *columns))
    return results, Undefined in map(type, results)


def _attempt(operation: Operation, *operands: Any) -> Any:
    if operation not in LAZY:
        for operand in operands:
            if type(operand) is Undefined:
                return operand
    try:
        return operation(*operands)
    except LimitError:
        raise
    except FAILURES as error:
        spend(100)
        return Undefined(as_spec_error(error).at(None))
