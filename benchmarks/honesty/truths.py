"""Exact sums in NumPy. They share no code with Tallywalk, so that the two cannot err together."""

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import reduce
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.special import gammaln

Table = tuple[Sequence[Hashable], np.ndarray]  # the variables, and a weight for each of their joint values
AFFORDABLE = 1e7  # entries of all the tables of one elimination: a few tenths of a second
APART = np.array([[1.0, 1.0], [1.0, 0.0]])  # two neighbours are not both taken


def log_factorial(n: np.ndarray | int) -> np.ndarray:
    return gammaln(n + 1)


def log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
    return log_factorial(n) - log_factorial(k) - log_factorial(n - k)


def log_product(polynomials: Iterable[np.ndarray]) -> np.ndarray:
    """The product of polynomials, each held as the logarithms of its coefficients."""

    def times(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        product = np.full(len(left) + len(right) - 1, -np.inf)
        for power in np.flatnonzero(right > -np.inf):
            window = product[power : power + len(left)]
            np.logaddexp(window, left + right[power], out=window)
        return product

    return reduce(times, polynomials)


def log_item(size: int, log_out: float = 0.0, log_in: float = 0.0) -> np.ndarray:
    """The polynomial of an item that adds `size` to a total if it is in."""
    return np.array([log_out, *[-np.inf] * (size - 1), log_in])


def greedy_order(graph: nx.Graph, values: int) -> tuple[list[Hashable], float]:
    """A min-fill order of elimination, and the entries of its tables if each vertex has so many values."""
    near, order, entries = {v: set(graph[v]) for v in graph}, [], 0.0
    while near:
        vertex = min(near, key=lambda v: sum(b not in near[a] for a, b in combinations(near[v], 2)))
        others = near.pop(vertex)
        for other in others:
            near[other] = (near[other] | others) - {other, vertex}
        order.append(vertex)
        entries += values ** (len(others) + 1)
    return order, entries


def log_sum(tables: Iterable[Table], order: Sequence[Hashable]) -> float:
    """ln of the sum of the tables' product, by eliminating the variables in `order`. Each must be in some table."""
    place = {variable: index for index, variable in enumerate(order)}
    buckets: list[list[tuple[list[int], np.ndarray]]] = [[] for _ in order]
    for variables, weights in tables:
        scope = [place[variable] for variable in variables]
        buckets[min(scope)].append((sorted(scope), weights.transpose(np.argsort(scope))))
    log_z = 0.0
    while buckets:
        bucket = sorted(buckets.pop(0), key=lambda table: table[1].size)
        joint = sorted({index for scope, _ in bucket for index in scope})
        spread = (np.expand_dims(w, [axis for axis, v in enumerate(joint) if v not in scope]) for scope, w in bucket)
        message = reduce(np.multiply, spread).sum(axis=0)
        log_z += math.log(top := message.max())
        if joint[1:]:
            buckets[joint[1] - joint[0] - 1].append((joint[1:], message / top))
    return log_z


def log_strip_by_count(length: int, width: int, bond: np.ndarray) -> np.ndarray:
    """ln Z of a grid of bits with the weights `bond` on each edge, for each number of ones."""
    rows = np.arange(2**width)[:, None] >> np.arange(width) & 1
    within = bond[rows[:, :-1], rows[:, 1:]].prod(axis=1)
    rows, within = rows[within > 0], within[within > 0]
    step = within[:, None] * bond[rows[:, None], rows[None]].prod(axis=2)
    counts = np.arange(length * width + 1)
    before = counts - rows.sum(axis=1)[:, None]  # [row, count]: the count without that row
    log_z = np.where(before == 0, np.log(within)[:, None], -np.inf)
    with np.errstate(divide="ignore"):
        for _ in range(length - 1):
            top = np.nan_to_num(log_z.max(axis=0), neginf=0)
            moved = np.log(step @ np.exp(log_z - top)) + top
            log_z = np.where(before >= 0, np.take_along_axis(moved, before, axis=1), -np.inf)
    return np.logaddexp.reduce(log_z, axis=0)
