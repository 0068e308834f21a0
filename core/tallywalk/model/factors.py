"""The three kinds of factor. A variable is a number, and its value is a position in its domain."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tallywalk.contract.extension import Factor, KernelData

Array = NDArray[Any]


def starts_of(lengths: Array | Sequence[int]) -> Array:
    """Where each of these runs starts when they are laid end to end, and then the end."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: Array, lengths: Array) -> Array:
    """The concatenation of range(start, start + length) over the pairs."""
    return np.repeat(starts - starts_of(lengths)[:-1], lengths) + np.arange(int(lengths.sum()))


def is_weighted(log_weights: Array | None) -> bool:
    """Whether any weight is other than 0 and 1."""
    return log_weights is not None and bool(log_weights[log_weights > -np.inf].any())


@dataclass(frozen=True, eq=False)
class Tables:
    """Many small tables. Table i is `arrays[ids[i]]`, with an axis for each variable of its scope.

    A scope is not empty and has no variable twice. Equal arrays are stored once. As factors, the arrays hold float64
    log weights (-inf for zero); as the terms of a Sum, they hold int64.
    """

    starts: Array  # the scope of table i is variables[starts[i] : starts[i + 1]]
    variables: Array
    ids: Array
    arrays: tuple[Array, ...]

    def __post_init__(self) -> None:
        for array in (self.starts, self.variables, self.ids, *self.arrays):
            array.setflags(write=False)

    @staticmethod
    def of(tables: Iterable[tuple[Sequence[int], Array]]) -> "Tables":
        """From (scope, array) pairs."""
        pairs = list(tables)
        distinct: dict[tuple[Any, bytes], tuple[int, Array]] = {}
        id_of_object: dict[int, int] = {}
        for _, array in pairs:
            if id(array) not in id_of_object:
                entry = len(distinct), np.array(array, order="C")
                id_of_object[id(array)] = distinct.setdefault((array.shape, array.tobytes()), entry)[0]
        return Tables(
            starts_of([len(scope) for scope, _ in pairs]),
            np.fromiter(chain.from_iterable(scope for scope, _ in pairs), np.int64),
            np.array([id_of_object[id(array)] for _, array in pairs], np.int64),
            tuple(array for _, array in distinct.values()),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[tuple[tuple[int, ...], Array]]:
        starts, variables = self.starts.tolist(), self.variables.tolist()
        for start, stop, table in zip(starts, starts[1:], self.ids.tolist()):
            yield tuple(variables[start:stop]), self.arrays[table]

    def __add__(self, other: "Tables") -> "Tables":
        return Tables(
            np.concatenate([self.starts, other.starts[1:] + self.starts[-1]]),
            np.concatenate([self.variables, other.variables]),
            np.concatenate([self.ids, other.ids + len(self.arrays)]),
            self.arrays + other.arrays,
        )

    @cached_property
    def arities(self) -> Array:
        return np.diff(self.starts)

    def select(self, which: Array) -> "Tables":
        """The tables picked by a mask or by positions."""
        arities = self.arities[which]
        used, ids = np.unique(self.ids[which], return_inverse=True)
        variables = self.variables[spans(self.starts[:-1][which], arities)]
        return Tables(starts_of(arities), variables, ids, tuple(self.arrays[i] for i in used))

    def where(self, test: Callable[[Array], Any]) -> "Tables":
        """The tables whose arrays pass a test, which is put once to each distinct array."""
        return self.select(np.array([test(array) for array in self.arrays], bool)[self.ids])

    @property
    def wide(self) -> "Tables":
        """The tables on two or more variables."""
        return self.select(self.arities > 1)

    @property
    def weighted(self) -> "Tables":
        """The tables that do more than rule values out."""
        return self.where(is_weighted)

    def equals(self, other: "Tables") -> bool:
        mine, theirs = ((own.starts, own.variables, own.ids, *own.arrays) for own in (self, other))
        return len(mine) == len(theirs) and all(map(np.array_equal, mine, theirs))

    def total(self, states: Array) -> Array:
        """The sum of all tables, at each row of `states[particle, variable]`."""
        total = np.zeros(len(states), self.arrays[0].dtype if self.arrays else np.int64)
        by_array = np.split(np.argsort(self.ids, kind="stable"), np.cumsum(np.bincount(self.ids))[:-1])
        for array, members in zip(self.arrays, by_array):
            columns = (states[:, self.variables[self.starts[members] + axis]] for axis in range(array.ndim))
            total += array[tuple(columns)].sum(axis=1)
        return total


@dataclass(frozen=True, eq=False)
class Sum:
    """A function of the total of `terms`: zero outside [low, high], and exp(log_weights[total - low]) inside.

    Without `log_weights` it is 1 inside. A variable has at most one term on it alone. An open end of the interval is
    written as the extreme that the terms can reach.
    """

    terms: Tables
    low: int
    high: int
    log_weights: Array | None = None

    def within(self, low: int, high: int) -> "Sum":
        """The same weights in that window, and zero outside it."""
        low, high, own = max(low, self.low), min(high, self.high), self.log_weights
        return Sum(
            self.terms, low, high, None if own is None or low > high else own[low - self.low : high - self.low + 1]
        )

    def log_weight(self, totals: Array) -> Array:
        inside = (self.low <= totals) & (totals <= self.high)
        if self.log_weights is None:
            return np.where(inside, 0.0, -np.inf)
        return np.where(inside, self.log_weights[np.where(inside, totals - self.low, 0)], -np.inf)


@dataclass(frozen=True, eq=False)
class Compiled:
    """One call of a plugin's factor, bound to its variables."""

    name: str
    factor: Factor
    variables: Array
    data: KernelData

    def log_weight(self, state: Array) -> float:
        """By running the plugin's kernel as plain Python."""
        scratch = np.zeros(self.data.scratch, np.int64)
        values = state[self.variables].astype(np.uint16)
        violations, log_weight = self.factor.score(values, self.data.ints, self.data.reals, scratch)
        return -np.inf if violations else log_weight
