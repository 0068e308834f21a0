"""Theorems by which correlations decay, so that a model has one phase."""

import math

import numpy as np

from tallywalk.model import Model
from tallywalk.model.dobrushin import influence_bound
from tallywalk.model.simplify import unary_log_weights

HARD_CORE = np.array([[0, 0], [0, -np.inf]])


def has_one_phase(model: Model) -> bool:
    influence = influence_bound(model)
    return influence is not None and (influence < 1 or _is_below_the_tree_threshold(model))


def _is_below_the_tree_threshold(model: Model) -> bool:
    """For the hard-core model on any graph of degree D, at a fugacity below (D - 1)^(D - 1) / (D - 2)^D (Weitz)."""
    edges = model.tables.wide
    if (model.sizes != 2).any() or not all(np.array_equal(table, HARD_CORE) for table in edges.arrays):
        return False
    degree, (empty, full) = max(3, int(np.bincount(edges.variables).max())), unary_log_weights(model).reshape(-1, 2).T
    return bool((full < empty + (degree - 1) * math.log(degree - 1) - degree * math.log(degree - 2)).all())
