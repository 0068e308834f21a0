"""A model that only asks variables to differ: the values are interchangeable, so it matters only which are equal.

The variables join one by one. A state is a partition of those that still have a neighbour to come, so the cost does
not grow with the number of values.
"""

import math
from collections import Counter, defaultdict
from functools import partial

import numpy as np

from tallywalk.budget import Budget
from tallywalk.contract.extension import Engine
from tallywalk.model import Model, Sum
from tallywalk.model.flat import ranks_of
from tallywalk.model.ordering import sweep_order
from tallywalk.model.patterns import asks_equal
from tallywalk.solver.evidence import Evidence, Turns, attempts
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query

FEWEST_VALUES = 10  # with fewer, compiled elimination over the values is quicker
STEP_WORK, LABEL_WORK = 1500.0, 120.0

Clique = tuple[int, ...]


def start(part: Part, query: Query) -> Turns:
    if cliques := _cliques(model := part.model):
        count = yield from attempts(query, partial(_count, model, cliques))
        log_z = math.log(count) + model.log_constant if count else -math.inf
        digits = None if model.log_constant else lambda _: count
        yield Evidence("exact", log_z, basis="dynamic programming over which variables are equal", digits=digits)


engine = Engine(start, "exact")


def _cliques(model: Model) -> list[Clique] | None:
    """The sets of variables that must all differ, if the model says nothing else."""
    values = int(model.sizes.max(initial=0))
    if model.compiled or values < FEWEST_VALUES or (model.sizes != values).any():
        return None
    if not all(asks_equal(table) and table[0, :2].tolist() == [-np.inf, 0] for table in model.tables.arrays):
        return None
    cliques, limited = [scope for scope, _ in model.tables], defaultdict[Clique, set[int]](set)
    for factor in model.sums:
        if (factor.terms.arities > 1).any():
            return None
        if _is_nonzero_difference(factor):
            cliques.append(tuple(factor.terms.variables.tolist()))
        elif (value := _value_taken_once(factor)) is not None:
            limited[tuple(sorted(factor.terms.variables.tolist()))].add(value)
        else:
            return None
    return cliques + list(limited) if all(len(own) == values for own in limited.values()) else None


def _is_nonzero_difference(factor: Sum) -> bool:
    if len(factor.terms) != 2 or factor.log_weights is None:
        return False
    first, second = (array for _, array in factor.terms)
    totals, tie = np.arange(factor.low, factor.high + 1), first[0] + second[0]
    if factor.low > first.min() + second.min() or factor.high < first.max() + second.max():
        return False
    is_difference = (first + second == tie).all() and len(np.unique(first)) == len(first)
    return bool(is_difference and np.array_equal(factor.log_weights, np.where(totals == tie, -np.inf, 0)))


def _value_taken_once(factor: Sum) -> int | None:
    if (factor.low, factor.high, len(factor.terms.arrays)) != (0, 1, 1) or factor.log_weights is not None:
        return None
    counted = np.flatnonzero(term := factor.terms.arrays[0])
    return int(counted[0]) if term[counted].tolist() == [1] else None


def _count(model: Model, cliques: list[Clique], budget: Budget) -> int:
    budget.spend(sum(STEP_WORK + 30 * len(clique) ** 2 for clique in cliques))
    ranks, values = ranks_of(sweep_order(model)).tolist(), int(model.sizes[0])
    neighbours = [{rank} for rank in range(len(ranks))]
    for clique in cliques:
        for rank in (members := [ranks[variable] for variable in clique]):
            neighbours[rank].update(members)
    lasts, frontier, counts = list(map(max, neighbours)), list[int](), Counter[tuple[int, ...]]({(): 1})
    for rank, own in enumerate(neighbours):
        beside = [place for place, other in enumerate(frontier) if other in own]
        staying = [place for place, other in enumerate([*frontier, rank]) if lasts[other] > rank]
        frontier, earlier, counts = [other for other in [*frontier, rank] if lasts[other] > rank], counts, Counter()
        for labels, count in earlier.items():
            used, taken = len(set(labels)), {labels[place] for place in beside}
            choices = [label for label in range(min(used + 1, values)) if label not in taken]
            budget.spend((1 + len(choices)) * (STEP_WORK + LABEL_WORK * len(labels) + count.bit_length() / 8))
            for label in choices:
                joined, names = (*labels, label), dict[int, int]()
                state = tuple(names.setdefault(joined[place], len(names)) for place in staying)
                counts[state] += count * (values - used) if label == used else count
            budget.require(0, 2 * len(counts) * (200 + 8 * len(labels) + count.bit_length() / 8))
    return counts[()]
