"""A sum of small terms, in whole numbers: the form that a Sum factor adds up."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from tallywalk import limits
from tallywalk.compiler.expressions.numbers import exact, from_fraction, number
from tallywalk.compiler.expressions.tables import Scoped, Table, tabulate
from tallywalk.compiler.expressions.terms import Term
from tallywalk.compiler.expressions.work import spend
from tallywalk.errors import SpecError
from tallywalk.model import Tables
from tallywalk.model.factors import Array

TERM_STEPS = 20
TOO_WIDE = f"in whole multiples of its finest step, this sum passes the limit of {limits.SUM_TOTAL:.1e}"
ROUNDING = Fraction(1, 2**50)  # the relative error allowed for in an inexact number


class PrecisionError(SpecError):
    """The sum does not fit in 64-bit integers as precisely as it must."""


@dataclass(frozen=True, eq=False)
class Linear:
    """The sum is `offset + unit * total`, where `total` adds up `terms` and lies in [0, top].

    If it had to be rounded, that is true to within `slack`.
    """

    terms: list[Scoped]
    top: int
    offset: Fraction
    unit: Fraction
    slack: Fraction
    finest: Fraction  # the least range of one summand, before any rounding
    is_whole: bool  # whether the sum is an int, as an index must be

    def value(self, total: int) -> Any:
        if self.is_whole:
            return self.offset.numerator + self.unit.numerator * total
        return from_fraction(self.offset + self.unit * total)


def _finite(value: Any) -> Any:
    if not isinstance(value, int) and not math.isfinite(number(value)):
        raise SpecError(f"a sum cannot hold {value}")
    return value if isinstance(value, int | float) else float(value)


def linear(pieces: Iterable[Term], convert: Callable[[Any], Any] = _finite) -> Linear:
    """The sum of `convert(piece)`. Exact, unless a number is inexact or the common denominator is too long."""
    uses: list[tuple[tuple[int, ...], Table]] = []
    values: dict[Table, list[Any]] = {}
    counts: dict[Table, int] = {}
    for piece in pieces:
        if (table := tabulate(piece)) not in values:
            values[table] = table.converted(convert, piece)
            spend(TERM_STEPS * (len(table.values) + 5))
        counts[table] = counts.get(table, 0) + 1
        uses.append((table.scope(piece), table))
    spend(TERM_STEPS * len(uses))
    is_whole = all(isinstance(value, int) for each in values.values() for value in each)
    slack = Fraction(0)
    if not is_whole:
        values, slack = _as_fractions(values, counts)
    lows = {table: min(each) for table, each in values.items()}
    offset = Fraction(sum(counts[table] * low for table, low in lows.items()))
    values = {table: [value - lows[table] for value in each] for table, each in values.items()}
    span = sum(counts[table] * max(each) for table, each in values.items())
    finest = min(filter(None, map(max, values.values())), default=0)
    unit = None if slack else _common_unit(values, span)
    if unit is None:
        if is_whole:
            raise PrecisionError(TOO_WIDE)
        unit = Fraction(2) ** (span.numerator.bit_length() - span.denominator.bit_length() + 3) / limits.SUM_TOTAL
        if not slack and unit * len(uses) * 10**6 > finest:  # exact numbers must not be rounded away
            raise PrecisionError(TOO_WIDE)
        slack += unit * len(uses)
    whole = (lambda value: value // unit.numerator) if is_whole else (lambda value: round(value / unit))
    arrays = {table: np.array(list(map(whole, each)), np.int64).reshape(table.sizes) for table, each in values.items()}
    terms, shift, top = merged((scope, arrays[table]) for scope, table in uses if scope)
    return Linear(terms, top, offset + unit * shift, unit, slack, Fraction(finest), is_whole)


def _as_fractions(values: dict[Table, list[Any]], counts: dict[Table, int]) -> tuple[dict[Table, list[Any]], Fraction]:
    """The values as fractions, and a bound on the error that the inexact ones bring to the sum."""
    fractions, slack = dict[Table, list[Any]](), Fraction(0)
    for table, each in values.items():
        known = list(map(exact, each))
        fractions[table] = [Fraction(value) if fraction is None else fraction for value, fraction in zip(each, known)]
        if None in known:
            slack += counts[table] * max(max(fractions[table]), -min(fractions[table])) * ROUNDING
    return fractions, slack


def _common_unit(values: dict[Table, list[Any]], span: Any) -> Fraction | None:
    """The greatest common divisor, or None if the span is too many of them."""
    numerator, denominator = 0, 1
    for each in values.values():
        numerator = math.gcd(numerator, *(value.numerator for value in each))
        denominator = math.lcm(denominator, *(value.denominator for value in each))
        if span * denominator > limits.SUM_TOTAL * numerator > 0:
            return None
    return Fraction(numerator or 1, denominator)


def merged(terms: Iterable[Scoped]) -> tuple[list[Scoped], int, int]:
    """One term to a scope, each with least value 0 and none constant; what that took off; the greatest total."""
    by_scope: dict[tuple[int, ...], Array] = {}
    for scope, array in terms:
        by_scope[scope] = by_scope[scope] + array if scope in by_scope else array
    lowered: dict[int, tuple[Array, int, int]] = {}
    kept, shift, top = [], 0, 0
    for scope, array in by_scope.items():
        if id(array) not in lowered:
            low = int(array.min())
            lowered[id(array)] = array - low, low, int(array.max()) - low
        array, low, high = lowered[id(array)]
        shift, top = shift + low, top + high
        if high:
            kept.append((scope, array))
    return kept, shift, top


def combined(digits: list[tuple[list[Scoped], int]]) -> tuple[Tables, Array]:
    """One sum that holds these sums, each with its greatest total, in mixed radix.

    Returns its terms, and for each of its totals the joint value of the digits, in C order.
    """
    scaled, stride = [], 1
    for terms, top in reversed(digits):
        products = {key: array * stride for key, array in {id(array): array for _, array in terms}.items()}
        scaled += [(scope, products[id(array)]) for scope, array in terms]
        stride *= top + 1
    terms, shift, top = merged(scaled)
    return Tables.of(terms), np.arange(shift, shift + top + 1)
