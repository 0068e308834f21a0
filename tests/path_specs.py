"""Small specs for the tests of pin, vary and the estimators, and a way to count them."""

import math
import pickle

from spec_files import load
from tallywalk.api import Problem
from tallywalk.solver.runner import Runner

HARD_CORE = """
params: {G: "grid_2d_graph(3, 3)", lam: 2}
state:
  variables: x[v] in [0, 1] for v in G.nodes
  constraints: x[u] + x[v] <= 1 for u, v in G.edges
weight: lam ** x[v] for v in G.nodes
"""
SIZE = "observables: {size: 'sum(x[v] for v in G.nodes)'}\n"
KNAPSACK = """
params: {weights: [7, 3, 0, 12, 5, 9, 14, 2], capacity: 20}
state:
  variables: x[i] in [0, 1] for i in range(len(weights))
  constraints: sum(weights[i] * x[i] for i in range(len(weights))) <= capacity
"""
LAZY_FLIPS = "proposal: {chain: metropolis, lazy: 0.5}\n"
DIMERS = """
problem: matchings
params: {graph: "grid_2d_graph(4, 4)", perfect: true}
proposal: {chain: gibbs, moves: ["resample": "x[e] for e in graph.edges"]}
"""
SETS_BY_SIZE = [1, 9, 24, 22, 6, 1]  # independent sets of the 3 x 3 grid


def problem(text, **params):
    return Problem(load(text, **params))


def count(text, **options):
    return problem(text).count(**{"seed": 1, "jobs": 1, "epsilon": 0.1, "time_limit": 300, **options})


def hard_core(fugacity):
    """ln Z and the mean size."""
    terms = [number * fugacity**size for size, number in enumerate(SETS_BY_SIZE)]
    return math.log(sum(terms)), sum(size * term for size, term in enumerate(terms)) / sum(terms)


def assert_right(result, log_z):
    """Twice the interval's reach is over 4.7 standard errors: a false alarm once in 20,000."""
    assert result.status == "ok", result.reason
    assert abs(result.log_z - log_z) <= result.log_z_high - result.log_z_low
    assert math.isclose(sum(stage.log_ratio for stage in result.stages), result.log_z, abs_tol=1e-9)
    assert result.steps > 0


def assert_near(average, mean):
    assert abs(average.mean - mean) <= average.high - average.low + 1e-9


def assert_same_elsewhere(monkeypatch, text, **options):
    """On threads, and with every piece of work pickled as for a cluster."""
    monkeypatch.setattr("tallywalk.solver.runner.THREAD_WORK", 0)
    alone, threaded = count(text, **options), count(text, jobs=3, **options)
    local = Runner.map
    monkeypatch.setattr(Runner, "map", lambda self, piece, *rest: local(self, pickle.loads(pickle.dumps(piece)), *rest))
    assert alone.status == "ok"
    assert alone.interval == threaded.interval == count(text, **options).interval
