"""Spins and particles on lattices, with local weights alone."""

import math
from itertools import product

import networkx as nx
import numpy as np

from benchmarks.honesty.drawing import Case, Draw, spec
from benchmarks.honesty.truths import log_sum


def hard_hexagons(draw: Draw) -> Case:
    """Three sublattices compete above a fugacity of 11.09."""
    length, width = 3 * draw.size(4, 7, tiny=1), 3 * draw.size(3, 4, tiny=1)
    return _hard_core_torus(draw, length, width, (0, 1), draw.scale(8, 40))


def hard_squares(draw: Draw) -> Case:
    """Two sublattices compete above a fugacity of 3.80."""
    length, width = 2 * draw.size(6, 10, tiny=2), 2 * draw.size(5, 6, tiny=2)
    return _hard_core_torus(draw, length, width, (0,), draw.scale(2.5, 20))


def _hard_core_torus(draw: Draw, length: int, width: int, shifts: tuple[int, ...], fugacity: float) -> Case:
    """A site touches the two beside it, and those at `shifts` in the next row. Z is a transfer matrix's trace."""
    steps, sites = [(0, 1), *((1, shift) for shift in shifts)], product(range(length), range(width))
    graph = nx.Graph(((r, c), ((r + down) % length, (c + right) % width)) for r, c in sites for down, right in steps)
    rows = np.arange(2**width)[:, None] >> np.arange(width) & 1
    rows = rows[~(rows & np.roll(rows, 1, axis=1)).any(axis=1)].astype(float)
    clashes = sum(rows @ np.roll(rows, shift, axis=1).T for shift in shifts)
    transfer = (clashes == 0) * fugacity ** rows.sum(axis=1)
    top = transfer.sum(axis=1).max()
    log_z = length * math.log(top) + math.log(np.linalg.matrix_power(transfer / top, length).trace())
    return Case({"problem": "independent_sets", "params": draw.graph(graph) | {"fugacity": fugacity}}, log_z)


def spin_glass(draw: Draw) -> Case:
    """Bonds of both signs, from warm to frozen."""
    beta = draw.scale(0.7, 3)
    return _ising_grid(draw, (-beta, beta), draw.real(0, 0.2))


def random_field_ising(draw: Draw) -> Case:
    """A ferromagnet at or below its critical temperature, whose two phases a weak field sets a little apart."""
    beta = draw.scale(0.42, 1)
    return _ising_grid(draw, (beta, beta), draw.scale(0.01, 0.6))


def _ising_grid(draw: Draw, couplings: tuple[float, float], field: float) -> Case:
    grid = nx.grid_2d_graph(draw.size(16, 22, tiny=3), draw.size(14, 16, tiny=3))
    label, spins = draw.labels(grid), np.array([-1, 1])
    bonds = draw.shuffled([label[u], label[v], draw.real(*couplings)] for u, v in grid.edges)
    fields = [draw.real(-field, field) for _ in grid]
    tables = [((u, v), np.exp(coupling * np.outer(spins, spins))) for u, v, coupling in bonds]
    tables += [((v,), np.exp(h * spins)) for v, h in enumerate(fields)]
    params = {"bonds": bonds, "h": fields, "spins": draw.shuffled([-1, 1])}
    weight = ["exp(J * s[u] * s[v]) for u, v, J in bonds", "exp(h[v] * s[v]) for v in range(len(h))"]
    log_z = log_sum(tables, [label[v] for v in grid])
    return Case(spec(params, "s[v] in spins for v in range(len(h))", weight=weight), log_z)


def potts_grid(draw: Draw) -> Case:
    """The transition is at beta = ln(1 + sqrt q)."""
    q = draw.integer(3, 5)
    grid = nx.grid_2d_graph(draw.size(10, 16, tiny=3), 2 if draw.tiny else {3: 10, 4: 8, 5: 7}[q])
    beta = draw.real(0.9, 1.4) * math.log(1 + math.sqrt(q))
    log_z = log_sum([(edge, np.exp(beta * np.eye(q))) for edge in grid.edges], list(grid))
    return Case({"problem": "potts", "params": draw.graph(grid) | {"q": q, "beta": beta}}, log_z)


def matchings(draw: Draw) -> Case:
    """Of a grid: either all of them, or the perfect ones."""
    length, width = 2 * draw.size(7, 10, tiny=2), draw.size(12, 15, tiny=3)
    perfect = bool(draw.integer(0, 1))
    ways = np.eye(1, 2**width)  # for each set of the next `width` sites that are covered already
    for _, column in product(range(length), range(width)):
        free, covered = ways.reshape(2, -1)  # the highest bit is this site, and becomes the lowest: the site below
        ways = np.stack([covered if perfect else covered + free, free], axis=1)
        if column + 1 < width:
            ways[len(free) // 2 :, 0] += free[: len(free) // 2]
    params = draw.graph(nx.grid_2d_graph(length, width)) | {"perfect": perfect}
    return Case({"problem": "matchings", "params": params}, math.log(ways[0, 0]))


FAMILIES = (hard_hexagons, hard_squares, spin_glass, random_field_ising, potts_grid, matchings)
