"""Tiny random Models, and their Z by brute force."""

import itertools
import math

import numpy as np
from hypothesis import strategies as st
from scipy.special import chdtrc

from tallywalk.contract.extension import UNSET, Factor, KernelData
from tallywalk.model import Compiled, Model, Sum, Tables


def all_states(model):
    """Every state, as rows of [state, variable] in C order."""
    states = list(itertools.product(*(range(size) for size in model.sizes)))
    return np.array(states, np.int64).reshape(len(states), model.variable_count)


def brute_force_log_z(model):
    return float(np.logaddexp.reduce(model.log_weights(all_states(model))))


def p_value(model, states):
    """Of a chi-square test against enumeration. Rare states are pooled. Any invalid sample gives 0."""
    log_weights = model.log_weights(all_states(model))
    expected = len(states) * np.exp(log_weights - np.logaddexp.reduce(log_weights))
    seen = np.bincount(np.ravel_multi_index(states.T.astype(int), model.sizes), minlength=len(expected))
    if seen[expected == 0].any():
        return 0.0
    order = np.argsort(expected)
    rare = max(np.searchsorted(expected[order], 20), np.searchsorted(np.cumsum(expected[order]), 20) + 1)
    seen, expected = (np.append(counts[order[:rare]].sum(), counts[order[rare:]]) for counts in (seen, expected))
    return chdtrc(max(1, len(seen) - 1), ((seen - expected) ** 2 / expected).sum())


def score_changes(values, ints, reals, scratch):
    """At most ints[0] changes between neighbouring values, each of which has log weight reals[0]."""
    changes = 0
    for position in range(1, len(values)):
        if values[position] != UNSET and values[position - 1] != UNSET and values[position] != values[position - 1]:
            changes += 1
    return max(0, changes - ints[0]), changes * reals[0]


def bind_changes(variables, most, log_weight):
    return variables, KernelData(np.array([most], np.int64), np.array([float(log_weight)]))


def changes_factor(variables, most, log_weight=0.0, partial=True):
    factor = Factor(bind_changes, score_changes, partial)
    return Compiled("changes", factor, np.array(variables, np.int64), bind_changes(variables, most, log_weight)[1])


def random_model(rng, max_variables=6, max_size=3, zeros=True, sums=True, compiled=True, integer=False, spread=1.0):
    """With `integer`, every weight is a whole number. Otherwise log weights have standard deviation `spread`."""
    count = int(rng.integers(1, max_variables + 1))
    sizes = np.where(rng.random(count) < 0.1, 1, rng.integers(2, max_size + 1, count))

    def scope(widest):
        return tuple(rng.permutation(count)[: rng.integers(1, widest + 1)].tolist())

    def log_weights(shape):
        values = np.log(rng.integers(1, 5, shape)) if integer else rng.normal(0, spread, shape)
        if rng.random() < 0.3:
            values = np.zeros(shape)
        return np.where(rng.random(shape) < zeros * rng.choice([0, 0.1, 0.3]), -np.inf, values)

    def random_sum():
        term_scopes = [(variable,) for variable in scope(count)]
        if count > 1 and rng.random() < 0.3:
            term_scopes += [wide for wide in (scope(3), scope(2)) if len(wide) > 1]
        least, most = [(0, 1), (0, 3), (-3, 3)][rng.integers(3)]
        terms = [(term, rng.integers(least, most + 1, sizes[list(term)])) for term in term_scopes]
        low, high = (int(sum(pick(array) for _, array in terms)) for pick in (np.min, np.max))
        if zeros:
            ends = sorted(rng.integers(low, high + 1, 2).tolist())
            low, high = [(low, ends[1]), (ends[0], high), ends, (ends[0], ends[0]), (low, high)][rng.integers(5)]
        weighted = not zeros or rng.random() < 0.3
        return Sum(Tables.of(terms), low, high, log_weights(high - low + 1) if weighted else None)

    def random_compiled():
        log_weight = math.log(rng.integers(1, 3)) if integer else rng.normal(0, spread)
        return changes_factor(scope(count), rng.integers(1, 3) if zeros else count, log_weight, rng.random() < 0.5)

    table_scopes = [scope(3) for _ in range(rng.integers(0, 2 * count))]
    return Model(
        sizes,
        Tables.of((table, log_weights(sizes[list(table)])) for table in table_scopes),
        tuple(random_sum() for _ in range(rng.choice([0, 1, 1, 2, 3]) if sums else 0)),
        (random_compiled(),) if compiled and rng.random() < 0.25 else (),
        math.log(rng.integers(1, 4)) if integer else float(rng.normal()),
    )


def models(**options):
    """A Hypothesis strategy for `random_model`, which takes the same options."""
    return st.integers(0, 2**32 - 1).map(lambda seed: random_model(np.random.default_rng(seed), **options))


def random_formula(rng, count=9, weights=True, hidden=False):
    """Gates, one-hot groups and clauses on bits, with a few other factors. Some variables may be hidden."""
    tables, sums, names = [], [], np.arange(count)
    is_hidden = rng.random(count) < (0.5 if hidden else 0)

    def some(least, most):
        return rng.permutation(names)[: rng.integers(least, most + 1)].tolist()

    def clause(scope, forbidden):
        if len(scope) > 4:
            sums.append(Sum(Tables.of(((v,), np.array([a, 1 - a])) for v, a in zip(scope, forbidden)), 1, len(scope)))
        else:
            tables.append((scope, np.zeros([2] * len(scope))))
            tables[-1][1][tuple(forbidden)] = -np.inf

    for _ in range(rng.integers(0, 4)):
        scope = some(2, 3)
        outputs = rng.integers(2, size=[2] * (len(scope) - 1))
        tables.append((scope, np.where(outputs[..., None] == [0, 1], 0.0, -np.inf)))
    for _ in range(rng.integers(0, 2)):
        signs = rng.integers(2, size=len(scope := some(3, 4))).tolist()
        clause(scope, signs)
        for a, b in itertools.combinations(range(len(scope)), 2):
            clause([scope[a], scope[b]], [1 - signs[a], 1 - signs[b]])
    for _ in range(rng.integers(1, count)):
        clause(scope := some(2, [3, 3, count][rng.integers(3)]), rng.integers(2, size=len(scope)).tolist())
    for _ in range(rng.integers(0, 4) * weights):
        if not is_hidden[scope := some(1, 2)].any():
            tables.append((scope, np.log(rng.integers(1, 5, [2] * len(scope)))))
    if rng.random() < 0.3:
        sums.append(Sum(Tables.of(((v,), np.array([0, 1])) for v in some(4, 4)), 1, 2))
    return Model(np.full(count, 2), Tables.of(tables), tuple(sums), hidden=names[is_hidden])


def formulas(**options):
    return st.integers(0, 2**32 - 1).map(lambda seed: random_formula(np.random.default_rng(seed), **options))


def projection_of(model):
    """The counted variables alone, under one table made by brute force."""
    table = model.log_weights(all_states(model)).reshape(model.sizes).max(axis=tuple(model.hidden))
    return Model(np.array([*table.shape, 1]), Tables.of([(range(table.ndim + 1), table[..., None])]))


def hiding(model, rng):
    """The model with some variables hidden, and the weights on those made constraints."""
    is_hidden = rng.random(model.variable_count) < 0.5

    def support(log_weights, variables):
        is_plain = log_weights is None or not is_hidden[list(variables)].any()
        return log_weights if is_plain else np.where(log_weights > -np.inf, 0.0, -np.inf)

    tables = Tables.of((scope, support(array, scope)) for scope, array in model.tables)
    sums = tuple(Sum(own.terms, own.low, own.high, support(own.log_weights, own.terms.variables)) for own in model.sums)
    return Model(model.sizes, tables, sums, log_constant=model.log_constant, hidden=np.flatnonzero(is_hidden))
