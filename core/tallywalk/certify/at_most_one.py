"""Recognising a model whose factors all say "at most one of these", whether as tables, Sums or conflicting pairs."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tallywalk.model import Model, Sum
from tallywalk.model.factors import Array
from tallywalk.model.simplify import unary_log_weights

MOST_PAIRS = 200_000  # to gather into cliques
LARGEST_LOG_ACTIVITY = 500.0  # so that its exponential is a normal float


@dataclass(frozen=True, eq=False)
class AtMostOne:
    """Variable v is picked when it holds `chosen[v]`, which multiplies the weight by its activity."""

    groups: list[Array]
    chosen: Array
    log_activities: Array

    @staticmethod
    def of(model: Model) -> "AtMostOne | None":
        tables = model.tables.select(model.tables.arities > 1)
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
