"""Variables that are tied to nothing: Z is the product of their total weights, and each is drawn alone."""

import math
from collections import Counter

import numpy as np

from tallywalk.budget import Budget
from tallywalk.contract.extension import Engine
from tallywalk.model.factors import starts_of
from tallywalk.model.flat import owners, unary_entries
from tallywalk.model.simplify import unary_log_weights
from tallywalk.model.whole import are_whole, is_whole, whole_weights
from tallywalk.solver.answer import product_of
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query


def start(part: Part, query: Query) -> Turns:
    if not (model := part.model).is_free:
        return
    starts, log_weights, constant = starts_of(model.sizes)[:-1], unary_log_weights(model), np.r_[model.log_constant]
    log_totals = np.logaddexp.reduceat(log_weights, starts)
    log_z = math.fsum([*log_totals.tolist(), model.log_constant])

    def integer(budget: Budget) -> int:
        _, literals, entries = unary_entries(model.tables, model.sizes, np.float64)
        budget.spend(100 * (len(log_weights) + len(entries)))
        weights = np.ones(len(log_weights), object)
        np.multiply.at(weights, literals, whole_weights(entries).astype(object))
        totals = Counter([*np.add.reduceat(weights, starts), *whole_weights(constant).tolist()])
        return product_of([total**times for total, times in totals.items()])

    states, rng = np.zeros((query.samples, model.variable_count), np.uint16), part.generator("product")
    if query.samples and log_z > -math.inf:
        laws = np.split(np.exp(log_weights - log_totals[owners(model.sizes)]), starts[1:])
        for variable in np.flatnonzero(model.sizes > 1):
            states[:, variable] = rng.choice(len(laws[variable]), query.samples, p=laws[variable])
    basis = f"{'perfect samples of' if query.samples else 'a product over'} independent variables"
    digits = integer if is_whole(model) and are_whole(constant) else None
    yield Evidence("exact", log_z, basis=basis, digits=digits, states=states)


engine = Engine(start, "exact", answers=("z", "samples"))
