"""The form in which exact methods take a Model: thoroughly restricted, with each term of a Sum on one variable."""

import math
from dataclasses import replace

import numpy as np

from tallywalk.budget import Budget
from tallywalk.exact.plugin_factors import PluginFactors, call_work
from tallywalk.model import Model, Tables
from tallywalk.model.restriction import Restricted, restrict
from tallywalk.model.simplify import lift_terms

MOST_AXES = 32
OBJECT_WORK = 1e4  # of handling one array, term or factor in Python
TABULATED_COMPILED = 4096  # joint values up to which a Compiled factor becomes a table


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


def normal_form(model: Model, budget: Budget) -> Restricted:
    budget.spend(OBJECT_WORK * sum(len(factor.terms) for factor in model.sums))
    return restrict(_tabulate_small_compiled(lifted(model, budget), budget), budget.clock, thorough=True)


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
