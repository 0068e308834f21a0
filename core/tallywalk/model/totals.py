"""Which values the total of many tables can have."""

import math
from collections import defaultdict
from itertools import product

import numpy as np

from tallywalk.model.factors import Array, Tables
from tallywalk.model.flat import joined

MOST_WORDS = 2e7  # that following the frontier may shift, where a step of Python counts as a hundred


def possible_totals(terms: Tables) -> tuple[Array, bool]:
    """For whole terms of 0 or more: a mask that has every total that some state gives, and whether it has no other."""
    top = sum(int(array.max()) for _, array in terms)
    is_exact = (reached := _by_frontier(terms, top)) is not None
    if reached is None:
        reached = 1
        for _, array in terms:
            reached, before = 0, reached
            for value in np.unique(array).tolist():
                reached |= before << value
    mask = np.unpackbits(np.frombuffer(reached.to_bytes(top // 8 + 1, "little"), np.uint8), bitorder="little")
    first = sum(int(array.flat[0]) for _, array in terms)
    return mask[: top + 1].astype(bool) & ((np.arange(top + 1) - first) % _step(terms) == 0), is_exact


def _by_frontier(terms: Tables, top: int) -> int | None:
    """The totals as bits, kept for each joint value of the variables that later terms read. None if those are many."""
    ordered = sorted(terms, key=lambda term: max(term[0]))
    sizes = {v: size for scope, array in ordered for v, size in zip(scope, array.shape)}
    last = {v: place for place, (scope, _) in enumerate(ordered) for v in scope}
    frontiers, words = [list[int]()], 0.0
    for place, (scope, _) in enumerate(ordered):
        both = list(dict.fromkeys([*frontiers[-1], *scope]))
        if (words := words + math.prod(sizes[v] for v in both) * (100 + top / 64)) > MOST_WORDS and both != [scope[0]]:
            return None
        frontiers.append([v for v in both if last[v] > place])
    reached: dict[tuple[int, ...], int] = {(): 1}
    for (scope, array), before, after in zip(ordered, frontiers, frontiers[1:]):
        new, earlier, reached = [v for v in scope if v not in before], reached, defaultdict(int)
        for (known, bits), fresh in product(earlier.items(), product(*(range(sizes[v]) for v in new))):
            values = dict(zip(before + new, known + fresh))
            reached[tuple(values[v] for v in after)] |= bits << int(array[tuple(values[v] for v in scope)])
    return reached[()]


def _step(terms: Tables) -> int:
    """A divisor of every change in the total: of its changes at the first state, and of how those differ elsewhere."""
    at_first: dict[int, Array] = {}
    differences = []
    for scope, array in terms:
        for axis, variable in enumerate(scope):
            changes = np.diff(np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1), axis=0)
            at_first[variable] = at_first.get(variable, 0) + changes[:, 0]
            differences.append(changes - changes[:, :1])
    return int(np.gcd.reduce(joined([*at_first.values(), *differences]))) or 1
