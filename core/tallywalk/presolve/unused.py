"""A variable that no factor reads becomes one weight, so that its many values are never laid out."""

from dataclasses import replace

import numpy as np

from tallywalk.model import Model, Tables
from tallywalk.model.factors import Array
from tallywalk.model.flat import scopes
from tallywalk.presolve.rewriting import Rewritten

FEWEST_VALUES = 256


def set_aside_unused(model: Model) -> Rewritten | None:
    is_read = np.bincount(scopes(model)[1], minlength=model.variable_count) > 0
    if not len(unused := np.flatnonzero((model.sizes >= FEWEST_VALUES) & ~is_read & ~model.is_hidden)):
        return None
    sizes = model.sizes.copy()
    sizes[unused] = 1
    weights = Tables.of(((variable,), np.log(model.sizes[[variable]], dtype=float)) for variable in unused.tolist())

    def way_back(states: Array, rng: np.random.Generator) -> Array:
        states[:, unused] = rng.integers(model.sizes[unused], size=(len(states), len(unused)))
        return states

    return Rewritten(replace(model, sizes=sizes, tables=model.tables + weights), way_back)
