"""Orders in which variables can join: each is an elimination order, reversed."""

import numpy as np

from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.structure.flat import ranks_of
from tallywalk.structure.ordering import elimination_orders


def joining_orders(model: Model, count: int, given: Array | None) -> dict[str, Array]:
    """Distinct orders by name, or only the `given` one. The variables from `count` on stand for terms of Sums."""
    if given is not None:
        return {"the spec's": _with_auxiliaries(model, count, given)}
    orders: dict[bytes, tuple[str, Array]] = {}
    for name, order in elimination_orders(model):
        order = _with_auxiliaries(model, count, order[order < count][::-1])
        orders.setdefault(order.tobytes(), (name, order))
    return dict(orders.values())


def _with_auxiliaries(model: Model, count: int, order: Array) -> Array:
    """Each variable that stands for a term of a Sum joins as soon as that term's own variables have."""
    times = np.append(ranks_of(order), np.zeros(model.variable_count - count))
    if model.variable_count > count:
        tables = model.tables
        lasts = tables.variables[tables.starts[1:] - 1]
        ties = (lasts >= count) & (tables.arities > 1)
        times[lasts[ties]] = np.maximum.reduceat(times[tables.variables], tables.starts[:-1])[ties] + 0.5
    return np.argsort(times, kind="stable")
