"""The bucket tree of an order: which tables and messages meet when each variable is eliminated (Dechter 1999).

Variables are eliminated last joined first. Exact elimination follows the whole tree. Under an i-bound, which here is a
number of entries, a bucket that would be larger splits into mini-buckets.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tallywalk.jit import inlined, kernel
from tallywalk.model.factors import Array, spans, starts_of
from tallywalk.model.flat import ranks_of

UNBOUNDED = 2**44  # entries; no bucket this large could be filled
RECENT = 12  # an item tries only so many mini-buckets, which keeps dense models linear
STEP, WIDTH, SIZE, MEMBER = range(4)


class BucketTree(NamedTuple):
    """An item is a table on two or more variables or, after those, the message of a mini-bucket.

    Mini-bucket g eliminates the variable of step `buckets[g, STEP]`. It has WIDTH `parents`, and SIZE entries with
    that variable. Its items are MEMBER, then `following[MEMBER]`, and so on to -1. Mini-buckets go by falling step.
    What is on one variable alone is no item: it goes into that variable's unary weights.
    """

    order: Array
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

    def members(self, bucket: int) -> Iterator[int]:
        item = int(self.buckets[bucket, MEMBER])
        while item >= 0:
            yield item
            item = int(self.following[item])


def bucket_tree(sizes: Array, starts: Array, variables: Array, order: Array, i_bound: int = UNBOUNDED) -> BucketTree:
    """Table t is on `variables[starts[t] : starts[t + 1]]`.

    With an i-bound of 0, an item only joins a mini-bucket that has all its variables. An UNBOUNDED tree ends at its
    first split.
    """
    widths = np.diff(starts)
    firsts, widths = starts[:-1][widths > 1], widths[widths > 1]
    variables, starts = variables[spans(firsts, widths)].astype(np.int32), starts_of(widths)
    widest, room = max(int(widths.max(initial=1)), i_bound.bit_length()), len(variables)  # each uses up a variable
    buckets, parents = np.empty((room, MEMBER + 1), np.int64), np.empty((room, widest), np.int32)
    following, heads = np.empty(len(widths) + room, np.int64), np.full((len(order), widest + 1), -1, np.int32)
    tree = BucketTree(order.copy(), buckets, parents, following)
    count = _split(tree, ranks_of(order), sizes.copy(), starts, variables, i_bound, heads)
    return BucketTree(order, buckets[:count], parents[:count], following)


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
    tree: BucketTree, positions: Array, sizes: Array, starts: Array, variables: Array, i_bound: int, heads: Array
) -> int:
    """Widest first, each item joins the mini-bucket that it enlarges least. Returns the number of mini-buckets."""
    order, buckets, parents, following = tree
    tables, count, widest = len(starts) - 1, 0, parents.shape[1]
    for item in range(tables):
        _file(item, variables[starts[item] : starts[item + 1]], positions, heads, following)
    for step in range(len(order) - 1, -1, -1):
        own, first = order[step], count
        for width in range(widest, 1, -1):
            item = heads[step, width]
            while item >= 0:
                scope = variables[starts[item] : starts[item + 1]] if item < tables else parents[item - tables, :width]
                chosen, least = count, np.inf
                for bucket in range(max(first, count - RECENT), count):
                    growth, added = 1.0, 0
                    for variable in scope:
                        if variable != own and not _has(parents[bucket], buckets[bucket, WIDTH], variable):
                            growth, added = growth * sizes[variable], added + 1
                    fits = buckets[bucket, SIZE] * growth <= i_bound and buckets[bucket, WIDTH] + added <= widest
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
        if i_bound == UNBOUNDED and count > first + 1:
            break
        for bucket in range(first, count):
            if buckets[bucket, WIDTH] > 1:
                _file(tables + bucket, parents[bucket, : buckets[bucket, WIDTH]], positions, heads, following)
    return count
