"""`optimize` against the annealer of dwave-samplers, on random spin glasses at equal CPU time.

The peer gets the time that Tallywalk took, once as many short reads and once as a few long ones, and keeps its best.
Exits 1 if Tallywalk's best is lower on average.
"""

import math
import sys
from time import process_time

import networkx as nx
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

import tallywalk
from benchmarks import report

GRAPHS = {
    "32 x 32 torus": lambda: nx.grid_2d_graph(32, 32, periodic=True),
    "8 x 8 x 8 torus": lambda: nx.grid_graph([8, 8, 8], periodic=True),
    "cubic, 4,000 vertices": lambda: nx.random_regular_graph(3, 4000, seed=1),
    "complete, 150 vertices": lambda: nx.complete_graph(150),
}


def ours(count: int, couplings: dict[tuple[int, int], float]) -> tuple[float, float]:
    """The best gain, and the seconds."""
    spec = {
        "params": {"n": count, "J": couplings},
        "state": {"variables": "s[v] in [-1, 1] for v in range(n)"},
        "observables": {"gain": "sum(J[u, v] * s[u] * s[v] for u, v in J)"},
    }
    began = process_time()
    return tallywalk.load(spec).optimize(maximize="gain", seed=1, jobs=1).value, process_time() - began


def theirs(couplings: dict[tuple[int, int], float], seconds: float, sweeps: int) -> float:
    energies, began, costs = [], process_time(), {pair: -coupling for pair, coupling in couplings.items()}
    while process_time() - began < seconds:
        found = SimulatedAnnealingSampler().sample_ising({}, costs, num_reads=4, num_sweeps=sweeps, seed=len(energies))
        energies.append(found.first.energy)
    return -min(energies)


def main() -> int:
    ours(30, {(v, (v + 1) % 30): math.sin(v) for v in range(30)})  # to compile
    report.header("Graph", "Seconds", "Tallywalk", "dwave-samplers")
    ratios, rng = [], np.random.default_rng(1)
    for name, make in GRAPHS.items():
        graph = nx.convert_node_labels_to_integers(make())
        couplings = {edge: round(rng.normal(), 4) for edge in graph.edges}
        gain, seconds = ours(len(graph), couplings)
        peer = max(theirs(couplings, seconds, sweeps) for sweeps in (1000, int(1e7 * seconds / len(graph))))
        report.row([name, f"{seconds:.1f}", f"{gain:.3f}", f"{peer:.3f}"])
        ratios.append(gain / peer)
    return int(np.mean(ratios) < 1 - 1e-9)


if __name__ == "__main__":
    sys.exit(main())
