"""Variables that are all alike, so that a state's weight is a product over the sizes of its classes of equal values.

Then Z is n! times the coefficient of t^n in the product, over the values, of the series sum_k f(k) t^k / k!.
"""

import math
from functools import reduce

import numpy as np

from tallywalk.contract.extension import Engine
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.patterns import asks_equal
from tallywalk.model.simplify import unary_log_weights
from tallywalk.model.whole import is_whole
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query

PRODUCT_WORK = 10.0


def start(part: Part, query: Query) -> Turns:
    """Whole weights are left to the engines that keep every digit."""
    if (classes := _class_weights(model := part.model)) is None or is_whole(model):
        return
    log_constant, log_weights = classes
    count = model.variable_count
    yield Evidence(forecast=(work := PRODUCT_WORK * log_weights.size * count), decisive=True)
    log_factorials = np.array([math.lgamma(size + 1) for size in range(count + 1)])

    def times(left: Array, right: Array) -> Array:
        query.budget.record(work / len(log_weights))
        return np.array([np.logaddexp.reduce(left[: size + 1] + right[size::-1]) for size in range(count + 1)])

    log_z = log_constant + log_factorials[-1] + reduce(times, log_weights - log_factorials)[-1]
    yield Evidence("exact", float(log_z), basis="a sum over the sizes of the classes of equal variables")


engine = Engine(start, "exact")


def _class_weights(model: Model) -> tuple[float, Array] | None:
    """A log constant, and ln f as [value, size]. The factors may count one value each, or tie every pair alike."""
    count, values, pairs = model.variable_count, int(model.sizes.max(initial=0)), model.tables.wide
    if model.compiled or model.is_free or (model.sizes != values).any():
        return None
    if len(pairs) not in (0, math.comb(count, 2)) or any(len(own.terms.variables) != count for own in model.sums):
        return None
    unary, sizes = unary_log_weights(model).reshape(count, values), np.arange(count + 1)
    if (unary != unary[0]).any():
        return None
    log_constant, log_weights = model.log_constant, np.pad(np.outer(unary[0], sizes[1:]), ((0, 0), (1, 0)))
    if len(pairs):
        table = pairs.arrays[0]
        if not (asks_equal(table) and np.isfinite(table).all() and all(np.array_equal(table, a) for a in pairs.arrays)):
            return None
        if len(np.unique(np.sort(pairs.variables.reshape(-1, 2)) @ [count, 1])) < len(pairs):
            return None
        log_constant += len(pairs) * table[0, 1]
        log_weights += (table[0, 0] - table[0, 1]) * sizes * (sizes - 1) / 2
    for factor in model.sums:
        term = factor.terms.arrays[0]
        if not all(own.ndim == 1 and np.array_equal(term, own) for own in factor.terms.arrays):
            return None
        if len(counted := np.flatnonzero(term)) != 1:
            return None
        log_weights[counted[0]] += factor.log_weight(term[counted[0]] * sizes)
    return log_constant, log_weights
