"""Listing tables by the variables that they touch, each link marked with its kind."""

import math
from collections.abc import Sequence

import numpy as np

from tallywalk.chains.kernels.layout import BINARY, EQUAL, GATHER, HARD, INDICATOR, Links
from tallywalk.model import Sum, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import all_terms, arc_kinds, grouped, joined, owners
from tallywalk.model.patterns import asks_equal, is_at_most_one


def finite(log_weights: Array, dtype: type = np.float32) -> Array:
    """Log weights as kernels store them."""
    return np.maximum(log_weights, HARD).astype(dtype)


def peak_of(log_weights: Array) -> float:
    """The largest log weight, or 0 if every weight is zero."""
    peak = float(log_weights.max(initial=-np.inf))
    return peak if peak > -np.inf else 0.0


def link_factors(tables: Tables, sizes: Array, ranks: Array, entries: Array) -> Links:
    """`entries` is `tables.arrays` end to end. Each link's owner is its table's rank."""
    kinds = [(kind, 0) for array in tables.arrays for kind in _kinds(array)]
    return _link(tables, sizes, ranks, entries, kinds)


def link_terms(sums: Sequence[Sum], sizes: Array) -> Links:
    """The terms of all Sums. Each link's owner is its Sum."""
    (terms, sum_of), kinds = all_terms(sums), []
    for factor in sums:
        plain = is_at_most_one(factor)
        for array in factor.terms.arrays:
            kinds += [(INDICATOR, int(array.argmax())) if plain and array.sum() == 1 else (GATHER, 0)] * array.ndim
    return _link(terms, sizes, sum_of, joined(terms.arrays), kinds)


def _kinds(array: Array) -> list[int]:
    if array.ndim != 2:
        return [GATHER] * array.ndim
    return [EQUAL] * 2 if asks_equal(array) else [BINARY if other == 2 else GATHER for other in array.shape[::-1]]


def _link(tables: Tables, sizes: Array, table_owners: Array, entries: Array, kinds: list[tuple[int, int]]) -> Links:
    """A link for each variable of each table. `kinds` has the KIND and the KEY for each axis of each array."""
    arcs, (starts, by_site) = arc_kinds(tables), grouped(tables.variables, len(sizes))
    strides = [math.prod(array.shape[axis + 1 :]) for array in tables.arrays for axis in range(array.ndim)]
    table, (kind, key) = owners(tables.arities)[by_site], np.reshape(kinds, (-1, 2))[arcs[by_site]].T
    offsets = starts_of([array.size for array in tables.arrays])[tables.ids[table]]
    rows = [by_site, tables.starts[table], tables.starts[table + 1], offsets, kind, table_owners[table], key]
    scopes = np.stack([tables.variables, np.array(strides)[arcs]], 1)
    return Links(starts.astype(np.uint32), np.stack(rows, 1).astype(np.uint32), scopes.astype(np.uint32), entries)
