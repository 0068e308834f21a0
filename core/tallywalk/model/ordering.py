"""Orders in which to eliminate variables (first eliminated first), and the reverse, in which they join."""

from collections.abc import Iterator

import numpy as np

from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.flat import ranks_of
from tallywalk.model.graph import graph_of_cliques, local_scopes
from tallywalk.model.greedy_orders import least_fill_order, least_front_order

FILL_EFFORT = 500_000
FILL_EFFORT_PER_VARIABLE = 30
CLOSING_WORK = 5e7


def elimination_orders(model: Model) -> Iterator[tuple[str, Array]]:
    """A few named orders, the quickest to find first. Each takes time near linear in the size of the model."""
    yield "declared", np.arange(model.variable_count)[::-1].copy()
    factors = local_scopes(model)
    graph = graph_of_cliques(model.variable_count, *factors)
    if len(graph.neighbours) == 0:
        return
    sweep = least_front_order(graph, factors, model.sizes)
    yield "sweep", sweep
    for name, ties in (("min-fill", sweep), ("second min-fill", sweep[::-1].copy())):
        order = least_fill_order(graph, ties, FILL_EFFORT + FILL_EFFORT_PER_VARIABLE * model.variable_count)
        if not np.array_equal(order, ties):
            yield name, order


def sweep_order(model: Model) -> Array:
    """The order "sweep" or, where no variables are neighbours, first to last."""
    return next((order for name, order in elimination_orders(model) if name == "sweep"), np.arange(len(model.sizes)))


def joining_orders(model: Model, count: int) -> dict[str, Array]:
    """Distinct orders by name. The variables from `count` on stand for terms of Sums."""
    orders: dict[bytes, tuple[str, Array]] = {}
    for name, order in elimination_orders(model):
        order = with_auxiliaries(model, count, order[order < count][::-1])
        orders.setdefault(order.tobytes(), (name, order))
    if (closing := _closing_order(model, count)) is not None:
        order = with_auxiliaries(model, count, closing)
        orders.setdefault(order.tobytes(), ("equation-closing", order))
    named = dict(orders.values())
    order = named[name := "sweep" if "sweep" in named else "declared"]  # a witness needs a second as good
    return named | {f"reversed {name}": with_auxiliaries(model, count, order[order < count][::-1])}


def _closing_order(model: Model, count: int) -> Array | None:
    """Next is the variable that does most to complete Sums with a fixed total, so that a dead end shows early."""
    equations = [factor.terms.variables for factor in model.sums if factor.low == factor.high]
    if len(equations) < 3 or len(equations) * model.variable_count * count > CLOSING_WORK:
        return None
    open_terms = np.zeros((len(equations), model.variable_count))
    for row, variables in zip(open_terms, equations):
        row[variables] = 1
    waiting, order = np.arange(model.variable_count) < count, []
    for _ in range(count):
        urgency = np.maximum(open_terms.sum(axis=1), 1) ** -2 @ open_terms
        order.append(chosen := int(np.argmax(np.where(waiting, urgency, -1))))
        waiting[chosen], open_terms[:, chosen] = False, 0
    return np.array(order)


def with_auxiliaries(model: Model, count: int, order: Array) -> Array:
    """Each variable that stands for a term of a Sum joins as soon as that term's own variables have."""
    times = np.append(ranks_of(order), np.zeros(model.variable_count - count))
    if model.variable_count > count:
        tables = model.tables
        lasts = tables.variables[tables.starts[1:] - 1]
        ties = (lasts >= count) & (tables.arities > 1)
        times[lasts[ties]] = np.maximum.reduceat(times[tables.variables], tables.starts[:-1])[ties] + 0.5
    return np.argsort(times, kind="stable")
