"""The constraints of a Model as flat arrays, for propagation. Weights matter here only where they are zero.

A literal is one value of one variable: `starts[variable] + value`.
"""

from typing import NamedTuple

import numpy as np

from tallywalk.model import Model, Tables
from tallywalk.model.factors import Array, spans, starts_of
from tallywalk.model.flat import all_terms, arc_kinds, grouped, owners, stored_entries, stored_sums


class TableNetwork(NamedTuple):
    """The tables that hold a zero. An arc joins a table to one variable of its scope."""

    scope_starts: Array
    scope_variables: Array
    offsets: Array  # where each table starts in `allowed`
    allowed: Array
    arc_starts: Array  # by variable
    arc_tables: Array
    arc_wakes: Array  # while the variable has more values than this, the table can rule nothing out


class SumNetwork(NamedTuple):
    """The Sums. A term lists only its entries that are not 0, and a Sum lists its terms widest first."""

    lows: Array
    highs: Array
    offsets: Array  # where `allowed` tells of the totals from `low` up; -1 if the whole interval is allowed
    allowed: Array
    term_starts: Array  # by Sum
    term_sums: Array
    term_variables: Array
    term_widths: Array  # greatest entry less least entry
    entry_starts: Array  # by term
    entry_literals: Array
    entry_values: Array
    watch_starts: Array  # by literal
    watch_terms: Array  # the terms that have an entry for it


def tables_with_zeros(tables: Tables) -> Tables:
    entries, offsets = stored_entries(tables, np.float64)
    zeros_before = starts_of(entries == -np.inf)
    return tables.select(np.diff(zeros_before[offsets])[tables.ids] > 0)


def has_zeros(model: Model) -> bool:
    """Whether any state might be invalid."""
    return bool(model.sums or model.compiled or len(tables_with_zeros(model.tables)))


def table_network(tables: Tables, variable_count: int) -> TableNetwork:
    """`tables` are those that hold a zero, on two or more variables."""
    entries, offsets = stored_entries(tables, np.float64)
    # A value loses its support only if some line of the table is zero at every value left to the line's variable.
    wakes = [np.isinf(array).sum(axis).max() for array in tables.arrays for axis in range(array.ndim)]
    arc_starts, arcs = grouped(tables.variables, variable_count)
    return TableNetwork(
        tables.starts.astype(np.int64),
        tables.variables.astype(np.int64),
        offsets[tables.ids],
        entries > -np.inf,
        arc_starts,
        owners(tables.arities)[arcs],
        np.array(wakes, np.int64)[arc_kinds(tables)][arcs],
    )


def sum_network(model: Model) -> tuple[SumNetwork, Array]:
    """The network, and each term's least and greatest entry. Every term must be on one variable."""
    terms, sum_of = all_terms(model.sums)
    stored, stored_starts = stored_entries(terms, np.int64)
    extremes = np.stack([pick.reduceat(stored, stored_starts[:-1]) for pick in (np.minimum, np.maximum)], axis=1)
    widths = extremes[:, 1] - extremes[:, 0]
    order = np.lexsort((-widths[terms.ids], sum_of))
    terms = Tables(terms.starts, terms.variables[order], terms.ids[order], terms.arrays)
    # Only the entries that are not 0 are laid out: a term that counts one value has just one.
    firsts = np.searchsorted(nonzero := np.flatnonzero(stored), stored_starts)
    lengths = np.diff(firsts)[terms.ids]
    term_of, listed = owners(lengths), nonzero[spans(firsts[terms.ids], lengths)]
    literals = listed + (starts_of(model.sizes)[terms.variables] - stored_starts[terms.ids])[term_of]
    watch_starts, watches = grouped(literals, int(model.sizes.sum()))
    rows, log_weights = stored_sums(model.sums)
    lows, highs, offsets = rows.T.copy()
    network = SumNetwork(
        lows,
        highs,
        offsets,
        log_weights > -np.inf,
        starts_of(np.bincount(sum_of, minlength=len(model.sums))),
        sum_of,
        terms.variables,
        widths[terms.ids],
        starts_of(lengths),
        literals,
        stored[listed],
        watch_starts,
        term_of[watches],
    )
    return network, extremes[terms.ids]
