"""Passes that put a Model in a simpler form with the same Z."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tallywalk.model import Compiled, Model, Sum, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import grouped, owners, scopes, unary_entries
from tallywalk.model.graph import breadth_first, graph_of_edges
from tallywalk.model.network import tables_with_zeros
from tallywalk.model.propagation import ALIVE, is_settled, problem_of, propagate


def unary_log_weights(model: Model) -> Array:
    """The sum of the one-variable tables, at `starts_of(sizes)[variable] + value`."""
    _, literals, log_weights = unary_entries(model.tables.select(model.tables.arities == 1), model.sizes, np.float64)
    return np.bincount(literals, log_weights, int(model.sizes.sum())).astype(np.float64)


def lift_terms(model: Model) -> Model:
    """A model whose terms are each on one variable.

    A wider term becomes an appended variable, which a 0/1 table ties to the term's value.
    """
    if all(len(factor.terms.variables) == len(factor.terms) for factor in model.sums):
        return model
    sizes, ties, sums = model.sizes.tolist(), [], []
    lifted: dict[int, tuple[Array, Array]] = {}
    for factor in model.sums:
        terms: list[tuple[Sequence[int], Array]] = []
        for scope, array in factor.terms:
            if len(scope) == 1:
                terms.append((scope, array))
                continue
            if id(array) not in lifted:
                values = np.unique(array)
                lifted[id(array)] = values, np.where(array[..., None] == values, 0.0, -np.inf)
            values, tie = lifted[id(array)]
            ties.append(((*scope, len(sizes)), tie))
            terms.append(((len(sizes),), values))
            sizes.append(len(values))
        sums.append(replace(factor, terms=Tables.of(terms)))
    return replace(model, sizes=np.array(sizes), tables=model.tables + Tables.of(ties), sums=tuple(sums))


def possible_literals(model: Model) -> Array | None:
    """Which literals propagation leaves, or None if it proves Z = 0."""
    literal_count = int(model.sizes.sum())
    if model.log_constant == -np.inf:
        return None
    if not model.sums and not len(tables_with_zeros(model.tables)):
        return np.ones(literal_count, bool)
    problem = problem_of(lift_terms(model))
    if not is_settled(problem) and not propagate(*problem):
        return None
    return problem.domains.status[:literal_count] == ALIVE


def prune(model: Model) -> Model:
    """The same weights, with one-variable tables that are zero at the values which propagation rules out."""
    possible = possible_literals(model)
    if possible is None:
        return replace(model, log_constant=-np.inf)
    if possible.all():
        return model
    starts, masks = starts_of(model.sizes), np.where(possible, 0.0, -np.inf)
    narrowed = np.unique(owners(model.sizes)[~possible & (unary_log_weights(model) > -np.inf)])
    if not len(narrowed):
        return model
    tables = Tables.of(((variable,), masks[starts[variable] : starts[variable + 1]]) for variable in narrowed)
    return replace(model, tables=model.tables + tables)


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
    tables = replace(model.tables, variables=renamed[model.tables.variables])
    wide: list[Sum | Compiled] = [
        *(replace(s, terms=replace(s.terms, variables=renamed[s.terms.variables])) for s in model.sums),
        *(replace(factor, variables=renamed[factor.variables]) for factor in model.compiled),
    ]
    parts = []
    for part in range(len(used)):
        members = by_part[variable_starts[part] : variable_starts[part + 1]]
        own = factors[factor_starts[part] : factor_starts[part + 1]]
        others = [wide[factor] for factor in own[own >= len(tables)] - len(tables)]
        sums = tuple(factor for factor in others if isinstance(factor, Sum))
        compiled = tuple(factor for factor in others if isinstance(factor, Compiled))
        parts.append((members, Model(model.sizes[members], tables.select(own[own < len(tables)]), sums, compiled)))
    return parts
