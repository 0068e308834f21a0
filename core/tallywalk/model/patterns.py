"""Recognising the kinds of factor and of model that some method is made for, however the spec wrote them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tallywalk.model import Model, Sum
from tallywalk.model.factors import Array
from tallywalk.model.graph import breadth_first, graph_of_edges
from tallywalk.model.simplify import unary_log_weights

MOST_PAIRS = 200_000  # to gather into cliques
LARGEST_LOG_ACTIVITY = 500.0  # so that its exponential is a normal float
ROUNDING = 1e-12  # log weights this close are taken to be equal


def asks_equal(array: Array) -> bool:
    """Whether the table is on a pair, and depends only on whether their values are equal."""
    if array.ndim != 2 or array.shape[0] != array.shape[1] or len(array) < 2:
        return False
    return bool((array == np.where(np.eye(len(array), dtype=bool), array[0, 0], array[0, 1])).all())


def must_differ(array: Array) -> bool:
    """Whether the table is on a pair, and forbids equal values."""
    return array.ndim == 2 and bool((array.diagonal() == -np.inf).all())


def zero_boxes(array: Array) -> Iterator[list[Array]]:
    """Boxes that cover just the table's zeros, each as large as it can be. A box has a mask for each axis."""
    is_zero = array == -np.inf
    uncovered = is_zero.copy()
    while uncovered.any():
        box = [
            np.arange(size) == at for size, at in zip(array.shape, np.unravel_index(uncovered.argmax(), array.shape))
        ]
        for axis, size in enumerate(array.shape):
            slab = is_zero[np.ix_(*box[:axis], np.arange(size), *box[axis + 1 :])]
            box[axis] = np.moveaxis(slab, axis, 0).reshape(size, -1).all(axis=1)
        uncovered[np.ix_(*box)] = False
        yield box


def is_global(factor: Sum, model: Model) -> bool:
    return 4 * len(np.unique(factor.terms.variables)) > model.variable_count


def failures(factor: Sum) -> list[Array] | None:
    """If it rules out just the total at which every term is least, or every one greatest: where each term is so."""
    terms = factor.terms
    ends = np.array([(array.min(), array.max()) for array in terms.arrays], np.int64).reshape(-1, 2)
    least, most = ends[terms.ids].sum(axis=0).tolist()
    window = max(factor.low, least), min(factor.high, most)
    if factor.log_weights is not None or window not in ((least + 1, most), (least, most - 1)):
        return None
    failing = [array == own[int(window[0] == least)] for array, own in zip(terms.arrays, ends)]
    return [failing[number] for number in terms.ids]


def is_at_most_one(factor: Sum) -> bool:
    """Whether the Sum is a plain "at most one" over 0/1 terms on single variables."""
    bits = all(array.ndim == 1 and array.min() == 0 and array.max() <= 1 for array in factor.terms.arrays)
    return factor.log_weights is None and factor.low <= 0 and factor.high == 1 and bits


@dataclass(frozen=True, eq=False)
class AtMostOne:
    """A model whose factors all say "at most one of these", whether as tables, Sums or conflicting pairs.

    Variable v is picked when it holds `chosen[v]`, which multiplies the weight by its activity.
    """

    groups: list[Array]
    chosen: Array
    log_activities: Array

    @staticmethod
    def of(model: Model) -> "AtMostOne | None":
        tables = model.tables.wide
        if (model.sizes != 2).any():
            return None
        of_arrays = [_read_table(array) for array in tables.arrays]
        readings = [*(of_arrays[table] for table in tables.ids), *map(_read_sum, model.sums)]
        groups = [*np.split(tables.variables, tables.starts[1:])[:-1], *(s.terms.variables for s in model.sums)]
        unary, chosen = unary_log_weights(model).reshape(-1, 2), np.full(model.variable_count, -1)
        for group, reading in zip(groups, readings):
            if reading is None or (chosen[group] == 1 - reading[0]).any():
                return None
            chosen[group] = reading[0]
            unary[group, reading[0]] += reading[1]
        chosen = np.where(chosen < 0, unary.argmin(axis=1), chosen)
        everything = np.arange(len(chosen))
        log_activities = unary[everything, chosen] - unary[everything, 1 - chosen]
        if not (log_activities <= LARGEST_LOG_ACTIVITY).all():
            return None
        pairs = [group for group in groups if len(group) == 2]
        gathered = _cliques(pairs) if len(pairs) <= MOST_PAIRS else pairs
        return AtMostOne([*(group for group in groups if len(group) != 2), *gathered], chosen, log_activities)


def _read_table(array: Array) -> tuple[Array, Array] | None:
    """The chosen values and their log weights, if the table allows one joint value and its neighbours, and no more."""
    allowed = np.argwhere(array > -np.inf)
    if len(allowed) != array.ndim + 1:
        return None
    none = (2 * allowed.sum(axis=0) > len(allowed)).astype(np.int64)
    log_weights = array[tuple((none ^ np.eye(array.ndim + 1, array.ndim, dtype=np.int64)).T)]
    return (1 - none, log_weights[:-1] - log_weights[-1]) if log_weights.min() > -np.inf else None


def _read_sum(factor: Sum) -> tuple[Array, Array] | None:
    """As `_read_table`, for a Sum in which any one term, and no two, may leave the same end of its range."""
    if factor.log_weights is not None or len(factor.terms) < 2:
        return None
    entries = np.array(factor.terms.arrays)[factor.terms.ids]
    for terms, low, high in ((entries, factor.low, factor.high), (-entries, -factor.high, -factor.low)):
        least, rises = int(terms.min(axis=1).sum()), np.sort(np.ptp(terms, axis=1))
        if low <= least and least + rises[-1] <= high < least + rises[0] + rises[1]:
            return terms.argmax(axis=1), np.zeros(len(terms))
    return None


def _cliques(pairs: list[Array]) -> list[Array]:
    """Cliques that cover the pairs, grown greedily. From a line graph this recovers most vertices."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for u, v in np.array(pairs).tolist():
        neighbours[u].add(v)
        neighbours[v].add(u)
    uncovered, cliques = {u: set(others) for u, others in neighbours.items()}, []
    for u, others in uncovered.items():
        while others:
            clique = [u, min(others)]
            common = neighbours[u] & neighbours[clique[1]]
            while common:
                clique.append(min(common & others or common))
                common &= neighbours[clique[-1]]
            for member in clique:
                uncovered[member].difference_update(clique)
            cliques.append(np.array(clique))
    return cliques


@dataclass(frozen=True, eq=False)
class Ferromagnet:
    """A Potts or Ising model. A state weighs exp(the couplings of the edges whose ends agree), all positive.

    The last vertex is a ghost that holds the colour `favoured`; edges to it are the field. With two colours, a
    `flipped` variable names them the other way round, which covers antiferromagnets on bipartite graphs.
    """

    colours: int
    ends: Array  # [edge, 2]
    couplings: Array
    favoured: int
    flipped: Array

    @staticmethod
    def of(model: Model) -> "Ferromagnet | None":
        tables, count = model.tables.wide, model.variable_count
        colours, unary = int(model.sizes[0]), unary_log_weights(model)
        if model.sums or colours < 2 or (model.sizes != colours).any() or (tables.arities != 2).any():
            return None
        arrays = np.array(tables.arrays).reshape(-1, colours, colours)
        if not np.isfinite(arrays).all() or not np.isfinite(unary).all():
            return None
        # Split each table into a part on each variable, and a coupling times [equal ends].
        by_row, by_column = arrays.mean(axis=2), arrays.mean(axis=1)
        centred = arrays - by_row[:, :, None] - by_column[:, None] + by_row.mean(axis=1)[:, None, None]
        couplings = centred[:, 0, 0] - centred[:, 0, 1]
        if (abs(centred - couplings[:, None, None] * (np.eye(colours) - 1 / colours)) > ROUNDING).any():
            return None
        pairs, unary = tables.variables.reshape(-1, 2), unary.reshape(count, colours)
        np.add.at(unary, pairs[:, 0], by_row[tables.ids])
        np.add.at(unary, pairs[:, 1], by_column[tables.ids])

        favoured = int((unary - unary.min(axis=1, keepdims=True)).max(axis=0).argmax())
        others = np.delete(unary, favoured, axis=1)
        if np.ptp(others, axis=1).max() > ROUNDING:
            return None
        ends = np.concatenate([pairs, np.column_stack([np.arange(count), np.full(count, count)])])
        couplings = np.concatenate([couplings[tables.ids], unary[:, favoured] - others[:, 0]])
        ends, couplings = ends[abs(couplings) > ROUNDING], couplings[abs(couplings) > ROUNDING]
        flipped = None if colours > 2 and (couplings < 0).any() else _flips(count + 1, ends, couplings < 0)
        return None if flipped is None else Ferromagnet(colours, ends, abs(couplings), favoured, flipped[:-1])


def _flips(count: int, ends: Array, opposed: Array) -> Array | None:
    """Vertices to flip, never the last, so that just the `opposed` edges have one end flipped. None if none do."""
    # In the double cover, vertex 2 v + 1 is v flipped.
    ones, others = 2 * ends[:, 0], 2 * ends[:, 1] + opposed
    cover = graph_of_edges(2 * count, np.append(ones, ones + 1), np.append(others, others ^ 1))
    plain, flipped = breadth_first(cover, np.roll(np.arange(2 * count), 2))[1].reshape(-1, 2).T
    return None if (plain == flipped).any() else flipped < plain
