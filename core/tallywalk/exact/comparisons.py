"""Comparisons of two variables that form a tree, as in a rising sequence: each is a running total over sorted values.

So the cost is near linear in the domain, where a table would take its square.
"""

import math
from collections.abc import Callable
from typing import Any

import networkx as nx
import numpy as np

from tallywalk.budget import Budget
from tallywalk.contract.extension import Engine
from tallywalk.model import Model, Sum
from tallywalk.model.factors import Array
from tallywalk.model.whole import is_whole, whole_weights
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query

VALUE_WORK = 150.0


def start(part: Part, query: Query) -> Turns:
    model = part.model
    if model.compiled or len(model.tables.wide) or not 0 < len(model.sums) == model.variable_count - 1:
        return
    if not all(map(_is_comparison, model.sums)):
        return
    tree = nx.Graph((*factor.terms.variables.tolist(), {"factor": factor}) for factor in model.sums)
    if len(tree) < model.variable_count or not nx.is_tree(tree):
        return
    yield Evidence(forecast=(work := VALUE_WORK * float(model.sizes.sum())), decisive=True)
    log_z = float(_total(model, tree, lambda logs: logs, np.logaddexp, np.add, query.budget)) + model.log_constant

    def integer(budget: Budget) -> int:
        budget.require(work * (1 + log_z / 200), 4 * model.sizes.max() * (40 + log_z / 5))
        return int(_total(model, tree, lambda logs: whole_weights(logs).astype(object), np.add, np.multiply, budget))

    digits = integer if is_whole(model) and not model.log_constant else None
    yield Evidence("exact", log_z, basis="running totals along a tree of comparisons", digits=digits)


engine = Engine(start, "exact")


def _is_comparison(factor: Sum) -> bool:
    if factor.log_weights is not None or factor.terms.arities.tolist() != [1, 1]:
        return False
    least, most = (sum(int(pick(array)) for _, array in factor.terms) for pick in (np.min, np.max))
    return factor.low <= least or factor.high >= most


def _total(
    model: Model, tree: nx.Graph, numbers: Callable[[Array], Array], plus: np.ufunc, times: np.ufunc, budget: Budget
) -> Any:
    """From the leaves to variable 0, in the kind of number that `numbers` makes of log weights."""
    own: dict[int, list[Array]] = {}
    for (variable,), array in model.tables:
        own.setdefault(variable, []).append(array)
    gathered: dict[int, Array] = {}

    def weights(variable: int) -> Array:
        budget.spend(VALUE_WORK * model.sizes[variable])
        factors = [numbers(array) for array in own.get(variable, [np.zeros(model.sizes[variable])])]
        return times.reduce(factors + ([gathered.pop(variable)] if variable in gathered else []))

    for parent, child in reversed(list(nx.dfs_edges(tree, 0))):
        factor = tree.edges[parent, child]["factor"]
        terms = {scope[0]: array for scope, array in factor.terms}
        is_upper = factor.low <= terms[parent].min() + terms[child].min()
        sign, bound = (1, factor.high) if is_upper else (-1, factor.low)
        order = np.argsort(keys := sign * terms[child], kind="stable")
        running = plus.accumulate(np.concatenate([numbers(np.array([-math.inf])), weights(child)[order]]))
        message = running[np.searchsorted(keys[order], sign * (bound - terms[parent]), side="right")]
        gathered[parent] = times(gathered[parent], message) if parent in gathered else message
    return plus.reduce(weights(0))
