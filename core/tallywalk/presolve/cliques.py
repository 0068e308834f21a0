"""A coupling that is the same between every two of many two-valued variables is a function of their total.

So a penalty on (sum - k)^2 that was multiplied out, or a mean field, becomes a Sum again.
"""

from dataclasses import replace

import numpy as np

from tallywalk.budget import Budget
from tallywalk.model import Model, Sum, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import stored_entries
from tallywalk.model.graph import breadth_first, graph_of_edges
from tallywalk.model.simplify import unary_log_weights
from tallywalk.model.whole import is_whole
from tallywalk.presolve.rewriting import Rewritten

LEAST_MEMBERS = 12  # a smaller clique fits in one mini-bucket
COUNTED = np.array([0, 1])


def cliques_as_sums(model: Model, budget: Budget) -> Rewritten | None:
    tables, rewritten = model.tables, model
    entries, offsets = stored_entries(tables, np.float64)
    is_pair = (tables.arities == 2) & (np.diff(offsets) == 4)[tables.ids]
    pairs = np.flatnonzero(is_pair & (model.sizes[tables.variables[tables.starts[:-1]]] == 2))
    corners = entries[offsets[tables.ids[pairs], None] + np.arange(4)]
    pairs, corners = (own[np.isfinite(corners).all(axis=1)] for own in (pairs, corners))
    couplings, kinds, counts = np.unique(corners @ [1, -1, -1, 1], return_inverse=True, return_counts=True)
    kept = np.ones(len(tables), bool)
    for kind in np.flatnonzero(2 * counts >= LEAST_MEMBERS * (LEAST_MEMBERS - 1)):
        budget.record(100.0 * (len(pairs) + model.variable_count))
        own, weights = pairs[kinds == kind], corners[kinds == kind]
        ends = tables.variables[tables.starts[own, None] + np.arange(2)]
        for members, edges in _cliques(ends, model.variable_count):
            kept[own[edges]] = False
            rewritten = _with_sum(rewritten, members, ends[edges], weights[edges], couplings[kind])
    if kept.all() or is_whole(model):  # the Sum's weights would be too large to keep every digit
        return None
    is_kept = np.append(kept, np.ones(len(rewritten.tables) - len(kept), bool))
    return Rewritten(replace(rewritten, tables=rewritten.tables.select(is_kept)))


def _cliques(ends: Array, count: int) -> list[tuple[Array, Array]]:
    """The members and the edges of each component that is large, and in which every two are joined just once."""
    if np.bincount(ends.ravel()).max() < LEAST_MEMBERS - 1:
        return []
    graph = graph_of_edges(count, *ends.T)
    labels = breadth_first(graph, np.arange(count))[1]
    members = np.bincount(labels)
    arcs, distinct_arcs = (
        np.bincount(labels[ends.ravel()], None, len(members)),
        np.bincount(labels, np.diff(graph.starts)),
    )
    complete = (members >= LEAST_MEMBERS) & (arcs == members * (members - 1)) & (distinct_arcs == arcs)
    return [(np.flatnonzero(labels == label), labels[ends[:, 0]] == label) for label in np.flatnonzero(complete)]


def _with_sum(model: Model, members: Array, ends: Array, corners: Array, coupling: float) -> Model:
    """The Sum takes the members' mean field too. Apart, the two could be huge, and cancel in float32."""
    rises = np.bincount(ends.ravel(), (corners[:, [2, 1]] - corners[:, :1]).ravel())[members]
    unary, firsts = unary_log_weights(model), starts_of(model.sizes)[members]
    mean = float(np.mean(rises + unary[firsts + 1] - unary[firsts]))
    totals = np.arange(len(members) + 1)
    log_weights = corners[:, 0].sum() + mean * totals + coupling * totals * (totals - 1) / 2
    factor = Sum(Tables.of(((variable,), COUNTED) for variable in members), 0, len(members), log_weights)
    fields = Tables.of(((variable,), COUNTED * (rise - mean)) for variable, rise in zip(members, rises))
    return replace(model, tables=model.tables + fields, sums=(*model.sums, factor))
