"""Optima against dynamic programming and brute force."""

import json

import numpy as np
import pytest

import tallywalk
from spec_files import load
from tallywalk import Inconclusive, SpecError
from tallywalk.analysis.polishing import Polisher
from tallywalk.clock import Clock, Stopped
from tallywalk.model import Model, Tables

KNAPSACK = """
    problem: knapsack
    params: {weights: [], capacity: 0, profits: []}
    observables:
      profit: sum(profits[i] * x[i] for i in range(len(weights)))
"""
GRID = """
    problem: independent_sets
    params:
      graph: grid_2d_graph(20, 20)
    observables:
      size: sum(x[v] for v in graph.nodes)
"""
ASSIGNMENT = """
    params: {costs: []}
    state:
      variables:
        - x[i] in range(len(costs)) for i in range(len(costs))
      constraints: all_different(x[i] for i in range(len(costs)))
    observables:
      cost: sum(costs[i][x[i]] for i in range(len(costs)))
"""


def values(optimum):
    return np.array([value for _, value in optimum.state["x"]])


@pytest.mark.parametrize("unit", [1, 10**7])
def test_a_knapsack_of_fifty_items(unit):
    weights, profits = np.random.default_rng(unit).integers(1, 101, (2, 50))
    profits, capacity = unit * profits, int(weights.sum()) // 2
    best = np.zeros(capacity + 1, np.int64)
    for weight, profit in zip(weights, profits):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + profit)
    problem = tallywalk.Problem(load(KNAPSACK, weights=weights.tolist(), profits=profits.tolist(), capacity=capacity))
    optimum = problem.optimize(maximize="profit", seed=1)
    assert optimum.value == best[-1] == values(optimum) @ profits
    assert values(optimum) @ weights <= capacity and not optimum.proved


def test_a_largest_independent_set_of_the_grid():
    optimum = tallywalk.Problem(load(GRID)).optimize(maximize="size", seed=1)
    chosen = values(optimum).reshape(20, 20)
    assert optimum.value == chosen.sum() == 200
    assert not (chosen[1:] & chosen[:-1]).any() and not (chosen[:, 1:] & chosen[:, :-1]).any()


def test_a_cheapest_assignment_whatever_the_jobs():
    from scipy.optimize import linear_sum_assignment

    costs = np.random.default_rng(0).random((10, 10)).round(3)
    problem = tallywalk.Problem(load(ASSIGNMENT, costs=costs.tolist()))
    one, two = (problem.optimize(minimize="cost", cooling=(0.5, 0.01, 40), seed=1, jobs=jobs) for jobs in (1, 2))
    assert one.value == pytest.approx(costs[linear_sum_assignment(costs)].sum())
    assert one.state == two.state and one.cooling == (0.5, 0.01, 40)


def test_the_cooling_schedule_is_the_one_that_runs():
    problem = tallywalk.Problem(load(GRID))
    hot, cooled = (problem.optimize(maximize="size", cooling=(5, end, 30), seed=1).value for end in (5, 0.1))
    assert hot < 130 < 160 < cooled


@pytest.mark.parametrize("cooling", [None, (2, 0.1, 20)])
def test_by_default_it_maximizes_the_log_weight(cooling):
    problem = tallywalk.problem("potts", graph="cycle_graph(5)", q=3, beta=0.7, field=0.2)
    optimum = problem.optimize(cooling=cooling, seed=1)
    assert optimum.value == pytest.approx(0.7 * (5 + 1)) and not values(optimum).any()
    assert optimum.proved == (cooling is None) == ("may exist" not in str(optimum))
    assert json.loads(json.dumps(optimum.to_json()))["state"] == optimum.state


def test_a_run_that_is_stopped_returns_the_best_so_far():
    def stop_soon(activity, fraction):
        if activity.startswith("annealing") and fraction:
            raise Stopped("time ran out")

    optimum = tallywalk.Problem(load(GRID)).optimize(maximize="size", seed=1, jobs=1, progress=stop_soon)
    assert optimum.value > 160 and "cut short (time ran out)" in optimum.basis


def test_bad_requests():
    problem = tallywalk.Problem(load(GRID, graph="path_graph(3)"))
    coolings = [(1, 2, 10), (1, 0, 10), (1, 0.1, 0), (1, 0.1, 2.5), (float("nan"), 1, 1), (1, 2), "2:1:5", 3]
    for options in [
        {"maximize": "sise"},
        {"maximize": "size", "minimize": "size"},
        *({"cooling": c} for c in coolings),
    ]:
        with pytest.raises(SpecError):
            problem.optimize(**options)
    for cooling in (None, (1, 1, 1)):
        with pytest.raises(Inconclusive, match="Z = 0"):
            tallywalk.problem("colorings", graph="cycle_graph(5)", q=2).optimize(cooling=cooling)


def test_small_terms_beside_large_ones_are_not_lost():
    rng = np.random.default_rng(1)
    couplings, fields = rng.integers(-9, 10, 59) * np.where(np.arange(59) % 3, 1, 10**6), rng.integers(-9, 10, 60)
    best, spins = fields[0] * np.array([-1, 1]), np.array([-1, 1])
    for coupling, field in zip(couplings, fields[1:]):
        best = (best[:, None] + coupling * np.outer(spins, spins)).max(axis=0) + field * spins
    spec = {
        "params": {"J": couplings, "h": fields},
        "state": {"variables": "s[i] in [-1, 1] for i in range(60)"},
        "observables": {"gain": "sum(J[i] * s[i] * s[i + 1] for i in range(59)) + sum(h[i] * s[i] for i in range(60))"},
    }
    assert tallywalk.load(spec).optimize(maximize="gain", seed=1).value == best.max()


@pytest.mark.parametrize("seed", range(10))
def test_polishing_never_loses_weight(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, 12)
    scopes = [rng.choice(12, rng.integers(1, 4), replace=False) for _ in range(25)]
    model = Model(sizes, Tables.of((scope.tolist(), rng.normal(size=sizes[scope])) for scope in scopes))
    states, polisher = [rng.integers(sizes)], Polisher(model)
    for _ in range(10):
        states.append(polisher.improve(states[-1], polisher.work, rng, Clock()))
    gains = np.diff(model.log_weights(np.array(states)))
    assert gains.min() > -1e-12 and gains.sum() > 0
