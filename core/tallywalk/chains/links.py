"""Listing tables by the variables that they touch, and recognising the kinds that kernels read quickly."""

from collections.abc import Sequence

import numpy as np

from tallywalk.chains.kernels.layout import (
    BINARY,
    EQUAL,
    FIRST,
    GATHER,
    HARD,
    INDICATOR,
    KEY,
    KIND,
    OFFSET,
    OWN,
    OWNER,
    ROW,
    STOP,
    Links,
)
from tallywalk.model import Sum, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import all_terms, joined, owners


def finite(log_weights: Array, dtype: type = np.float32) -> Array:
    """Log weights as kernels store them."""
    return np.maximum(log_weights, HARD).astype(dtype)


def peak_of(log_weights: Array) -> float:
    """The largest log weight, or 0 if every weight is zero."""
    peak = float(log_weights.max(initial=-np.inf))
    return peak if peak > -np.inf else 0.0


def link(tables: Tables, sizes: Array, table_owners: Array, entries: Array) -> Links:
    """A link for each variable of each table, all of kind GATHER. `entries` is `tables.arrays` end to end."""
    table = owners(tables.arities)
    ends = tables.starts[1:][table]
    strides, after = np.ones(len(table), np.int64), np.arange(len(table)) + 1
    while (inside := after < ends).any():
        strides[inside] *= sizes[tables.variables[after[inside]]]
        after += 1
    by_site = np.argsort(tables.variables, kind="stable")
    table = table[by_site]
    rows = np.zeros((len(table), KEY + 1), np.uint32)
    rows[:, OWN], rows[:, FIRST], rows[:, STOP] = by_site, tables.starts[table], tables.starts[table + 1]
    rows[:, OFFSET] = starts_of([array.size for array in tables.arrays])[tables.ids[table]]
    rows[:, OWNER] = table_owners[table]
    starts = starts_of(np.bincount(tables.variables, minlength=len(sizes)))
    return Links(
        starts.astype(np.uint32), rows, np.stack([tables.variables, strides], axis=1).astype(np.uint32), entries
    )


def link_factors(tables: Tables, sizes: Array, ranks: Array, entries: Array) -> Links:
    links = link(tables, sizes, ranks, entries)
    rows = links.rows
    pair = rows[:, STOP] - rows[:, FIRST] == 2
    other = links.scopes[np.where(pair, 2 * rows[:, FIRST] + 1 - rows[:, OWN], 0), ROW]
    equal = np.array([_asks_equal(array) for array in tables.arrays], bool)[_array_ids(tables, rows)]
    rows[:, KIND] = np.where(equal, EQUAL, np.where(pair & (sizes[other] == 2), BINARY, GATHER))
    return links


def link_terms(sums: Sequence[Sum], sizes: Array) -> Links:
    """The terms of all Sums. Each link's owner is its Sum."""
    terms, sum_of = all_terms(sums)
    links = link(terms, sizes, sum_of, joined(terms.arrays, np.int64))
    keys = np.array([key for factor in sums for key in _indicator_keys(factor)], np.int64)[
        _array_ids(terms, links.rows)
    ]
    links.rows[:, KEY], links.rows[:, KIND] = np.maximum(keys, 0), np.where(keys >= 0, INDICATOR, GATHER)
    return links


def is_at_most_one(factor: Sum) -> bool:
    """Whether the Sum is a plain "at most one" over 0/1 terms on single variables."""
    bits = all(array.ndim == 1 and array.min() == 0 and array.max() <= 1 for array in factor.terms.arrays)
    return factor.log_weights is None and factor.low <= 0 and factor.high == 1 and bits


def _indicator_keys(factor: Sum) -> list[int]:
    """For each of the Sum's arrays, the one value that it picks out, or -1."""
    plain = is_at_most_one(factor)
    return [int(array.argmax()) if plain and array.sum() == 1 else -1 for array in factor.terms.arrays]


def _array_ids(tables: Tables, rows: Array) -> Array:
    return np.repeat(tables.ids, tables.arities)[rows[:, OWN]]


def _asks_equal(array: Array) -> bool:
    if array.ndim != 2 or array.shape[0] != array.shape[1] or len(array) < 2:
        return False
    return bool((array == np.where(np.eye(len(array), dtype=bool), array[0, 0], array[0, 1])).all())
