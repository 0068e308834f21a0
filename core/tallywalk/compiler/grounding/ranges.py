"""Bounds on the values of a term, from its form. They hold wherever it is defined, and need not be reached."""

import math
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import product
from typing import Any, NamedTuple

from tallywalk.compiler.expressions import arithmetic, logic, numbers
from tallywalk.compiler.expressions.arithmetic import absolute, add, divide, multiply, negate, power, subtract
from tallywalk.compiler.expressions.functions import FUNCTIONS
from tallywalk.compiler.expressions.tables import map_rows, tabulate
from tallywalk.compiler.expressions.terms import Operation, Shape, Term, pattern_of
from tallywalk.compiler.expressions.work import LimitError, spend
from tallywalk.compiler.grounding import forms

# On a box, each of these is least and greatest where every operand is at an end, or at 0.
KEEP_WHOLE = {add, subtract, multiply, negate, absolute, *(FUNCTIONS[name] for name in ("int", "floor", "ceil"))}
AT_CORNERS = {*KEEP_WHOLE, divide, arithmetic.floor_divide, power, arithmetic.exp, arithmetic.log, arithmetic.sqrt}
FIRST_OPTION = {logic.choose: 1, logic.select: 1, logic.and_: 0, logic.or_: 0}  # the value is one of the operands
WITHIN_ONE = {FUNCTIONS[name] for name in ("sin", "cos", "tanh")}
NO_LONGER = {FUNCTIONS[name] for name in ("set", "list", "tuple", "sorted")}


class Range(NamedTuple):
    least: float
    most: float
    is_whole: bool = False


UNBOUNDED = Range(-math.inf, math.inf)


def range_of(term: Term) -> Range:
    with suppress(LimitError):
        return _range(term, {})
    return UNBOUNDED


def _range(term: Term, known: dict[Hashable, Range]) -> Range:
    if (key := (term.shape, pattern_of(term.variables))) not in known:
        known[key] = _new_range(term, known)
    return known[key]


def _new_range(term: Term, known: dict[Hashable, Range]) -> Range:
    operation = term.operation
    if operation is logic.plugin_factor:
        return Range(0, 1) if term.shape.parts[0].value.factor.is_constraint else Range(0, math.inf)
    if operation is None or (forms.is_modest(term) and not _calls_a_factor(term.shape)):
        return _hull(tabulate(term).values)
    if operation in forms.CONDITIONS:
        return Range(0, 1, True)
    if operation in WITHIN_ONE:
        return Range(-1, 1)
    if operation is FUNCTIONS["len"]:
        return Range(0, _longest(term.shape.parts[0]), True)
    parts = term.parts()[FIRST_OPTION.get(operation, 0) :]
    ranges = [_range(part, known) for part in parts]
    leasts, mosts, wholes = zip(*ranges)
    if operation in FIRST_OPTION:
        return Range(min(leasts), max(mosts), all(wholes))
    if fold := {arithmetic.total: sum, logic.largest: max, logic.smallest: min}.get(operation):
        return Range(fold(leasts), fold(mosts), all(wholes))  # type: ignore[operator]
    if operation is arithmetic.product:
        return reduce(partial(_at_corners, multiply), ranges)
    if operation in AT_CORNERS and (found := _at_corners(operation, *ranges)) != UNBOUNDED:
        return found
    return _at_every_value(operation, parts, ranges)


def _at_corners(operation: Operation, *ranges: Range) -> Range:
    points = [[least, most, *[0] * (least < 0 < most)] for least, most, _ in ranges]
    alternates = operation is power and ranges[0].least < 0 and ranges[1].least < ranges[1].most
    has_pole = operation is arithmetic.log and len(ranges) > 1 and ranges[1].least <= 1 <= ranges[1].most
    if alternates or has_pole or any(math.isinf(end) for each in points for end in each):
        return UNBOUNDED
    values, failed = _on_grid(operation, points)
    is_whole = operation in KEEP_WHOLE and all(each.is_whole for each in ranges)
    return UNBOUNDED if failed else _hull(values)._replace(is_whole=is_whole)


def _at_every_value(operation: Operation, parts: list[Term], ranges: list[Range]) -> Range:
    """Any function of a few whole numbers, such as a table indexed by a sum."""
    points: list[Sequence[Any]] = []
    for part, (least, most, is_whole) in zip(parts, ranges):
        if not part.is_constant and not (is_whole and most - least < forms.MODEST_TABLE and abs(most) < 2**52):
            return UNBOUNDED
        points.append([part.shape.value] if part.is_constant else range(int(least), int(most) + 1))
    return _hull(_on_grid(operation, points)[0]) if math.prod(map(len, points)) <= forms.MODEST_TABLE else UNBOUNDED


def _on_grid(operation: Operation, points: Sequence[Sequence[Any]]) -> tuple[list[Any], bool]:
    spend(math.prod(map(len, points)) * len(points))
    return map_rows(operation, list(map(list, zip(*product(*points)))), False)


def _hull(values: Iterable[Any]) -> Range:
    defined = [value for value in values if type(value) is not logic.Undefined]
    if not defined or not all(map(numbers.is_number, defined)):
        return UNBOUNDED
    floats = list(map(as_float, defined))
    if any(map(math.isnan, floats)) or min(floats) == math.inf or max(floats) == -math.inf:
        return UNBOUNDED
    return Range(min(floats), max(floats), all(isinstance(value, int) for value in defined))


def as_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def _calls_a_factor(shape: Shape) -> bool:
    """A plugin's factor has no table."""
    return shape.operation is logic.plugin_factor or any(map(_calls_a_factor, set(shape.parts)))


def _longest(shape: Shape) -> float:
    if shape.operation in NO_LONGER:
        return _longest(shape.parts[0])
    return len(shape.parts) if shape.operation in (logic.make_list, logic.make_tuple) else math.inf
