"""What a pass returns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tallywalk.model import Model
from tallywalk.model.factors import Array

WayBack = Callable[[Array, np.random.Generator], Array]


class Rewritten(NamedTuple):
    """The variables keep their numbers. One that is gone has a single value, and new ones come last.

    `way_back` takes `states[sample, variable]` of `model`, and gives those of the model before.
    """

    model: Model
    way_back: WayBack = lambda states, rng: states
    is_formula: bool = False  # whether most of the model was clauses
