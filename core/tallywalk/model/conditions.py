"""`not`, `and` and `or` of Compiled factors, as one more. A Sum takes part through a kernel of its own."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NoReturn

import numpy as np

from tallywalk.contract.extension import Factor, KernelData
from tallywalk.model.factors import Array, Compiled, Sum, Tables
from tallywalk.model.flat import joined, scopes
from tallywalk.model.model import Model

Score = Callable[..., tuple[int, float]]
IS_EITHER, FIRST_COUNT, SECOND_COUNT, FIRST_INTS, FIRST_REALS, HEADER = range(6)  # the `ints` of a pair


def opposite(call: Compiled) -> Compiled:
    factor = call.factor.negation or Factor(_never_bound, _negated(call.factor.score), is_constraint=True)
    return replace(call, name=f"not {call.name}", factor=factor)


def truth_of(call: Compiled) -> Compiled:
    """Whether its weight is positive."""
    return call if call.factor.is_constraint else replace(opposite(opposite(call)), name=call.name)


def either(first: Model, otherwise: Model, second: Model) -> Compiled:
    """Whether `first` or `second` has positive weight. `otherwise` has that just where `first` has not."""
    call = _pair(as_call(first), as_call(second), is_either=True, also=scopes(otherwise)[1])
    places = np.zeros(first.variable_count, np.int64)
    places[call.variables] = np.arange(len(call.variables))
    ways = [way.renamed(places, way.sizes[call.variables]) for way in (first, otherwise.times(second))]
    return replace(call, factor=replace(call.factor, cases=partial(_given, ways)))


def as_call(model: Model) -> Compiled:
    """Whether it has positive weight."""
    broken = replace(model.tables, arrays=tuple((array == -np.inf).astype(np.int64) for array in model.tables.arrays))
    sums = [*model.sums, *[Sum(broken, 0, 0)] * bool(len(broken))]
    sums += [Sum(Tables.of([]), 0, 0 if model.log_constant > -np.inf else -1)] * (
        model.log_constant == -np.inf or not model.factor_count
    )
    return _all([*model.compiled, *map(_sum_call, sums)])


def _all(calls: Sequence[Compiled]) -> Compiled:
    """By halves, so that like calls share their kernels."""
    half = len(calls) // 2
    return _pair(_all(calls[:half]), _all(calls[half:]), is_either=False) if half else calls[0]


def _given(ways: Iterable[Model], *_: Any) -> Iterable[Model]:
    return ways


def _never_bound(*_: Any) -> NoReturn:
    raise TypeError("this factor is made from others, and is not called by name")


def _pair(first: Compiled, second: Compiled, is_either: bool, also: Array | tuple[()] = ()) -> Compiled:
    read = joined([first.variables, second.variables])
    places = np.searchsorted(variables := np.union1d(read, np.array(also, np.int64)), read)
    one, other = first.data, second.data
    header = np.array([is_either, len(first.variables), len(second.variables), len(one.ints), len(one.reals)])
    data = KernelData(
        joined([header, places, one.ints, other.ints]),
        joined([one.reals, other.reals], float),
        len(places) // 4 + 1 + max(one.scratch, other.scratch),
    )
    factor = Factor(_never_bound, _paired(first.factor.score, second.factor.score), is_constraint=True)
    return Compiled("or" if is_either else "and", factor, variables, data)


def _sum_call(factor: Sum) -> Compiled:
    """`ints` has the interval, the totals in it that are ruled out, and each term's variables and entries."""
    variables = np.unique(factor.terms.variables)
    holes = [] if factor.log_weights is None else factor.log_weights == -np.inf
    ints = [np.array([factor.low, factor.high, len(holes), *holes])]
    for scope, array in factor.terms:
        axes = np.column_stack([np.searchsorted(variables, scope), array.shape])
        ints += [np.array([array.ndim, array.size]), axes, array]
    return Compiled("sum", Factor(_never_bound, _within, is_constraint=True), variables, KernelData(joined(ints)))


def _within(values: Array, ints: Array, reals: Array, scratch: Array) -> tuple[int, float]:
    total, cursor = 0, 3 + ints[2]
    while cursor < len(ints):
        entry, entries = 0, cursor + 2 + 2 * ints[cursor]
        for axis in range(cursor + 2, entries, 2):
            entry = entry * ints[axis + 1] + int(values[ints[axis]])
        total, cursor = total + ints[entries + entry], entries + ints[cursor + 1]
    distance = max(ints[0] - total, total - ints[1], 0)
    return (ints[3 + total - ints[0]] if ints[2] and not distance else distance), 0.0


@cache
def _negated(inner: Score) -> Score:
    def score(values: Array, ints: Array, reals: Array, scratch: Array) -> tuple[int, float]:
        return int(inner(values, ints, reals, scratch)[0] == 0), 0.0

    return score


@cache
def _paired(first: Score, second: Score) -> Score:
    def score(values: Array, ints: Array, reals: Array, scratch: Array) -> tuple[int, float]:
        split, count = ints[FIRST_COUNT], ints[FIRST_COUNT] + ints[SECOND_COUNT]
        own, spare = scratch[: count // 4 + 1].view(np.uint16), scratch[count // 4 + 1 :]
        for place in range(count):
            own[place] = values[ints[HEADER + place]]
        start, middle = HEADER + count, HEADER + count + ints[FIRST_INTS]
        one = first(own[:split], ints[start:middle], reals[: ints[FIRST_REALS]], spare)[0]
        other = second(own[split:count], ints[middle:], reals[ints[FIRST_REALS] :], spare)[0]
        return (min(one, other) if ints[IS_EITHER] else one + other), 0.0

    return score
