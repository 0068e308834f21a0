"""The form in which the exact methods take a Model. It has the same Z.

- Values that propagation rules out are gone from the domains, except where a Compiled factor reads them.
- A variable with one value is in no Sum and in no table with another variable.
- `log_constant` is 0: constants are tables on an appended variable with one value, so whole weights stay apart.
- A Sum has two or more terms. Each is on one variable and has least entry 0, and their entries share no divisor.
  Its interval lies within reach and is not all of it, unless it has weights. If only one end binds, that is `high`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tallywalk.exact.budget import Budget
from tallywalk.exact.plugin_factors import PluginFactors, call_work
from tallywalk.model import Model, Sum, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import joined, owners
from tallywalk.model.simplify import lift_terms, possible_literals

Table = tuple[Sequence[int], Array]
MOST_AXES = 32
OBJECT_WORK = 1e4  # of handling one array, term or factor in Python
TABULATED_COMPILED = 4096  # joint values up to which a Compiled factor becomes a table


class NormalForm(NamedTuple):
    model: Model
    old_values: Array  # by literal of `model`: the value's position in the original domain


EMPTY = NormalForm(Model(np.ones(1, np.int64), Tables.of([((0,), np.array([-np.inf]))])), np.zeros(1, np.int64))


def reading_work(model: Model) -> float:
    """The work of a few passes over the whole model, as for propagation."""
    terms = [factor.terms for factor in model.sums]
    entries = sum(array.size for array in model.tables.arrays) + sum(model.sizes[t.variables].sum() for t in terms)
    wide_terms = sum(len(t) for t in terms if len(t.variables) > len(t))
    objects = len(model.tables.arrays) + len(terms) + len(model.compiled) + wide_terms
    return float(OBJECT_WORK * objects + 150 * len(model.tables.variables) + 60 * (entries + model.sizes.sum()))


def lifted(model: Model, budget: Budget) -> Model:
    """`lift_terms`, paid for together with reading the result."""
    budget.require(OBJECT_WORK * (len(model.sums) + len(model.tables.arrays)))
    wide = {id(array): array for factor in model.sums for array in factor.terms.arrays if array.ndim > 1}
    budget.spend(reading_work(model) + sum(30 * array.size for array in wide.values()))
    entries = sum(array.size * len(np.unique(array)) for array in wide.values())
    budget.require(0, 40 * entries)
    budget.spend(60 * entries)
    return lift_terms(model)


def normal_form(model: Model, budget: Budget) -> NormalForm:
    """Where Z is plainly 0, this is EMPTY."""
    budget.require(OBJECT_WORK * len(model.sums))
    budget.require(OBJECT_WORK * sum(len(factor.terms) for factor in model.sums))
    model = _tabulate_small_compiled(lifted(model, budget), budget)
    possible = possible_literals(model)
    budget.clock.check()
    if possible is None:
        return EMPTY
    variable_of, starts = owners(model.sizes), starts_of(model.sizes)
    kept = possible | np.isin(variable_of, joined(factor.variables for factor in model.compiled))
    sizes = np.bincount(variable_of[kept], minlength=model.variable_count)
    constant = (model.variable_count,)

    def values(variable: int) -> Array:
        return np.flatnonzero(kept[starts[variable] : starts[variable + 1]])

    def restricted(scope: Sequence[int], array: Array) -> Table:
        budget.spend(5e3 * len(scope) + 3 * array.size)
        for axis, variable in enumerate(scope):
            if sizes[variable] < array.shape[axis]:
                array = array.take(values(variable), axis)
        varying = [variable for variable in scope if sizes[variable] > 1]
        return (varying, array.squeeze()) if varying else (constant, array.reshape(1))

    touched = np.zeros(len(model.tables), bool)
    touched[owners(model.tables.arities)[((sizes < model.sizes) | (sizes == 1))[model.tables.variables]]] = True
    budget.require(5e3 * model.tables.arities[touched].sum())
    tables = [restricted(*table) for table in model.tables.select(touched)]
    tables.append((constant, np.array([model.log_constant])))
    sums = []
    for factor in model.sums:
        simple = _normal_sum(factor, [restricted(*term) for term in factor.terms], constant)
        if isinstance(simple, Sum):
            sums.append(simple)
        elif (simple[1] == -np.inf).all():
            return EMPTY
        else:
            tables.append(simple)
    every_table = _without_ones(model.tables.select(~touched) + Tables.of(tables))
    old_values = np.append((np.arange(len(kept)) - starts[variable_of])[kept], 0)
    return NormalForm(Model(np.append(sizes, 1), every_table, tuple(sums), model.compiled), old_values)


def _without_ones(tables: Tables) -> Tables:
    return tables.select(np.array([array.any() for array in tables.arrays], bool)[tables.ids])


def _normal_sum(factor: Sum, terms: list[Table], constant: tuple[int]) -> Sum | Table:
    ranges = [(int(array.min()), int(array.max())) for _, array in terms]
    offset, reach = sum(least for least, _ in ranges), sum(most - least for least, most in ranges)
    terms = [(scope, array - least) for (scope, array), (least, most) in zip(terms, ranges) if most > least]
    if len(terms) <= 1:
        scope, array = terms[0] if terms else (constant, np.zeros(1, np.int64))
        return scope, factor.log_weight(array + offset)
    unit = int(np.gcd.reduce(joined(array for _, array in terms)))
    terms, reach = [(scope, array // unit) for scope, array in terms], reach // unit
    low, high = max(0, -((offset - int(factor.low)) // unit)), min(reach, (int(factor.high) - offset) // unit)
    if low > high:
        return constant, np.array([-np.inf])
    if factor.log_weights is not None:
        return Sum(Tables.of(terms), low, high, factor.log_weight(offset + unit * np.arange(low, high + 1)))
    if high < reach:
        return Sum(Tables.of(terms), low, high)
    if low > 0:
        return Sum(Tables.of((scope, array.max() - array) for scope, array in terms), 0, reach - low)
    return constant, np.zeros(1)


def _tabulate_small_compiled(model: Model, budget: Budget) -> Model:
    tables, rest, log_constant = [], [], model.log_constant
    for factor in model.compiled:
        shape = model.sizes[factor.variables].tolist()
        if len(shape) > MOST_AXES or math.prod(shape) > TABULATED_COMPILED:
            rest.append(factor)
            continue
        budget.spend(2e5 + math.prod(shape) * call_work(factor))
        local = PluginFactors([replace(factor, variables=np.arange(len(shape)))])
        log_weights = local.log_weights(np.indices(shape).reshape(len(shape), math.prod(shape)).T).reshape(shape)
        if shape:
            tables.append((factor.variables.tolist(), log_weights))
        else:
            log_constant += float(log_weights)
    return replace(model, tables=model.tables + Tables.of(tables), compiled=tuple(rest), log_constant=log_constant)
