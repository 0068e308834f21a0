"""A Model's factors laid end to end, so that a pass over all of them is a few array operations."""

from collections.abc import Iterable, Sequence

import numpy as np

from tallywalk.model import Model, Sum, Tables
from tallywalk.model.factors import Array, spans, starts_of


def joined(arrays: Iterable[Array], dtype: type = np.int64) -> Array:
    """The arrays' entries end to end. There may be no arrays."""
    return np.concatenate([np.zeros(0, dtype), *arrays], axis=None, dtype=dtype)


def owners(lengths: Array | Sequence[int]) -> Array:
    """For runs of these lengths laid end to end, the run that each item is in."""
    return np.repeat(np.arange(len(lengths)), lengths)


def grouped(keys: Array, count: int) -> tuple[Array, Array]:
    """`starts` and `members`: the positions that hold key k are members[starts[k] : starts[k + 1]], in order."""
    return starts_of(np.bincount(keys, minlength=count)), np.argsort(keys, kind="stable")


def ranks_of(order: Array) -> Array:
    """The inverse permutation."""
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order))
    return ranks


def stored_entries(tables: Tables, dtype: type) -> tuple[Array, Array]:
    """The distinct arrays end to end, and where each starts."""
    return joined(tables.arrays, dtype), starts_of([array.size for array in tables.arrays])


def unary_entries(tables: Tables, sizes: Array, dtype: type) -> tuple[Array, Array, Array]:
    """For each entry of one-variable tables: its table, its literal and what it holds.

    A literal stands for one value of one variable, and is `starts_of(sizes)[variable] + value`.
    """
    entries, offsets = stored_entries(tables, dtype)
    lengths = sizes[tables.variables]
    literals = spans(starts_of(sizes)[tables.variables], lengths)
    return owners(lengths), literals, entries[spans(offsets[tables.ids], lengths)]


def all_terms(sums: Sequence[Sum]) -> tuple[Tables, Array]:
    """The terms of all Sums, and the Sum that each belongs to."""
    parts = [factor.terms for factor in sums]
    first_ids = starts_of([len(part.arrays) for part in parts])
    sum_of = owners([len(part) for part in parts])
    terms = Tables(
        starts_of(joined(part.arities for part in parts)),
        joined(part.variables for part in parts),
        joined(part.ids for part in parts) + first_ids[sum_of],
        tuple(array for part in parts for array in part.arrays),
    )
    return terms, sum_of


def stored_sums(sums: Sequence[Sum]) -> tuple[Array, Array]:
    """For each Sum, a row of its low end, its high end and where its log weights start (or -1); and those weights."""
    weights = [np.zeros(0) if factor.log_weights is None else factor.log_weights for factor in sums]
    starts = starts_of([len(own) for own in weights]).tolist()
    rows = [(s.low, s.high, -1 if s.log_weights is None else start) for s, start in zip(sums, starts)]
    return np.array(rows, np.int64).reshape(-1, 3), joined(weights, float)


def arc_kinds(tables: Tables) -> Array:
    """An arc joins a table to one of its variables. Its kind counts through the axes of each array in turn."""
    return spans(starts_of([array.ndim for array in tables.arrays])[tables.ids], tables.arities)


def scopes(model: Model) -> tuple[Array, Array]:
    """`starts` and `variables`: factor f reads variables[starts[f] : starts[f + 1]], perhaps one of them twice."""
    others = [factor.terms.variables for factor in model.sums] + [factor.variables for factor in model.compiled]
    lengths = joined([model.tables.arities, np.array([len(scope) for scope in others], np.int64)])
    return starts_of(lengths), joined([model.tables.variables, *others])
