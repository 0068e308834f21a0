"""The stated baseline: annealed importance sampling as an expert would write it by hand for one model.

It is compiled single-site Gibbs on a schedule of equal thermodynamic length, with runs long enough that log weights
have variance near 1. Tuning and compiling are not charged.
"""

import math
import time
from dataclasses import dataclass

import networkx as nx
import numpy as np
from numba import njit

CRITICAL = math.log(1 + math.sqrt(2))
FORBIDDEN = -16.0  # the log weight at which a marked edge is as good as forbidden
BOTH_ON = np.array([[0, 0], [0, 1]])


@dataclass(frozen=True)
class Instance:
    """Each edge whose ends have values marked in `mark` weighs exp(`final`)."""

    graph: nx.Graph
    mark: np.ndarray
    final: float

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        adjacency = nx.to_scipy_sparse_array(self.graph)
        return adjacency.indptr, adjacency.indices, self.mark.astype(np.int64)


@njit
def anneal(start: np.ndarray, neighbours: np.ndarray, mark: np.ndarray, thetas: np.ndarray, seed: int) -> np.ndarray:
    """One run: the number of marked edges before each sweep."""
    n, q = len(start) - 1, len(mark)
    np.random.seed(seed)
    x = np.random.randint(0, q, n)
    state = np.uint64(np.random.randint(1, 2**62))
    marked = 0
    for v in range(n):
        for j in range(start[v], start[v + 1]):
            marked += mark[x[v], x[neighbours[j]]]
    marked //= 2
    trace, count, total = np.empty(len(thetas)), np.empty(q, np.int64), np.empty(q)
    power = np.empty(np.diff(start).max() + 1)
    for k, theta in enumerate(thetas):
        trace[k] = marked
        for d in range(len(power)):
            power[d] = np.exp(theta * d)
        for v in range(n):
            running = 0.0
            for c in range(q):
                h = 0
                for j in range(start[v], start[v + 1]):
                    h += mark[c, x[neighbours[j]]]
                running += power[h]
                count[c], total[c] = h, running
            state ^= state << np.uint64(13)
            state ^= state >> np.uint64(7)
            state ^= state << np.uint64(17)
            u = (state >> np.uint64(11)) * 2.0**-53 * running
            new = 0
            for c in range(q - 1):
                new += total[c] <= u
            marked += count[new] - count[x[v]]
            x[v] = new
    return trace


def updates_per_second(instance: Instance, sweeps: int) -> float:
    """Held at the final weight; the best of three."""
    model, thetas, best = instance.arrays(), np.full(sweeps, instance.final), math.inf
    anneal(*model, thetas[:1], 0)
    for seed in range(3):
        began = time.process_time()
        anneal(*model, thetas, seed)
        best = min(best, time.process_time() - began)
    return sweeps * len(instance.graph) / best


def seconds_to_one_percent(instance: Instance, runs: int = 200) -> tuple[float, float]:
    """The CPU seconds that one core needs for 1% at 95%, and ln Z from the runs made."""
    model, final = instance.arrays(), instance.final
    grid = final * np.linspace(0, 1, 201) ** (2 if final == FORBIDDEN else 1)
    pilot = np.array([anneal(*model, np.repeat(grid, 4), seed)[3::4] for seed in range(16)])
    speed = np.convolve(pilot.std(axis=0), np.ones(5) / 5, "same") + 1e-2
    length = np.concatenate([[0], np.cumsum(speed[1:] * np.abs(np.diff(grid)))])
    sweeps = int(4 * length[-1] ** 2)
    thetas = np.interp(np.linspace(0, length[-1], sweeps + 1), length, grid)

    began = time.process_time()
    logs = np.array([anneal(*model, thetas[1:], 100 + seed) @ np.diff(thetas) for seed in range(runs)])
    each = (time.process_time() - began) / runs
    log_z = len(instance.graph) * np.log(len(instance.mark)) + np.logaddexp.reduce(logs) - np.log(runs)
    # The limit for long runs, which favours the baseline: relative variance = variance of the log weight.
    return float((1.96 / 0.01) ** 2 * logs.var(ddof=1) * each), float(log_z)
