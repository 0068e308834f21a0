"""Orders in which to eliminate variables (first eliminated first)."""

from collections.abc import Iterator

import numpy as np

from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.graph import graph_of_cliques, local_scopes
from tallywalk.model.greedy_orders import least_fill_order, least_front_order

FILL_EFFORT = 500_000
FILL_EFFORT_PER_VARIABLE = 30


def elimination_orders(model: Model) -> Iterator[tuple[str, Array]]:
    """A few named orders, the quickest to find first. Each takes time near linear in the size of the model."""
    yield "declared", np.arange(model.variable_count)[::-1].copy()
    factors = local_scopes(model)
    graph = graph_of_cliques(model.variable_count, *factors)
    if len(graph.neighbours) == 0:
        return
    sweep = least_front_order(graph, factors, model.sizes)
    yield "sweep", sweep
    order = least_fill_order(graph, sweep, FILL_EFFORT + FILL_EFFORT_PER_VARIABLE * model.variable_count)
    if not np.array_equal(order, sweep):
        yield "min-fill", order
