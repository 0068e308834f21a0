"""Dropping the values that propagation rules out. The result has the same Z, and:

- A variable with one value is in no Sum and in no table with another variable.
- `log_constant` is 0: constants are tables on an appended variable with one value, so whole weights stay apart.
- A Sum that was rewritten has two or more terms. Each has least entry 0, and their entries share no divisor. Its
  interval lies within reach and is not all of it, unless it has weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallywalk.clock import Clock
from tallywalk.model import Model, Sum, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import joined, owners
from tallywalk.model.simplify import possible_literals

Table = tuple[Sequence[int], Array]


class Restricted(NamedTuple):
    model: Model
    old_values: Array  # by literal of `model`: the value's position in the original domain

    def old_states(self, states: Array) -> Array:
        """`states[..., variable]` in the original domains. Later variables may be left out."""
        return self.old_values[starts_of(self.model.sizes)[: states.shape[-1]] + states]


EMPTY = Restricted(Model(np.ones(1, np.int64), Tables.of([((0,), np.array([-np.inf]))])), np.zeros(1, np.uint16))


def restrict(model: Model, clock: Clock, thorough: bool) -> Restricted:
    """Unless `thorough`, only the variables with one value left lose the rest: chains gain from like domains.

    What a Compiled factor reads keeps its domain. Where Z is plainly 0, the result is EMPTY.
    """
    if (possible := possible_literals(model)) is None:
        return EMPTY
    variable_of, starts, count = owners(model.sizes), starts_of(model.sizes), model.variable_count
    intact = (np.bincount(variable_of[possible], minlength=count) > 1) & (not thorough)
    intact[joined(factor.variables for factor in model.compiled)] = True
    kept, constant = possible | intact[variable_of], (count,)
    sizes = np.bincount(variable_of[kept], minlength=count)
    changed = (sizes < model.sizes) | (sizes == 1)

    def restricted(scope: Sequence[int], array: Array) -> Table:
        clock.check()
        for axis, variable in enumerate(scope):
            if sizes[variable] < array.shape[axis]:
                array = array.compress(kept[starts[variable] : starts[variable + 1]], axis)
        varying = tuple(variable for variable in scope if sizes[variable] > 1)
        return (varying, array.squeeze()) if varying else (constant, array.reshape(1))

    touched = np.zeros(len(model.tables), bool)
    touched[owners(model.tables.arities)[changed[model.tables.variables]]] = True
    tables = [*(restricted(*table) for table in model.tables.select(touched)), (constant, np.r_[model.log_constant])]
    sums = []
    for factor in model.sums:
        simple: Sum | Table = factor
        if thorough or changed[factor.terms.variables].any():
            simple = _simple_sum(factor, [restricted(*term) for term in factor.terms], constant)
        if isinstance(simple, Sum):
            sums.append(simple)
        elif (simple[1] == -np.inf).all():
            return EMPTY
        else:
            tables.append(simple)
    every = (model.tables.select(~touched) + Tables.of(tables)).where(np.ndarray.any)
    old_values = np.append((np.arange(len(kept)) - starts[variable_of])[kept], 0).astype(np.uint16)
    hidden = model.hidden[sizes[model.hidden] > 1]
    return Restricted(Model(np.append(sizes, 1), every, tuple(sums), model.compiled, hidden=hidden), old_values)


def _simple_sum(factor: Sum, given: list[Table], constant: tuple[int]) -> Sum | Table:
    merged: dict[Sequence[int], Array] = {}  # a wide term may now be on a variable that has one already
    for scope, array in given:
        merged[scope] = merged[scope] + array if scope in merged else array
    ranges = [(int(array.min()), int(array.max())) for array in merged.values()]
    offset, reach = sum(least for least, _ in ranges), sum(most - least for least, most in ranges)
    terms = [(scope, array - least) for (scope, array), (least, most) in zip(merged.items(), ranges) if most > least]
    if len(terms) <= 1:
        scope, array = terms[0] if terms else (constant, np.zeros(1, np.int64))
        return scope, factor.log_weight(array + offset)
    unit = int(np.gcd.reduce(joined(array for _, array in terms)))
    low, high = max(0, -((offset - int(factor.low)) // unit)), min(reach, int(factor.high) - offset) // unit
    if low > high or (factor.log_weights is None and high - low == reach // unit):
        return constant, np.array([-np.inf if low > high else 0.0])
    log_weights = None if factor.log_weights is None else factor.log_weight(offset + unit * np.arange(low, high + 1))
    return Sum(Tables.of((scope, array // unit) for scope, array in terms), low, high, log_weights)
