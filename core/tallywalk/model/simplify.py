"""Passes that put a Model in a simpler form with the same Z."""

from dataclasses import replace

import numpy as np

from tallywalk.model import Model, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import owners, unary_entries
from tallywalk.model.network import has_zeros
from tallywalk.model.propagation import ALIVE, is_settled, problem_of, propagate


def unary_log_weights(model: Model) -> Array:
    """The sum of the one-variable tables, at `starts_of(sizes)[variable] + value`."""
    _, literals, log_weights = unary_entries(model.tables.select(model.tables.arities == 1), model.sizes, np.float64)
    return np.bincount(literals, log_weights, int(model.sizes.sum())).astype(np.float64)


def lift_terms(model: Model) -> Model:
    """A model whose terms are each on one variable.

    A wider term becomes an appended variable, which a 0/1 table ties to the term's value. Equal terms share one.
    """
    if all(len(factor.terms.variables) == len(factor.terms) for factor in model.sums):
        return model
    sizes, ties, sums, hidden = model.sizes.tolist(), [], [], model.hidden.tolist()
    appended: dict[tuple, int] = {}
    lifted: dict[int, tuple[Array, Array]] = {}
    for factor in model.sums:
        terms: dict[tuple[int, ...], Array] = {}
        for scope, array in factor.terms:
            if len(scope) == 1:
                terms[scope] = array
                continue
            if id(array) not in lifted:
                values = np.unique(array)
                lifted[id(array)] = values, np.where(array[..., None] == values, 0.0, -np.inf)
            values, tie = lifted[id(array)]
            if (key := (scope, array.shape, array.tobytes())) not in appended:
                appended[key] = len(sizes)
                ties.append(((*scope, len(sizes)), tie))
                hidden += [len(sizes)] * bool(hidden and model.is_hidden[list(scope)].any())
                sizes.append(len(values))
            terms[appended[key],] = terms.get((appended[key],), 0) + values
        sums.append(replace(factor, terms=Tables.of(terms.items())))
    tables = model.tables + Tables.of(ties)
    return replace(model, sizes=np.array(sizes), tables=tables, sums=tuple(sums), hidden=np.array(hidden, np.int64))


def possible_literals(model: Model) -> Array | None:
    """Which literals propagation leaves, or None if it proves Z = 0."""
    literal_count = int(model.sizes.sum())
    if model.log_constant == -np.inf:
        return None
    if not has_zeros(model):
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
