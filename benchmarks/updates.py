"""Single-site Gibbs updates a second on one core, compiled from specs, beside the baseline. Exits 1 below 10 times."""

import math
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np

import tallywalk
from benchmarks import baseline, report
from tallywalk.chains.chain import Chain
from tallywalk.chains.moves import for_counting
from tallywalk.chains.population import Population, Shape
from tallywalk.chains.target import Target
from tallywalk.clock import Clock

SPIN_BETA = 0.44  # on spins of -1 and 1, which is twice that for equal ends
ISING = f"""
params:
  G: grid_2d_graph(64, 64, periodic=True)
state:
  variables: s[v] in [-1, 1] for v in G.nodes
weight: exp({SPIN_BETA} * s[u] * s[v]) for u, v in G.edges
"""
COLOURINGS = """
params:
  G: random_regular_graph(4, 1000, seed=1)
state:
  variables: colour[v] in range(9) for v in G.nodes
  constraints: colour[u] != colour[v] for u, v in G.edges
"""


def from_text(text: str) -> tallywalk.Problem:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "spec.yaml")).write_text(text, encoding="utf-8")
        return tallywalk.load(path)


def updates_per_second(problem: tallywalk.Problem, sweeps: int = 200) -> float:
    """One tile of particles at the target law; the best of three."""
    grounded = problem.ground()
    target = Target(grounded.model)
    chain = Chain(target, for_counting(grounded.model, grounded.proposal))
    population, best = Population(Shape.of(grounded.model), 1, np.random.default_rng(1), Clock()), math.inf
    population.move(chain, target.full, 10 * chain.sweep)
    for _ in range(3):
        began = time.process_time()
        population.move(chain, target.full, sweeps * chain.sweep)
        best = min(best, time.process_time() - began)
    return sweeps * chain.sweep * population.size / best


def main() -> int:
    torus, regular = nx.grid_2d_graph(64, 64, periodic=True), nx.random_regular_graph(4, 1000, seed=1)
    models = {
        "Ising, 64 x 64 torus": (
            tallywalk.problem("potts", graph=torus, q=2, beta=2 * SPIN_BETA),
            from_text(ISING),
            baseline.Instance(torus, np.eye(2), 2 * SPIN_BETA),
        ),
        "9-colourings, 4-regular, 1,000 vertices": (
            tallywalk.problem("colorings", graph=regular, q=9),
            from_text(COLOURINGS),
            baseline.Instance(regular, np.eye(9), baseline.FORBIDDEN),
        ),
    }
    report.header(
        "Million updates a second", "Built-in", "Spec from scratch", "Baseline", "Slower of the two / baseline"
    )
    ratios = []
    for name, (built_in, scratch, instance) in models.items():
        rates = [updates_per_second(built_in), updates_per_second(scratch), baseline.updates_per_second(instance, 3000)]
        ratios.append(min(rates[:2]) / rates[2])
        report.row([name, *(report.figures(rate / 1e6) for rate in rates), report.figures(ratios[-1])])
    return int(min(ratios) < 10)


if __name__ == "__main__":
    sys.exit(main())
