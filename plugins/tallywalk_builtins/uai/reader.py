"""UAI models and evidence."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tallywalk import Reading, Result, SpecError, limits
from tallywalk.wording import counted
from tallywalk_builtins.readers.lines import Lines, Words
from tallywalk_builtins.readers.values import Parsed, check_option, count, real, shown


class Table(NamedTuple):
    """`table` holds plain weights, with an axis for each variable of `scope`."""

    scope: tuple[int, ...] | tuple[str, ...]
    table: NDArray[np.float64]


@dataclass(frozen=True)
class Network:
    """Variable i takes the values 0 to `sizes[i] - 1`."""

    sizes: list[int]
    factors: list[Table]


def read_uai(path: Path, first_parent: str | None = None) -> Reading:
    check_option("first_parent", first_parent, ("slowest", "fastest", None))
    with Lines(path) as lines:
        words = Words(_uncommented(lines))
        if (kind := words.take("MARKOV or BAYES")).upper() not in ("MARKOV", "BAYES"):
            raise SpecError(f"a UAI model starts with MARKOV or BAYES, not {shown(kind)}")
        sizes = []
        for _ in range(_count(words, "the number of variables", limits.FILE_VERTICES)):
            sizes.append(_count(words, "a domain size", limits.DOMAIN_SIZE))
            if not sizes[-1]:
                raise SpecError("a domain size must be at least 1")
        scopes = list(_scopes(words, len(sizes)))
        factors = list(_tables(words, scopes, sizes))
        words.check_end(f"its {len(factors)} tables")
    if first_parent is None and kind.upper() == "BAYES" and "#" in lines.text and any(len(s) > 2 for s in scopes):
        hint = "Write `first_parent: fastest` beside `file:` if pyAgrum wrote it, or else `first_parent: slowest`."
        raise SpecError(
            "this BAYES file has comments, as pyAgrum's do, and pyAgrum orders tables its own way", hint=hint
        )
    if first_parent == "fastest":
        factors = list(map(_with_parents_reversed, factors))
    remarks = [counted(len(sizes), "variable"), counted(len(factors), "factor")]
    return Reading(Network(sizes, factors), remarks, _competition_lines)


def _competition_lines(result: Result) -> list[str]:
    """The task PR or MAR of the UAI competitions, which have no way to say that there is no answer."""
    if result.status != "ok" or result.log_z is None:
        return []
    if result.marginals is None:
        return ["PR", f"{result.log_z / math.log(10):.12g}"]
    laws = [[len(law), *(f"{chance:.9g}" for chance in law.values())] for law in result.marginals["x"].values()]
    return ["MAR", " ".join(map(str, [len(laws), *(word for law in laws for word in law)]))]


def _with_parents_reversed(factor: Table) -> Table:
    """The table as pyAgrum means it: the child changes fastest, then the first parent, then the second."""
    axes = [*reversed(range(factor.table.ndim - 1)), *range(factor.table.ndim)[-1:]]
    return Table(factor.scope, factor.table.reshape([factor.table.shape[axis] for axis in axes]).transpose(axes))


def _uncommented(lines: Lines) -> Iterator[list[str]]:
    return (lines.line.partition("#")[0].split() if "#" in lines.line else words for words in lines)


def read_evidence(path: Path) -> list[tuple[int, int]]:
    """(variable, value) pairs, from K and then K pairs, or from the same after a count of one sample."""
    with Lines(path) as lines:
        numbers = [count(word, "a number in the evidence") for words in _uncommented(lines) for word in words]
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


def _count(words: Words, what: str, limit: int) -> int:
    return count(words.take(what), what, limit)


def _scopes(words: Words, variable_count: int) -> Iterator[tuple[int, ...]]:
    def variable(word: str) -> int:
        if (value := count(word, "a variable")) >= variable_count:
            raise SpecError(f"variable {shown(value)} is out of range: the model has 0 to {variable_count - 1}")
        return value

    lengths, variables = Parsed(lambda word: count(word, "the size of a scope", limits.UAI_SCOPE)), Parsed(variable)
    for _ in range(_count(words, "the number of factors", limits.FILE_ITEMS)):
        length = lengths[words.take("a scope")]
        scope = tuple(map(variables.__getitem__, islice(words.rest, length)))
        if len(scope) < length:
            raise SpecError("the file ends inside a scope; is it truncated?")
        if len(set(scope)) < length:
            raise SpecError("this scope names a variable twice")
        yield scope


def _tables(words: Words, scopes: list[tuple[int, ...]], sizes: list[int]) -> Iterator[Table]:
    """Equal factors all count, and share one read-only array."""
    lengths, entries = Parsed(lambda word: count(word, "the size of a table", limits.FILE_ITEMS)), Parsed(table_entry)
    distinct: dict[tuple[int, ...], dict[bytes, NDArray[np.float64]]] = defaultdict(dict)
    for factor, scope in enumerate(scopes):
        shape = tuple(map(sizes.__getitem__, scope))
        length, needed = lengths[words.take("a table")], math.prod(shape)
        if length != needed:
            raise SpecError(f"the table of factor {factor} declares {length} entries, but its scope needs {needed}")
        values = array("d", map(entries.__getitem__, islice(words.rest, length)))
        if len(values) < length:
            raise SpecError(f"the file ends inside the table of factor {factor}; is it truncated?")
        content, same_shape = values.tobytes(), distinct[shape]
        if (table := same_shape.get(content)) is None:
            table = same_shape[content] = np.ndarray(shape, np.float64, content)
        yield Table(scope, table)


def table_entry(word: str) -> float:
    if (value := real(word, "a table entry")) < 0:
        hint = "Entries are weights, not logarithms."
        raise SpecError(f"a table entry must not be negative, but is {shown(word)}", hint=hint)
    return value
