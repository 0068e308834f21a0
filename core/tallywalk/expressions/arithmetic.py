"""Arithmetic that is exact on decimals and fractions, cannot overflow, and refuses runaway integers.

A float of at most 15 digits is the decimal that it prints as. Any other float is inexact, and so is what it touches.
"""

import math
import operator
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, reduce, total_ordering
from typing import Any

from tallywalk import limits
from tallywalk.errors import SpecError
from tallywalk.expressions.source import show
from tallywalk.expressions.work import ITEM, LimitError, spend, weigh

FRACTION_BITS = 256  # a longer fraction is rounded to a float
FRACTION_STEPS = 40
LOG_FLOAT_RANGE = 700
SMALL = 2**62  # arithmetic on smaller integers is not worth counting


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
        return is_number(other) and _signed_log(other) == (self.sign, self.log)

    def __lt__(self, other: Any) -> bool:
        sign, log = _signed_log(other)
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


def _signed_log(value: Any) -> tuple[int, float]:
    if isinstance(value, Extreme):
        return value.sign, value.log
    return (1 if value > 0 else -1, math.log(abs(value))) if number(value) else (0, -math.inf)


def _from_log(sign: int, log: float) -> Any:
    if not sign or log == -math.inf:
        return 0.0
    return Extreme(sign, log) if LOG_FLOAT_RANGE < abs(log) < math.inf else sign * math.exp(log)


def _in_log_space(operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    (sign, log), (other_sign, other_log) = _signed_log(a), _signed_log(b)
    if operation is operator.mul:
        return _from_log(sign * other_sign, log + other_log)
    if operation is operator.truediv:
        return _from_log(sign // other_sign, log - other_log)
    if operation not in (operator.add, operator.sub):
        return operation(float(a), float(b))
    top = max(log, other_log)
    sign, log = _signed_log(operation(sign * math.exp(log - top), other_sign * math.exp(other_log - top)))
    return _from_log(sign, log + top)


def _real(operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """The operation on two numbers that are not both small integers."""
    if isinstance(a, int) and isinstance(b, int):
        words, other_words = a.bit_length() // 64 + 1, b.bit_length() // 64 + 1
        if operation is operator.mul:
            check_bits(a.bit_length() + b.bit_length())
        spend(words + other_words + (0 if operation in (operator.add, operator.sub) else words * other_words // 8))
        if operation is not operator.truediv:
            return operation(a, b)
    spend(FRACTION_STEPS // 4)
    if (left := exact(number(a))) is not None and (right := exact(number(b))) is not None:
        spend(FRACTION_STEPS)
        return from_fraction(Fraction(operation(Fraction(left), right)))
    if isinstance(a, Extreme) or isinstance(number(b), Extreme):
        return _in_log_space(operation, a, b)
    try:
        result = operation(a, b)
    except OverflowError:
        return _in_log_space(operation, a, b)
    underflowed = abs(result) < sys.float_info.min and operation in (operator.mul, operator.truediv)
    return _in_log_space(operation, a, b) if underflowed or math.isinf(result) else result


def check_bits(bits: float) -> None:
    if bits > limits.INTEGER_BITS:
        raise LimitError(f"this number is too large: the limit is {limits.INTEGER_BITS:,} bits")
    spend(int(bits) // 32)


def _check_length(sequence: Any, length: int) -> None:
    if isinstance(sequence, str) and length > limits.TEXT_LENGTH:
        raise LimitError(f"this text is longer than the limit of {limits.TEXT_LENGTH:,} characters")
    spend(4 * length)


def add(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int) and -SMALL < (result := a + b) < SMALL:
        return result
    if isinstance(a, (list, tuple, str)):
        _check_length(a, len(a) + len(b) if isinstance(b, list | tuple | str) else 0)
        return weigh(a + b) if isinstance(a, tuple) else a + b
    return _real(operator.add, a, b)


def subtract(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int) and -SMALL < (result := a - b) < SMALL:
        return result
    return _bitwise(operator.sub, a, b) if isinstance(a, set | frozenset) else _real(operator.sub, a, b)


def multiply(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int) and -SMALL < a < SMALL and -SMALL < b < SMALL:
        return a * b
    if isinstance(a, float) and isinstance(b, int) and b in (1, -1):  # the commonest product, by a spin
        return a if b == 1 else negate(a)
    for sequence, times in ((a, b), (b, a)):
        if isinstance(sequence, (list, tuple, str)):
            _check_length(sequence, len(sequence) * max(integer(times), 0))
            return weigh(sequence * times)
    return _real(operator.mul, a, b)


def divide(a: Any, b: Any) -> Any:
    return _real(operator.truediv, a, b)


def floor_divide(a: Any, b: Any) -> Any:
    return a // b if type(a) is type(b) is int and -SMALL < a < SMALL else _real(operator.floordiv, a, b)


def modulo(a: Any, b: Any) -> Any:
    return a % b if type(a) is type(b) is int and -SMALL < a < SMALL else _real(operator.mod, a, b)


def power(a: Any, b: Any) -> Any:
    base, exponent = exact(number(a)), exact(number(b))
    if base is not None and exponent is not None and exponent.denominator == 1:
        bits = math.log2(max(abs(base.numerator), base.denominator)) * min(abs(exponent.numerator), SMALL)
        if isinstance(a, int) and isinstance(b, int) and b >= 0:
            check_bits(bits)
            spend(int(bits / 64) ** 2 // 32 + b.bit_length() // 8)
            return a**b
        if bits <= FRACTION_BITS and abs(exponent.numerator) < SMALL:
            spend(FRACTION_STEPS)
            return from_fraction(Fraction(base) ** exponent.numerator)
    spend(FRACTION_STEPS // 2)
    sign, log = _signed_log(a)
    if sign < 0 and float(b) % 1:
        raise SpecError(f"{show(a)} has no real power {show(b)}")
    if sign and (isinstance(a, Extreme) or max(abs(log), abs(log * float(b))) > LOG_FLOAT_RANGE):
        return _from_log(sign if float(b) % 2 else 1, log * float(b))
    return a ** float(b)


def negate(a: Any) -> Any:
    return -a if type(a) is int else from_fraction(-a.fraction) if type(a) is Ratio else -number(a)


def absolute(a: Any) -> Any:
    return abs(a) if type(a) is int else negate(a) if number(a) < 0 else a


def _bitwise(operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if isinstance(a, set | frozenset) and isinstance(b, set | frozenset):
        spend(ITEM * (len(a) + len(b)))
    elif (bits := integer(a).bit_length() + integer(b).bit_length()) > 128:
        spend(bits // 32)
    return operation(a, b)


def bit_and(a: Any, b: Any) -> Any:
    return _bitwise(operator.and_, a, b)


def bit_or(a: Any, b: Any) -> Any:
    return _bitwise(operator.or_, a, b)


def bit_xor(a: Any, b: Any) -> Any:
    return _bitwise(operator.xor, a, b)


def shift_left(a: Any, b: Any) -> int:
    check_bits(integer(a).bit_length() + max(integer(b), 0))
    return a << b


def shift_right(a: Any, b: Any) -> int:
    return _bitwise(operator.rshift, a, b)


def invert(a: Any) -> int:
    return subtract(-1, integer(a))


def total(*values: Any) -> Any:
    return reduce(add, map(number, values), 0)


def product(*values: Any) -> Any:
    return reduce(multiply, map(number, values), 1)


def exp(a: Any) -> Any:
    return _from_log(1, float(number(a)))


def log(a: Any, base: Any = None) -> float:
    sign, logarithm = _signed_log(a)
    if sign <= 0:
        raise SpecError(f"log needs a positive number, not {show(a)}")
    return logarithm if base is None else logarithm / log(base)


def sqrt(a: Any) -> Any:
    sign, logarithm = _signed_log(a)
    if sign < 0:
        raise SpecError(f"{show(a)} has no real square root")
    if type(a) is not int and (fraction := exact(a)):
        root = Fraction(math.isqrt(fraction.numerator), math.isqrt(fraction.denominator))
        if root * root == fraction:
            return from_fraction(root)
    return math.sqrt(a) if abs(logarithm) < LOG_FLOAT_RANGE else _from_log(sign, logarithm / 2)


def log_of_weight(value: Any) -> float:
    """ln of a weight, which is a number that is not negative."""
    if not is_number(value) or not value >= 0:
        raise SpecError(f"a weight cannot be {'negative: it is ' * (is_number(value) and value < 0)}{show(value)}")
    return _signed_log(value)[1]


def factorial(n: Any) -> int:
    bits = math.lgamma(min(max(integer(n), 0), SMALL) + 1) / math.log(2)
    check_bits(bits)
    spend(int(bits / 64) ** 2 // 32)
    return math.factorial(n)


def comb(n: Any, k: Any) -> int:
    smaller = min(integer(k), integer(n) - k, SMALL)
    if smaller > 0:
        bits = smaller * (math.log2(n) - math.log2(smaller) + 1)
        check_bits(bits)
        spend(int(bits / 64) ** 2 // 2)
    return math.comb(n, k)
