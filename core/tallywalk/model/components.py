"""The independent parts of a Model."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from tallywalk.model import Compiled, Model, Sum, Tables
from tallywalk.model.factors import Array
from tallywalk.model.flat import grouped, scopes
from tallywalk.model.graph import breadth_first, graph_of_edges


def components(model: Model, lumped_states: int = 0) -> list[tuple[Array, Model]]:
    """The variables and the model of each independent part. Z is exp(log_constant) times the product of theirs.

    The variables that are in one-variable tables at most form one part, the last, with any factor on no variable.
    The other parts that have at most `lumped_states` states form one part too, which saves handling each.
    """
    count = model.variable_count
    starts, variables = scopes(model)
    widths = np.diff(starts)
    firsts = np.append(variables, count)[np.where(widths > 0, starts[:-1], len(variables))]
    graph = graph_of_edges(count + 1, np.repeat(firsts, widths), variables)
    linked = np.diff(graph.starts) > 0
    linked[variables[starts[len(model.tables)] :]] = True
    labels = np.where(linked, breadth_first(graph, np.arange(count + 1))[1], count)
    if lumped_states:
        is_small = np.bincount(labels[:count], np.log2(model.sizes), count + 1) <= np.log2(lumped_states)
        labels[linked & is_small[labels]] = -1
    used = np.unique(np.concatenate([labels[:count], labels[firsts]]))
    if len(used) == 1:
        return [(np.arange(count), replace(model, log_constant=0.0))]
    labels = np.searchsorted(used, labels)
    variable_starts, by_part = grouped(labels[:count], len(used))
    factor_starts, factors = grouped(labels[firsts], len(used))
    renamed = np.empty(count, np.int64)
    renamed[by_part] = np.arange(count) - variable_starts[labels[by_part]]
    local = model.renamed(renamed, model.sizes)
    tables, wide = local.tables, [*local.sums, *local.compiled]
    parts = []
    for part in range(len(used)):
        members = by_part[variable_starts[part] : variable_starts[part + 1]]
        own = factors[factor_starts[part] : factor_starts[part + 1]]
        others = [wide[factor] for factor in own[own >= len(tables)] - len(tables)]
        sums = tuple(factor for factor in others if isinstance(factor, Sum))
        compiled = tuple(factor for factor in others if isinstance(factor, Compiled))
        own_tables, hidden = tables.select(own[own < len(tables)]), np.flatnonzero(model.is_hidden[members])
        parts.append((members, Model(model.sizes[members], own_tables, sums, compiled, hidden=hidden)))
    return parts


def contents(model: Model) -> Hashable:
    """Equal for two models only if they give every state the same weight."""
    weights = [None if factor.log_weights is None else factor.log_weights.tobytes() for factor in model.sums]
    sums = ((_listed(factor.terms), factor.low, factor.high, own) for factor, own in zip(model.sums, weights))
    variables = model.sizes.tobytes(), model.hidden.tobytes()
    return variables, model.log_constant, _listed(model.tables), *sums, *map(call_key, model.compiled)


def call_key(call: Compiled) -> Hashable:
    return call.factor.score, call.variables.tobytes(), call.data.ints.tobytes(), call.data.reals.tobytes()


def _listed(tables: Tables) -> Hashable:
    return tuple(array.tobytes() for array in (tables.starts, tables.variables, tables.ids, *tables.arrays))
