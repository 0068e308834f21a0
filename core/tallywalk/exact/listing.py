"""Listing the valid states of a Model that has few, however large its product space is."""

from collections.abc import Generator
from functools import partial

import numpy as np

from tallywalk.budget import Budget
from tallywalk.clock import Clock
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive
from tallywalk.exact.backtracking import Backtracking
from tallywalk.exact.normal_form import lifted
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.solver.evidence import Evidence, Turns, attempts
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import normalised
from tallywalk.wording import counted

MOST_STATES = 2048  # for which a matrix between states is quick to work with
MOST_CELLS = 4_000_000  # states times variables
LISTING_WORK = 2e9


def listed(part: Part, query: Query) -> Generator[Evidence, None, Array]:
    def attempt(budget: Budget) -> Array:
        if (states := _search(part.model, MOST_CELLS // (1 + part.model.variable_count), budget)) is None:
            raise Inconclusive("the valid states are too many to list")
        return states

    return attempts(query, attempt)


def start(part: Part, query: Query) -> Turns:
    if not len(states := (yield from listed(part, query))):
        yield Evidence("exact", -np.inf, basis="a search that left no state untried")
    law = normalised(log_weights := part.model.log_weights(states))
    chosen = states.astype(np.uint16)[part.generator("listed").choice(len(states), query.samples, p=law)]
    basis = f"perfect samples, from a list of the {counted(len(states), 'valid state')}"
    yield Evidence("exact", float(np.logaddexp.reduce(log_weights)), basis=basis, states=chosen)


engine = Engine(start, "exact", answers=("samples",))


def product_states(model: Model) -> Array:
    """Every assignment, valid or not, as [state, variable] in C order."""
    return np.indices(model.sizes.tolist()).reshape(model.variable_count, int(model.sizes.prod())).T


def list_states(model: Model, clock: Clock, most: int = MOST_STATES, work: float = LISTING_WORK) -> Array | None:
    """Every state of positive weight, in C order. None if there are over `most`, or finding them takes over `work`."""
    if model.log_constant == -np.inf:
        return np.zeros((0, model.variable_count), np.int64)
    if not model.variable_count:
        return np.zeros((int(model.log_weights(np.zeros((1, 0), np.int64))[0] > -np.inf), 0), np.int64)
    most = max(1, min(most, MOST_CELLS // model.variable_count))
    return Budget(work, clock).attempt(work, partial(_search, model, most))


def _search(model: Model, most: int, budget: Budget) -> Array | None:
    search, batches, found = Backtracking(lifted(model, budget), most + 1), [], 0
    while not search.finished:
        batches.append(search.advance(budget)[:, : model.variable_count])
        if (found := found + len(batches[-1])) > most:
            return None
    states = np.concatenate(batches)
    return states[np.lexsort(states.T[::-1])]
