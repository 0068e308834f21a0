"""Splitting each variable's bucket into mini-buckets of bounded size. Variables are eliminated last joined first."""

from typing import NamedTuple

import numpy as np

from tallywalk.chains.kernels.layout import FIRST, OWN, ROW, STOP
from tallywalk.chains.target import Target
from tallywalk.jit import inlined, kernel
from tallywalk.model.factors import Array
from tallywalk.model.flat import ranks_of

RECENT = 12  # an item tries only so many mini-buckets, which keeps dense models linear
STEP, WIDTH, SIZE, MEMBER = range(4)


class Partition(NamedTuple):
    """An item is a table (numbered by its first link in `tables`) or, after those, the message of a mini-bucket.

    Mini-bucket g eliminates the variable of step `buckets[g, STEP]`. It has WIDTH `parents`, and SIZE entries with
    that variable. Its items are MEMBER, then `following[MEMBER]`, and so on to -1. Mini-buckets go by falling step.
    """

    order: Array
    tables: Array
    buckets: Array
    parents: Array
    following: Array

    @property
    def entries(self) -> int:
        return int(self.buckets[:, SIZE].sum())

    @property
    def splits(self) -> int:
        """How many mini-buckets are beyond the first of their variable. With none, elimination is exact."""
        return int((np.diff(self.buckets[:, STEP]) == 0).sum())


def partition(target: Target, order: Array, cap: int) -> Partition:
    """No mini-bucket grows beyond `cap` entries. With cap 0, an item only joins one that has all its variables."""
    links = target.factors.sites.tables
    tables = np.flatnonzero(links.rows[:, OWN] == links.rows[:, FIRST])
    extents = links.rows[tables][:, [FIRST, STOP]].astype(np.int64)
    widest = max(int(np.diff(extents).max(initial=1)), cap.bit_length())
    room = len(links.rows)  # each mini-bucket uses up a variable of some table
    buckets, parents = np.empty((room, MEMBER + 1), np.int64), np.empty((room, widest), np.int32)
    following, heads = np.empty(len(tables) + room, np.int64), np.full((len(order), widest + 1), -1, np.int32)
    variables, sizes = links.scopes[:, ROW].astype(np.int32), target.model.sizes.copy()
    count = _split(order, ranks_of(order), sizes, extents, variables, cap, heads, buckets, parents, following)
    return Partition(order, tables, buckets[:count], parents[:count], following)


@inlined
def _file(item: int, scope: Array, positions: Array, heads: Array, following: Array) -> None:
    """Put an item in the bucket of its last variable, in the list for its width."""
    step = 0
    for variable in scope:
        step = max(step, positions[variable])
    following[item], heads[step, len(scope)] = heads[step, len(scope)], item


@inlined
def _has(parents: Array, width: int, variable: int) -> bool:
    found = False
    for k in range(width):
        found |= parents[k] == variable
    return found


@kernel
def _split(
    order: Array,
    positions: Array,
    sizes: Array,
    extents: Array,
    variables: Array,
    cap: int,
    heads: Array,
    buckets: Array,
    parents: Array,
    following: Array,
) -> int:
    """Widest first, each item joins the mini-bucket that it enlarges least. Returns the number of mini-buckets."""
    tables, count, widest = len(extents), 0, parents.shape[1]
    for item in range(tables):
        _file(item, variables[extents[item, 0] : extents[item, 1]], positions, heads, following)
    for step in range(len(order) - 1, -1, -1):
        own, first = order[step], count
        for width in range(widest, 1, -1):
            item = heads[step, width]
            while item >= 0:
                scope = (
                    variables[extents[item, 0] : extents[item, 1]] if item < tables else parents[item - tables, :width]
                )
                chosen, least = count, np.inf
                for bucket in range(max(first, count - RECENT), count):
                    growth, added = 1.0, 0
                    for variable in scope:
                        if variable != own and not _has(parents[bucket], buckets[bucket, WIDTH], variable):
                            growth, added = growth * sizes[variable], added + 1
                    fits = buckets[bucket, SIZE] * growth <= cap and buckets[bucket, WIDTH] + added <= widest
                    if (fits or not added) and growth < least:
                        chosen, least = bucket, growth
                row = buckets[chosen]
                if chosen == count:
                    row[STEP], row[WIDTH], row[SIZE], row[MEMBER], count = step, 0, sizes[own], -1, count + 1
                for variable in scope:
                    if variable != own and not _has(parents[chosen], row[WIDTH], variable):
                        parents[chosen, row[WIDTH]] = variable
                        row[WIDTH], row[SIZE] = row[WIDTH] + 1, row[SIZE] * sizes[variable]
                next_item = following[item]
                following[item], row[MEMBER], item = row[MEMBER], item, next_item
        for bucket in range(first, count):
            if buckets[bucket, WIDTH] > 1:  # a message to one variable goes into its unary weights instead
                _file(tables + bucket, parents[bucket, : buckets[bucket, WIDTH]], positions, heads, following)
    return count
