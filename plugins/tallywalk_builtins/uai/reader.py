"""UAI models and evidence."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tallywalk import SpecError, limits
from tallywalk_builtins.readers.lines import Lines, Words
from tallywalk_builtins.readers.values import count, real, shown

LARGEST_SCOPE = 32


class Table(NamedTuple):
    """`table` holds plain weights, with an axis for each variable of `scope`."""

    scope: tuple[int, ...]
    table: NDArray[np.float64]


@dataclass(frozen=True)
class Network:
    """Variable i takes the values 0 to `sizes[i] - 1`."""

    sizes: list[int]
    factors: list[Table]


def read_uai(path: Path) -> Network:
    with Lines(path) as lines:
        words = Words(iter(lines))
        if (kind := words.take("MARKOV or BAYES")).upper() not in ("MARKOV", "BAYES"):
            raise SpecError(f"a UAI model starts with MARKOV or BAYES, not {shown(kind)}")
        sizes = []
        for _ in range(_count(words, "the number of variables", limits.FILE_VERTICES)):
            sizes.append(_count(words, "a domain size", limits.DOMAIN_SIZE))
            if not sizes[-1]:
                raise SpecError("a domain size must be at least 1")
        scopes = [_scope(words, len(sizes)) for _ in range(_count(words, "the number of factors", limits.FILE_ITEMS))]
        distinct: dict[tuple[tuple[int, ...], bytes], NDArray[np.float64]] = {}
        factors: list[Table] = []
        for scope in scopes:
            shape = tuple([sizes[variable] for variable in scope])
            entries = _entries(words, math.prod(shape), len(factors)).tobytes()
            if (shape, entries) not in distinct:  # equal factors all count, and share one read-only array
                distinct[shape, entries] = np.ndarray(shape, np.float64, entries)
            factors.append(Table(scope, distinct[shape, entries]))
        words.check_end(f"its {len(factors)} tables")
    return Network(sizes, factors)


def read_evidence(path: Path) -> list[tuple[int, int]]:
    """(variable, value) pairs, from K and then K pairs, or from the same after a count of one sample."""
    with Lines(path) as lines:
        numbers = [count(word, "a number in the evidence") for words in lines for word in words]
        if numbers and len(numbers) == 1 + 2 * numbers[0]:
            flat = numbers[1:]
        elif len(numbers) > 1 and numbers[0] == 1 and len(numbers) == 2 + 2 * numbers[1]:
            flat = numbers[2:]
        else:
            hint = "Write K and then K pairs VARIABLE VALUE, or 0 for no evidence. Several samples are not supported."
            raise SpecError(f"these {len(numbers)} numbers are not one sample of evidence", hint=hint)
    values: dict[int, int] = {}
    for variable, value in zip(flat[::2], flat[1::2]):
        if values.setdefault(variable, value) != value:
            raise SpecError(f"the evidence gives variable {variable} two values, {values[variable]} and {value}")
    return list(values.items())


# Files repeat the same few words, and a look-up is several times quicker than the checks.
_cached_count = lru_cache(1024)(count)


def _count(words: Words, what: str, limit: int | None = None) -> int:
    return _cached_count(words.take(what), what, limit)


@lru_cache(1024)
def _entry(word: str) -> float:
    if (value := real(word, "a table entry")) < 0:
        raise SpecError(
            f"a table entry must not be negative, but is {word}", hint="Entries are weights, not logarithms."
        )
    return value


def _scope(words: Words, variable_count: int) -> tuple[int, ...]:
    size = _count(words, "the size of a scope", LARGEST_SCOPE)
    scope = tuple([_count(words, "a variable") for _ in range(size)])
    if scope and max(scope) >= variable_count:
        raise SpecError(f"variable {shown(max(scope))} is out of range: the model has 0 to {variable_count - 1}")
    if len(set(scope)) < size:
        raise SpecError("this scope names a variable twice")
    return scope


def _entries(words: Words, size: int, factor: int) -> NDArray[np.float64]:
    declared = _count(words, "the size of a table", limits.FILE_ITEMS)
    if declared != size:
        raise SpecError(f"the table of factor {factor} declares {declared} entries, but its scope needs {size}")
    entries = np.fromiter(map(_entry, islice(words.rest, size)), np.float64)
    if len(entries) < size:
        raise SpecError(f"the file ends inside the table of factor {factor}; is it truncated?")
    return entries
