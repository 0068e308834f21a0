"""Valid states that lie far apart, as starts for chains that are to be compared."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from tallywalk.analysis.sampling import draw
from tallywalk.analysis.starting import other_states
from tallywalk.budget import Budget
from tallywalk.errors import Inconclusive
from tallywalk.model import Proposal
from tallywalk.model.factors import Array
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

ORDERED = 3
TYPICAL = 6
SEARCH_WORK = 5e7


def dispersed_states(whole: Part, query: Query, first: Array, count: int) -> Array:
    """`first`, ordered states, states typical of the target, and searched ones, as far as each kind can be had.

    The typical ones are the solver's samples, which can reach a mode that no search or chain would.
    """
    model, budget = whole.model, Budget(2 * TUNING.cheap_work, whole.clock)
    ends = np.unique(np.linspace(0, model.sizes.max() - 1, ORDERED).astype(np.int64))
    ordered = np.minimum(ends[:, None], model.sizes - 1)
    states = [first, *ordered[model.log_weights(ordered) > -np.inf]]
    with suppress(Inconclusive):
        states += list(draw(model, replace(query, budget=budget, epsilon=0.5, proposal=Proposal()), TYPICAL)[0])
    states += other_states(whole, count - len(states), SEARCH_WORK)
    return np.array(states)[np.arange(count) % len(states)]
