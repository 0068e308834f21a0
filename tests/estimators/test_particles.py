"""`count` from end to end, where it samples."""

import math
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from scipy.stats import binom

import tallywalk
from random_models import all_states
from tallywalk.estimators import shortcuts

FALSE_ALARM = 1e-6
FAR = 0.15  # three times epsilon: over six standard errors


def hidden_mode():
    """Annealing settles in the cliques, but nearly all of the weight is on the other side."""
    cliques, loose = 12 * 8, 30
    edges = [
        (u, v) for u, v in combinations(range(cliques + loose), 2) if u < cliques and (v >= cliques or u // 8 == v // 8)
    ]
    return tallywalk.problem("independent_sets", graph=nx.Graph(edges), fugacity=20), math.log(161**12 + 21**30 - 1)


def bipartite_colourings():
    onto = [1, 2**20 - 2, 3**20 - 3 * 2**20 + 3]
    count = sum(math.comb(4, used) * ways * (4 - used) ** 36 for used, ways in enumerate(onto, 1))
    return tallywalk.problem("colorings", graph="complete_bipartite_graph(20, 36)", q=4), math.log(count)


def two_sides():
    problem = tallywalk.problem("independent_sets", graph="complete_bipartite_graph(30, 31)", fugacity=2)
    return problem, math.log(3**30 + 3**31 - 1)


def load(tmp_path, text):
    (tmp_path / "spec.yaml").write_text(text)
    return tallywalk.load(tmp_path / "spec.yaml")


def test_misses_stay_within_delta():
    problem = tallywalk.problem("potts", graph="grid_2d_graph(5, 5, periodic=True)", q=3, beta=1.0)
    truth, runs = problem.exact().log_z, 30
    results = [problem.count(seed=seed, reduction="anneal", epsilon=0.1, jobs=1) for seed in range(runs)]
    assert {result.status for result in results} == {"ok"}
    assert sum(not r.log_z_low <= truth <= r.log_z_high for r in results) <= binom.isf(FALSE_ALARM, runs, 0.05)


@pytest.mark.parametrize("trap", [hidden_mode, bipartite_colourings, two_sides])
def test_auto_finds_every_mode(trap):
    problem, truth = trap()
    result = problem.count(seed=1, estimator="particles")
    assert (result.status, result.guarantee) == ("ok", "empirical")
    assert abs(result.log_z - truth) < FAR
    assert {"anneal", "mean", "weighted"} <= {check.name.split()[0] for check in result.checks}


def test_a_named_reduction_that_misses_a_mode_is_refuted_and_not_replaced():
    problem, truth = hidden_mode()
    result = problem.count(seed=1, reduction="anneal", epsilon=0.3)
    assert (result.status, result.log_z) == ("inconclusive", None)
    assert "cross-check disagreed" in result.reason
    assert result.log_z_low - 1e-6 <= truth <= result.log_z_high + 1e-6


@pytest.mark.parametrize("reduction", ["add_variables", "anneal"])
def test_a_seed_gives_one_answer_for_any_jobs(reduction):
    problem = tallywalk.problem("colorings", graph="random_regular_graph(3, 200, seed=1)", q=6)
    one, three, other = (
        problem.count(seed=s, jobs=j, reduction=reduction, epsilon=0.2) for s, j in [(1, 1), (1, 3), (2, 1)]
    )
    assert (one.log_z, one.interval, one.stages, one.steps) == (three.log_z, three.interval, three.stages, three.steps)
    assert one.log_z != other.log_z
    assert math.isclose(sum(stage.log_ratio for stage in one.stages), one.log_z)


def test_no_solution_seen_is_not_zero(monkeypatch):
    problem = tallywalk.problem("colorings", graph="mycielski_graph(4)", q=3)
    assert problem.count(seed=1, reduction="add_variables").z == "0"
    monkeypatch.setattr(shortcuts.Shortcuts, "attempt", lambda *_: None)
    result = problem.count(seed=1, reduction="add_variables", time_limit=0.5)
    assert (result.status, result.z) == ("inconclusive", None)
    assert "no solution seen" in result.reason


def test_independent_parts_multiply():
    torus = nx.grid_2d_graph(4, 40, periodic=True)
    dense = nx.complete_bipartite_graph(30, 31)
    parts = [tallywalk.problem("independent_sets", graph=graph).exact().log_z for graph in (torus, nx.path_graph(5))]
    graph = nx.disjoint_union_all([torus, nx.path_graph(5), nx.random_regular_graph(5, 120, seed=1), dense])
    alone = tallywalk.problem("independent_sets", graph=nx.random_regular_graph(5, 120, seed=1)).count(
        seed=2, epsilon=0.01
    )
    result = tallywalk.problem("independent_sets", graph=graph).count(seed=1)
    assert result.guarantee == "empirical" and "4 independent parts" in result.basis
    assert abs(result.log_z - sum(parts) - alone.log_z - math.log(2**30 + 2**31 - 1)) < FAR
    assert math.isclose(sum(stage.log_ratio for stage in result.stages), result.log_z)


@pytest.mark.parametrize("reduction", [None, "add_variables", "anneal", "add_constraints"])
def test_observables_match_enumeration(tmp_path, reduction):
    text = "problem: independent_sets\nparams: {graph: petersen_graph(), fugacity: 2}\n"
    problem = load(tmp_path, text + "observables:\n  size: sum(x[v] for v in graph.nodes)\n")
    states = all_states(problem.model)
    law, sizes = np.exp(problem.model.log_weights(states)), states.sum(axis=1)
    mean = np.average(sizes, weights=law)
    size = problem.count(seed=1, reduction=reduction, delta=FALSE_ALARM).observables["size"]
    assert size.low <= mean <= size.high < size.low + 0.3
    assert size.variance == pytest.approx(np.average((sizes - mean) ** 2, weights=law), rel=FAR)
