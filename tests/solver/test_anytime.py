"""What the commands gain from the one solver, on real models."""

import math

import networkx as nx
import pytest

import tallywalk


def ising(side, beta=0.88):
    return tallywalk.problem("potts", graph=f"grid_2d_graph({side}, {side}, periodic=True)", q=2, beta=beta)


def test_the_bounds_always_hold_and_only_tighten():
    problem, seen = ising(8), []
    truth, result = problem.exact().log_z, problem.count(seed=1, no_exact=True, watch=seen.append)
    lows, highs = zip(*(each.log_bounds for each in [*seen, result] if None not in each.log_bounds))
    assert sorted(lows) == list(lows) and sorted(highs, reverse=True) == list(highs)
    assert lows[-1] <= truth <= highs[-1] and result.guarantee == "empirical"


def test_an_interrupted_count_has_an_estimate_within_both_bounds():
    def interrupt(activity, fraction):
        if activity.startswith("trying"):
            raise KeyboardInterrupt

    graph = nx.disjoint_union(nx.grid_2d_graph(30, 30, periodic=True), nx.path_graph(20))
    result = tallywalk.problem("potts", graph=graph, q=2, beta=0.88).count(seed=1, progress=interrupt)
    assert (result.status, result.guarantee) == ("inconclusive", None)
    assert result.log_bounds[0] <= result.log_z < result.log_bounds[1]
    assert f"{result.log_z:.4f}" in str(result)


def test_a_count_is_exact_when_that_is_cheap_unless_forbidden():
    problem = ising(7)
    assert problem.count(epsilon=0.5).log_z == problem.exact().log_z
    assert problem.count(epsilon=0.5, no_exact=True).guarantee == "empirical"


def test_certify_accepts_an_exact_answer_where_no_theorem_applies():
    problem = tallywalk.problem("colorings", graph="path_graph(30)", q=3)
    result = problem.count(certify=True)
    assert (result.guarantee, result.z) == ("exact", str(3 * 2**29))
    assert result.log_bounds == pytest.approx((math.log(3 * 2**29),) * 2)
