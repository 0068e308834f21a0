"""Perfect samples of a ferromagnet at any temperature, through its random-cluster measure (Edwards and Sokal 1988).

An edge opens with chance p = 1 - exp(-coupling) if other open edges join its ends, and p / (p + q (1 - p)) if not.
That update is monotone, so the chains from all-closed and all-open enclose every other. Once they meet, each cluster
takes a uniform colour, except the ghost's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallywalk.certify.from_the_past import Coupling, FromThePast, uniform_at
from tallywalk.certify.sampler import Unsuitable
from tallywalk.chains.kernels.arithmetic import draw_key
from tallywalk.clock import Clock
from tallywalk.jit import allocating_kernel, shared
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.flat import grouped
from tallywalk.model.graph import breadth_first, graph_of_edges
from tallywalk.model.patterns import Ferromagnet


class Bonds(NamedTuple):
    """The edges at vertex v, and where they lead, are listed from `starts[v]`. The last vertex is the ghost."""

    ends: Array
    chances: Array  # [edge, (if its ends are apart, if they are joined)]
    starts: Array
    edges: Array
    neighbours: Array


@shared
def _search(bonds: Bonds, opened: Array, edge: int, marks: Array, mark: int, queues: Array) -> tuple[bool, int]:
    """Whether open edges join the ends of `edge`, and the work done. The ends use the marks `mark` and `mark + 1`.

    They take turns, so the cost is about that of the smaller cluster. One that reaches the ghost waits there.
    """
    ghost, work = len(marks) - 1, 0
    for side in range(2):
        queues[side, 0], marks[bonds.ends[edge, side]] = bonds.ends[edge, side], mark + side
    side, head, tail, other_head, other_tail = 0, 0, 1, 0, 1
    while True:
        if marks[ghost] != mark + side:
            if head == tail:
                return False, work
            vertex = queues[side, head]
            head, work = head + 1, work + 2 + bonds.starts[vertex + 1] - bonds.starts[vertex]
            for place in range(bonds.starts[vertex], bonds.starts[vertex + 1]):
                neighbour = bonds.neighbours[place]
                if opened[bonds.edges[place]] and marks[neighbour] != mark + side:
                    if marks[neighbour] == mark + 1 - side:
                        return True, work
                    marks[neighbour], queues[side, tail] = mark + side, neighbour
                    tail += 1
        side, head, tail, other_head, other_tail = 1 - side, other_head, other_tail, head, tail


@allocating_kernel
def _sweep(bonds: Bonds, bounds: Array, seeds: Array, first: int, last: int) -> int:
    count = len(bonds.starts) - 1
    marks, queues, mark, work = np.zeros(count, np.int64), np.empty((2, count), np.int64), 0, 0
    for sample in range(len(bounds)):
        for time in range(first, last, -1):
            stream = draw_key(seeds[sample], time)
            for edge in range(len(bonds.ends)):
                uniform = uniform_at(stream, edge)
                is_open = uniform < bonds.chances[edge, 0]
                for chain in range(2):  # what the lower chain joins, the upper one does too
                    if not is_open and uniform < bonds.chances[edge, 1]:
                        bounds[sample, chain, edge], mark = False, mark + 2
                        is_open, spent = _search(bonds, bounds[sample, chain], edge, marks, mark, queues)
                        work += 4 + spent
                    bounds[sample, chain, edge] = is_open
            work += 2 * len(bonds.ends)
    return 4 * work


@dataclass(frozen=True, eq=False)
class RandomCluster(Coupling):
    """A row holds the open edges of the lower chain and of the upper, which the search reads faster than masks."""

    magnet: Ferromagnet
    bonds: Bonds

    def sweep(self, bounds: Array, seeds: Array, first: int, last: int) -> float:
        return _sweep(self.bonds, bounds, seeds, first, last)

    def unknowns(self, bounds: Array) -> Array:
        return (bounds[:, 0] != bounds[:, 1]).sum(axis=1)

    def states(self, bounds: Array, rng: np.random.Generator) -> Array:
        magnet, count = self.magnet, len(self.bonds.starts) - 1
        samples, edges = np.nonzero(bounds[:, 0])
        graph = graph_of_edges(len(bounds) * count, *(magnet.ends[edges].T + count * samples))
        clusters = breadth_first(graph, np.arange(len(bounds) * count))[1].reshape(-1, count)
        colours = rng.integers(magnet.colours, size=clusters.max() + 1)
        colours[clusters[:, -1]] = magnet.favoured
        return colours[clusters[:, :-1]] ^ magnet.flipped


def cluster_sampler(model: Model, rng: np.random.Generator, clock: Clock) -> FromThePast:
    magnet = Ferromagnet.of(model)
    if magnet is None or not len(magnet.ends):
        raise Unsuitable
    joined = -np.expm1(-magnet.couplings)
    chances = np.column_stack([joined / (joined + magnet.colours * np.exp(-magnet.couplings)), joined])
    starts, order = grouped(magnet.ends.ravel(), model.variable_count + 1)
    bonds = Bonds(magnet.ends, chances, starts, order // 2, magnet.ends.ravel()[order ^ 1])
    name = (
        f"the monotone random-cluster chain (a {magnet.colours}-state ferromagnet, with couplings and fields "
        f"from {magnet.couplings.min():.3g} to {magnet.couplings.max():.3g})"
    )
    chain = RandomCluster(name, np.repeat([[False], [True]], len(magnet.ends), axis=1), magnet, bonds)
    return FromThePast.tried(chain, model, rng, clock)
