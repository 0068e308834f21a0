"""Numbers as files write them, and checks on a reader's options. The caller gives an error its place."""

import math
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from tallywalk import SpecError

Number = int | float
T = TypeVar("T")

REMEMBERED_WORDS = 500_000

# Stricter than int() and float(), which take `1_0`, `nan` and the digits of other scripts.
INTEGER = re.compile(r"[+-]?[0-9]{1,1000}")
DECIMAL = re.compile(r"[+-]?(?P<digits>[0-9]{1,1000}(?:\.[0-9]{0,1000})?|\.[0-9]{1,1000})(?:[eE][+-]?[0-9]{1,9})?")


def shown(value: object) -> str:
    """A value, quoted and short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def integer(word: str, what: str) -> int:
    if not ((word.isdigit() and word.isascii() and len(word) < 20) or INTEGER.fullmatch(word)):
        raise SpecError(f"{what} must be a whole number, not {shown(word)}")
    return int(word)


def count(word: str, what: str, limit: int | None = None) -> int:
    """A size that a file declares, refused past `limit` before anything of that size is made."""
    value = integer(word, what)
    if value < 0:
        raise SpecError(f"{what} must not be negative, but is {shown(value)}")
    if limit is not None and value > limit:
        raise SpecError(f"{what} is {shown(value)}, past the limit of {limit:,}")
    return value


def index(word: str, what: str, first: int, last: int) -> int:
    if not first <= (value := integer(word, f"a {what}")) <= last:
        raise SpecError(f"{what} {shown(value)} is out of range: they run from {first} to {last}")
    return value


def real(word: str, what: str) -> float:
    """A float, refused if it would turn into infinity or zero."""
    try:  # the usual case, without the cost of the pattern
        if 1e-308 <= abs(value := float(word)) <= 1e308 and len(word) < 40 and word.isascii() and "_" not in word:
            return value
    except ValueError:
        pass
    if not (match := DECIMAL.fullmatch(word)):
        raise SpecError(f"{what} must be a number, not {shown(word)}")
    value = float(word)
    if math.isinf(value) or (abs(value) < 1e-308 and match["digits"].strip("0.")):
        raise SpecError(f"{what} is {shown(word)}, outside the range of 1e-308 to 1e308")
    return value


def number(word: str, what: str) -> Number:
    """An exact integer if it is written as one, or else a float."""
    return int(word) if INTEGER.fullmatch(word) else real(word, what)


class Parsed(dict[str, T]):
    """`parsed[word]` is `parse(word)`. Files repeat their words, and a look-up is far quicker than the checks."""

    def __init__(self, parse: Callable[[str], T]) -> None:
        self._parse = parse

    def __missing__(self, word: str) -> T:
        value = self._parse(word)
        if len(self) < REMEMBERED_WORDS:
            self[word] = value
        return value


def check_option(name: str, value: object, allowed: Sequence[object]) -> None:
    """None, where allowed, stands for an option left out."""
    if not any(type(value) is type(choice) and value == choice for choice in allowed):
        choices = [str(choice).lower() if isinstance(choice, bool) else repr(choice) for choice in allowed]
        listed = " or ".join(choice for choice in choices if choice != "None")
        raise SpecError(f"the option `{name}` must be {listed}, not {shown(value)}")
