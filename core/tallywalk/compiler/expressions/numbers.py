"""The kinds of number: integers, exact decimals and fractions, floats, and those beyond a float's range.

A float of at most 15 digits is the decimal that it prints as. Any other float is inexact, and so is what it touches.
"""

import math
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, total_ordering
from typing import Any

from tallywalk.compiler.expressions.source import show
from tallywalk.errors import SpecError

FRACTION_BITS = 256  # a longer fraction is rounded to a float
LOG_FLOAT_RANGE = 700


class Ratio(float):
    """A float that remembers the fraction that it rounds."""

    __slots__ = ("fraction",)
    fraction: Fraction


@total_ordering
class Extreme:
    """The number sign * exp(log), too large or too small for a float."""

    def __init__(self, sign: int, log: float) -> None:
        self.sign, self.log = sign, log

    def __float__(self) -> float:
        return self.sign * math.exp(self.log)

    def __repr__(self) -> str:
        return f"{'-' * (self.sign < 0)}exp({self.log:g})"

    def __hash__(self) -> int:
        return hash((self.sign, self.log))

    def __eq__(self, other: object) -> bool:
        return is_number(other) and signed_log(other) == (self.sign, self.log)

    def __lt__(self, other: Any) -> bool:
        sign, log = signed_log(other)
        return self.sign < sign if self.sign != sign else self.sign * self.log < sign * log

    def __neg__(self) -> "Extreme":
        return Extreme(-self.sign, self.log)

    def __abs__(self) -> "Extreme":
        return Extreme(1, self.log)


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float, Extreme))


def number(value: Any) -> Any:
    if not is_number(value):
        raise SpecError(f"expected a number, not {show(value)}")
    return value


def integer(value: Any) -> int:
    if not isinstance(value, int):
        hint = "Use // or int(...) to get one." if isinstance(value, float) else ""
        raise SpecError(f"expected a whole number, not {show(value)}", hint=hint)
    return value


def exact(value: Any) -> Fraction | int | None:
    """The number as a fraction, or None if it is inexact."""
    if isinstance(value, int):
        return value
    if type(value) is Ratio:
        return value.fraction
    return _decimal(value) if isinstance(value, float) else None


@lru_cache(maxsize=4096)
def _decimal(value: float) -> Fraction | None:
    text = f"{value:.15g}"
    return Fraction(Decimal(text)) if float(text) == value and (1e-60 < abs(value) < 1e60 or not value) else None


def from_fraction(fraction: Fraction) -> Any:
    numerator, denominator = fraction.as_integer_ratio()
    if max(numerator.bit_length(), denominator.bit_length()) <= FRACTION_BITS:
        ratio = Ratio(numerator / denominator)
        ratio.fraction = fraction
        return ratio
    log = math.log(abs(numerator)) - math.log(denominator)
    return numerator / denominator if abs(log) < LOG_FLOAT_RANGE else Extreme(1 if numerator > 0 else -1, log)


def signed_log(value: Any) -> tuple[int, float]:
    if isinstance(value, Extreme):
        return value.sign, value.log
    return (1 if value > 0 else -1, math.log(abs(value))) if number(value) else (0, -math.inf)


def from_log(sign: int, log: float) -> Any:
    if not sign or log == -math.inf:
        return 0.0
    return Extreme(sign, log) if LOG_FLOAT_RANGE < abs(log) < math.inf else sign * math.exp(log)
