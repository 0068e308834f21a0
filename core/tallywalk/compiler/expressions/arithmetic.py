"""Arithmetic that is exact on decimals and fractions, cannot overflow, and refuses runaway integers."""

import math
import operator
import sys
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from typing import Any

from tallywalk import limits
from tallywalk.compiler.expressions.numbers import (
    FRACTION_BITS,
    LOG_FLOAT_RANGE,
    Extreme,
    Ratio,
    exact,
    from_fraction,
    from_log,
    integer,
    is_number,
    number,
    signed_log,
)
from tallywalk.compiler.expressions.source import show
from tallywalk.compiler.expressions.work import ITEM, LimitError, spend, weigh
from tallywalk.errors import SpecError

FRACTION_STEPS = 40
SMALL = 2**62  # arithmetic on smaller integers is not worth counting


def _in_log_space(operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    (sign, log), (other_sign, other_log) = signed_log(a), signed_log(b)
    if operation is operator.mul:
        return from_log(sign * other_sign, log + other_log)
    if operation is operator.truediv:
        return from_log(sign // other_sign, log - other_log)
    if operation not in (operator.add, operator.sub):
        return operation(float(a), float(b))
    top = max(log, other_log)
    sign, log = signed_log(operation(sign * math.exp(log - top), other_sign * math.exp(other_log - top)))
    return from_log(sign, log + top)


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
    sign, log = signed_log(a)
    if sign < 0 and float(b) % 1:
        raise SpecError(f"{show(a)} has no real power {show(b)}")
    if sign and (isinstance(a, Extreme) or max(abs(log), abs(log * float(b))) > LOG_FLOAT_RANGE):
        return from_log(sign if float(b) % 2 else 1, log * float(b))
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


bit_and = partial(_bitwise, operator.and_)
bit_or = partial(_bitwise, operator.or_)
bit_xor = partial(_bitwise, operator.xor)
shift_right = partial(_bitwise, operator.rshift)


def shift_left(a: Any, b: Any) -> int:
    check_bits(integer(a).bit_length() + max(integer(b), 0))
    return a << b


def invert(a: Any) -> int:
    return subtract(-1, integer(a))


def total(*values: Any) -> Any:
    return reduce(add, map(number, values), 0)


def product(*values: Any) -> Any:
    return reduce(multiply, map(number, values), 1)


def exp(a: Any) -> Any:
    return from_log(1, float(number(a)))


def log(a: Any, base: Any = None) -> float:
    sign, logarithm = signed_log(a)
    if sign <= 0:
        raise SpecError(f"log needs a positive number, not {show(a)}")
    return logarithm if base is None else logarithm / log(base)


def sqrt(a: Any) -> Any:
    sign, logarithm = signed_log(a)
    if sign < 0:
        raise SpecError(f"{show(a)} has no real square root")
    if type(a) is not int and (fraction := exact(a)):
        root = Fraction(math.isqrt(fraction.numerator), math.isqrt(fraction.denominator))
        if root * root == fraction:
            return from_fraction(root)
    return math.sqrt(a) if abs(logarithm) < LOG_FLOAT_RANGE else from_log(sign, logarithm / 2)


def log_of_weight(value: Any) -> float:
    """ln of a weight, which is a number that is not negative."""
    if not is_number(value) or not value >= 0:
        raise SpecError(f"a weight cannot be {'negative: it is ' * (is_number(value) and value < 0)}{show(value)}")
    return signed_log(value)[1]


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
