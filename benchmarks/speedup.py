"""CPU seconds to 1% at 95% on one core, beside hand-written annealing.

Grounding, pilots and cross-checks are charged to Tallywalk; start-up is not. Exits 1 if the geometric mean of the
ratios is below 100, or any one is below 10.
"""

import statistics
import sys
import time
from typing import Any

import networkx as nx
import numpy as np

import tallywalk
from benchmarks import report
from benchmarks.baseline import BOTH_ON, CRITICAL, FORBIDDEN, Instance, seconds_to_one_percent

SEEDS = range(1, 6)
INSTANCES: dict[str, tuple[Instance, str, dict[str, Any]]] = {
    "5-colourings, 10 x 10 grid": (Instance(nx.grid_2d_graph(10, 10), np.eye(5), FORBIDDEN), "colorings", {"q": 5}),
    "9-colourings, 4-regular, 1,000 vertices": (
        Instance(nx.random_regular_graph(4, 1000, seed=1), np.eye(9), FORBIDDEN),
        "colorings",
        {"q": 9},
    ),
    "independent sets, 32 x 32 grid": (Instance(nx.grid_2d_graph(32, 32), BOTH_ON, FORBIDDEN), "independent_sets", {}),
    "independent sets, 3-regular, 1,000 vertices": (
        Instance(nx.random_regular_graph(3, 1000, seed=1), BOTH_ON, FORBIDDEN),
        "independent_sets",
        {},
    ),
    "critical Ising, 16 x 16 torus": (
        Instance(nx.grid_2d_graph(16, 16, periodic=True), np.eye(2), CRITICAL),
        "potts",
        {"q": 2, "beta": CRITICAL},
    ),
}


def timed_count(name: str, params: dict[str, Any], seed: int) -> tuple[float, float]:
    began = time.process_time()
    result = tallywalk.problem(name, **params).count(epsilon=0.01, jobs=1, seed=seed)
    assert result.status == "ok" and result.log_z is not None, result.reason
    return time.process_time() - began, result.log_z


def main() -> int:
    report.header(
        "Instance", "Baseline, s", f"Tallywalk, s (mean of {len(SEEDS)} seeds)", "Ratio", "Baseline ln Z", "ln Z"
    )
    ratios = []
    for label, (instance, name, params) in INSTANCES.items():
        params = {"graph": instance.graph, **params}
        timed_count(name, params, 0)  # loads the kernels
        seconds, log_z = np.mean([timed_count(name, params, seed) for seed in SEEDS], axis=0)
        slow, rough = seconds_to_one_percent(instance)
        ratios.append(slow / seconds)
        report.row([label, *map(report.figures, (slow, seconds, ratios[-1])), f"{rough:.2f}", f"{log_z:.3f}"])
    mean = statistics.geometric_mean(ratios)
    report.row(["geometric mean", "", "", report.figures(mean), "", ""])
    return int(mean < 100 or min(ratios) < 10)


if __name__ == "__main__":
    sys.exit(main())
