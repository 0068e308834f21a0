"""Averaging a table over all of its variables but one: the step that belief propagation and mean field share."""

from typing import NamedTuple

import numpy as np

from tallywalk.chains.kernels.layout import EQUAL, FIRST, KIND, OFFSET, OWN, ROW, STOP, STRIDE, Links
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.jit import inlined, kernel
from tallywalk.model.factors import Array


class Graph(NamedTuple):
    """A Target's links, with scratch space for `contract`. The law for row e of `scopes` starts at `slots[e]`."""

    offsets: Array
    starts: Array
    rows: Array
    scopes: Array
    slots: Array
    out: Array
    products: Array
    positions: Array


class Sweeps:
    """A method that goes over a Target's links again and again, and counts its `work`."""

    def __init__(self, target: Target, slots: Array, clock: Clock) -> None:
        sites, self.sizes = target.factors.sites, target.model.sizes
        largest = max((array.size for array in target.model.tables.arrays), default=1)
        scratch = np.empty(int(self.sizes.max())), np.empty(largest), np.empty(largest, np.int64)
        self.target, self.clock, self.graph = target, clock, Graph(sites.offsets, *sites.tables[:3], slots, *scratch)
        self.sweep_work, self.work = _sweep_work(sites.tables, self.sizes), 0.0

    def table_means(self, table: Array, laws: Array) -> Array:
        """The mean of each table, where its variables are independent with these laws."""
        means = np.zeros(len(self.target.homes))
        _add_means(self.graph, self.target.homes, table, laws, means)
        return means


def _sweep_work(links: Links, sizes: Array) -> float:
    """Nanoseconds, roughly, to contract every link once."""
    first = links.rows[:, FIRST]
    first_size = sizes[links.scopes[first, ROW]]
    entries = np.where(links.rows[:, KIND] == EQUAL, 0, first_size * links.scopes[first, STRIDE])
    return float((20 + 4 * first_size + 1.5 * entries).sum()) + 20.0 * len(sizes)


@inlined
def contract(graph: Graph, link: int, table: Array, laws: Array, out: Array) -> None:
    """out[a] = the sum of the link's table with its own variable at a, weighted by the laws of the others."""
    own, first, stop = graph.rows[link, OWN], graph.rows[link, FIRST], graph.rows[link, STOP]
    offset, products, positions = graph.rows[link, OFFSET], graph.products, graph.positions
    if graph.rows[link, KIND] == EQUAL:
        law, total = laws[graph.slots[2 * first + 1 - own] :], 0.0
        for value in range(len(out)):
            total += law[value]
        for value in range(len(out)):
            out[value] = table[offset] * law[value] + table[offset + 1] * (total - law[value])
        return
    products[0], positions[0], count = 1.0, offset, 1
    for entry in range(first, stop):
        if entry == own:
            continue
        variable, law, stride = graph.scopes[entry, ROW], laws[graph.slots[entry] :], graph.scopes[entry, STRIDE]
        size = graph.offsets[variable + 1] - graph.offsets[variable]
        for value in range(size - 1, -1, -1):
            for k in range(count):
                products[value * count + k] = products[k] * law[value]
                positions[value * count + k] = positions[k] + value * stride
        count *= size
    for value in range(len(out)):
        entries, total = table[value * graph.scopes[own, STRIDE] :], 0.0
        for k in range(count):
            total += products[k] * entries[positions[k]]
        out[value] = total


@kernel
def _add_means(graph: Graph, links: Array, table: Array, laws: Array, means: Array) -> None:
    for k in range(len(links)):
        own = graph.rows[links[k], OWN]
        out = graph.out[: graph.offsets[graph.scopes[own, ROW] + 1] - graph.offsets[graph.scopes[own, ROW]]]
        contract(graph, links[k], table, laws, out)
        for value in range(len(out)):
            means[k] += laws[graph.slots[own] + value] * out[value]


@inlined
def normalise(law: Array, floor: float) -> None:
    """Scale to total 1, then raise what is below `floor`. All zeros become uniform."""
    total = 0.0
    for value in range(len(law)):
        total += law[value]
    scale = 1 / total if total > 0 else 0.0
    for value in range(len(law)):
        law[value] = max(law[value] * scale, floor) if total > 0 else 1 / len(law)
