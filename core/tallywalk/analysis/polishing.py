"""Improving a state by the exact optimum of a random forest of its variables, given the rest (Hamze and de Freitas).

It compares weights in float64 and moves whole clusters, so it finds what no one temperature would: small terms beside
large ones. A variable in a Sum or a Compiled factor stays as it is.
"""

from typing import NamedTuple

import numpy as np

from tallywalk.clock import Clock
from tallywalk.jit import kernel, shared
from tallywalk.model import Model
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import grouped, owners, scopes, stored_entries

PATIENCE = 40  # forests in a row that gain nothing
ENTRY_WORK, FOREST_WORK = 12.0, 1e5
NONE, SEVERAL = -1, -2


class Network(NamedTuple):
    literal_starts: Array
    scope_starts: Array
    scope_variables: Array
    offsets: Array
    entries: Array
    arc_starts: Array
    arc_tables: Array


class Polisher:
    def __init__(self, model: Model) -> None:
        tables, (starts, read) = model.tables, scopes(model)
        entries, offsets = stored_entries(tables, np.float64)
        arc_starts, arcs = grouped(tables.variables, model.variable_count)
        self.model, self.table_of = model, owners(tables.arities)
        flat = tables.starts.astype(np.int64), tables.variables.astype(np.int64), offsets[tables.ids], entries
        self.network = Network(starts_of(model.sizes), *flat, arc_starts, self.table_of[arcs])
        self.movable = np.bincount(read[starts[len(tables)] :], minlength=model.variable_count) == 0
        ranges = np.array([np.ptp(np.append(own := a[a > -np.inf], own[:1] if len(own) else 0)) for a in tables.arrays])
        self.strengths = ranges[tables.ids] * (tables.arities > 1)
        self.work = FOREST_WORK + ENTRY_WORK * float(np.diff(arc_starts) @ model.sizes) * float(model.sizes.max())

    def improve(self, state: Array, work: float, rng: np.random.Generator, clock: Clock) -> Array:
        """A state that weighs at least as much as the valid one given."""
        state, record, idle = state.astype(np.int64), -np.inf, 0
        for _ in range(int(work / self.work) * bool(self.movable.any())):
            clock.check()
            order, count = self._order(rng), len(state)
            _choose_forest(
                self.network, order, is_free := np.zeros(count, bool), np.arange(count), np.full((2, count), NONE)
            )
            scratch = np.full(count, SEVERAL), np.empty(count, np.int64), np.zeros(self.network.literal_starts[-1])
            weight = _optimize_forest(self.network, order, is_free, state, rng.integers(2**16, size=count), *scratch)
            record, idle = max(record, weight), 0 if weight > record + 1e-13 * abs(weight) else idle + 1
            if idle == PATIENCE:
                break
        return state

    def _order(self, rng: np.random.Generator) -> Array:
        """Those of a strong table tend to come early and together, so that they can move as one."""
        keys = rng.random(self.model.variable_count) * 1e-300
        pulls = self.strengths * rng.exponential(size=len(self.strengths))
        np.maximum.at(keys, self.network.scope_variables, pulls[self.table_of])
        return (order := np.argsort(-keys))[self.movable[order]]


@kernel
def _optimize_forest(
    network: Network,
    order: Array,
    is_free: Array,
    state: Array,
    turns: Array,
    parents: Array,
    queue: Array,
    below: Array,
) -> float:
    """Returns the tables' total afterwards. `turns` break ties, and `below` is the best of each literal's subtree."""
    starts, count = network.literal_starts, 0
    for root in order:
        if is_free[root] and parents[root] == SEVERAL:
            parents[root], queue[count], head, count = NONE, root, count, count + 1
            while head < count:
                for arc in range(network.arc_starts[queue[head]], network.arc_starts[queue[head] + 1]):
                    child = _partner(network, is_free, network.arc_tables[arc], queue[head])
                    if child >= 0 and parents[child] == SEVERAL:
                        parents[child], queue[count], count = queue[head], child, count + 1
                head += 1
    for variable in queue[:count][::-1]:
        parent = parents[variable]
        if parent >= 0:
            for value in range(starts[parent + 1] - starts[parent]):
                state[parent] = value
                below[starts[parent] + value] += _settle(network, is_free, below, state, variable, parent, 0)
    for variable in queue[:count]:
        _settle(network, is_free, below, state, variable, parents[variable], turns[variable])
    total = 0.0
    for table in range(len(network.offsets)):
        total += _entry(network, table, state)
    return total


@kernel
def _choose_forest(network: Network, order: Array, is_free: Array, leaders: Array, met: Array) -> None:
    """Each variable in turn is freed, unless that would close a cycle or free three variables of one table."""
    met_by, met_at = met[0], met[1]  # for each tree: the latest variable to touch it, and where
    for variable in order:
        tables, fits = network.arc_tables[network.arc_starts[variable] : network.arc_starts[variable + 1]], True
        for table in tables:
            other = _partner(network, is_free, table, variable)
            if other >= 0:
                tree = _leader(leaders, other)
                fits &= met_by[tree] != variable or met_at[tree] == other
                met_by[tree], met_at[tree] = variable, other
            fits &= other != SEVERAL
        for table in tables[: len(tables) * fits]:
            other = _partner(network, is_free, table, variable)
            if other >= 0:
                leaders[_leader(leaders, other)] = variable
        is_free[variable] = fits


@shared
def _leader(leaders: Array, variable: int) -> int:
    while leaders[variable] != variable:
        leaders[variable] = leaders[leaders[variable]]
        variable = leaders[variable]
    return variable


@shared
def _partner(network: Network, is_free: Array, table: int, variable: int) -> int:
    """The table's other free variable."""
    found = NONE
    for place in range(network.scope_starts[table], network.scope_starts[table + 1]):
        other = network.scope_variables[place]
        if other != variable and is_free[other]:
            found = other if found == NONE else SEVERAL
    return found


@shared
def _entry(network: Network, table: int, state: Array) -> float:
    row, starts = 0, network.literal_starts
    for place in range(network.scope_starts[table], network.scope_starts[table + 1]):
        variable = network.scope_variables[place]
        row = row * (starts[variable + 1] - starts[variable]) + state[variable]
    return network.entries[network.offsets[table] + row]


@shared
def _settle(
    network: Network, is_free: Array, below: Array, state: Array, variable: int, parent: int, turn: int
) -> float:
    """Give the variable its best value beside its parent's, and return what that is worth."""
    first = network.literal_starts[variable]
    size, best, chosen = network.literal_starts[variable + 1] - first, -np.inf, 0
    for step in range(size):
        state[variable] = value = (step + turn) % size
        total = below[first + value]
        for arc in range(network.arc_starts[variable], network.arc_starts[variable + 1]):
            other = _partner(network, is_free, network.arc_tables[arc], variable)
            if other == NONE or other == parent:
                total += _entry(network, network.arc_tables[arc], state)
        if total > best:
            best, chosen = total, value
    state[variable] = chosen
    return best
