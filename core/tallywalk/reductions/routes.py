"""The routes that a reduction's name stands for. `auto` stands for all that are unbiased and can be quick."""

from dataclasses import replace

import numpy as np

from tallywalk.chains.moves import cluster_moves
from tallywalk.model import Proposal
from tallywalk.model.factors import Array
from tallywalk.reductions.add_variables import FIRST_CAP, AddVariables
from tallywalk.reductions.context import Context
from tallywalk.reductions.mixture import Mixture
from tallywalk.reductions.schedule import Route
from tallywalk.reductions.tempering import AddConstraints, Anneal
from tallywalk.structure.flat import ranks_of
from tallywalk.structure.ordering import elimination_orders

FORWARD = ("auto", "add_variables", "add_constraints", "anneal")


def routes(context: Context, reduction: str) -> tuple[list[Route], list[Route]]:
    """Those that always get a pilot run, and those that get one if it looks worth the work."""
    if reduction == "add_constraints":
        return [AddConstraints(context)], []
    if reduction == "add_variables":
        return _joining(context)
    clusters = cluster_moves(context.model) if context.proposal.moves is None and context.device.runs_plugins else ()
    annealed: list[Route] = [Anneal(context), *([Anneal(context, clusters)] if clusters else [])]
    if reduction == "anneal":
        return annealed, []
    first, others = _joining(context)
    return first, others + annealed


def unconstrained(context: Context) -> Context:
    """The same problem with every choice left to the compiler, for routes that only check an answer."""
    if not context.names_chain and not context.keep_states and context.variable_order is None:
        return context
    free = replace(context, proposal=Proposal(), keep_states=False, variable_order=None)
    vars(free).update({name: getattr(context, name) for name in ("target", "lifted", "landscape")})
    return free


def _joining(context: Context) -> tuple[list[Route], list[Route]]:
    weighted = [AddVariables(context, name, order, True, FIRST_CAP) for name, order in _orders(context)]
    weighted.sort(key=lambda route: (route.buckets.splits, route.order_name != "sweep"))
    first: list[Route] = [weighted[0]]
    others: list[Route] = [*weighted[1:]]
    if not weighted[0].buckets.splits:
        return first, others
    landscape = context.landscape
    if len(landscape.modes) > 1 and landscape.complete:
        first.append(Mixture(context, weighted[0].order))
    elif len(landscape.modes) <= 1:  # with several modes, one set of beliefs would hide the rest
        guided = [AddVariables(context, route.order_name, route.order, False, 0) for route in weighted]
        first, others = [*first, guided[0]], [*others, *guided[1:]]
    return first, others


def _orders(context: Context) -> list[tuple[str, Array]]:
    model = context.lifted.model
    if context.variable_order is not None:
        return [("the spec's", _with_auxiliaries(context, context.variable_order))]
    orders: dict[bytes, tuple[str, Array]] = {}
    for name, order in elimination_orders(model):
        order = _with_auxiliaries(context, order[order < context.model.variable_count][::-1])
        orders.setdefault(order.tobytes(), (name, order))
    return list(orders.values())


def _with_auxiliaries(context: Context, order: Array) -> Array:
    """Each variable that stands for a term of a Sum joins as soon as that term's own variables have."""
    model, count = context.lifted.model, context.model.variable_count
    times = np.append(ranks_of(order), np.zeros(model.variable_count - count))
    if model.variable_count > count:
        tables = model.tables
        lasts = tables.variables[tables.starts[1:] - 1]
        ties = (lasts >= count) & (tables.arities > 1)
        times[lasts[ties]] = np.maximum.reduceat(times[tables.variables], tables.starts[:-1])[ties] + 0.5
    return np.argsort(times, kind="stable")
