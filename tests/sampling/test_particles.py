"""`count` from end to end, where it samples."""

import math
from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from scipy.stats import binom

import spec_files
import tallywalk
from random_models import all_states
from tallywalk.sampling import particles
from tallywalk.tuning import TUNING

FALSE_ALARM = 1e-6
FAR = 0.15  # three times epsilon: over six standard errors


def hidden_mode(loose=30):
    """Annealing settles in the cliques, but nearly all of the weight is on the other side."""
    cliques = 12 * 8
    edges = [
        (u, v) for u, v in combinations(range(cliques + loose), 2) if u < cliques and (v >= cliques or u // 8 == v // 8)
    ]
    return tallywalk.problem("independent_sets", graph=nx.Graph(edges), fugacity=20), math.log(161**12 + 21**loose - 1)


def even_modes():
    """Bethe's estimate is far out on cliques, and would call the other mode negligible."""
    return hidden_mode(20)


def bipartite_colourings():
    onto = [1, 2**20 - 2, 3**20 - 3 * 2**20 + 3]
    count = sum(math.comb(4, used) * ways * (4 - used) ** 36 for used, ways in enumerate(onto, 1))
    return tallywalk.problem("colorings", graph="complete_bipartite_graph(20, 36)", q=4), math.log(count)


def two_sides():
    problem = tallywalk.problem("independent_sets", graph="complete_bipartite_graph(30, 31)", fugacity=2)
    return problem, math.log(3**30 + 3**31 - 1)


def crystal(graph, sublattices):
    """At this fugacity nearly every state is a full sublattice with a few gaps."""
    problem = tallywalk.problem("independent_sets", graph=graph, fugacity=1000)
    return problem, math.log(sublattices) + problem.model.variable_count / sublattices * math.log(1001)


def checkerboards():
    return crystal("grid_2d_graph(14, 14, periodic=True)", 2)


def hard_hexagons():
    steps = "[((i, j), ((i + a) % 9, (j + b) % 9)) for i, j in product(range(9), range(9)) for a, b in {}]"
    return crystal(f"graph({steps.format([(0, 1), (1, 0), (1, 1)])})", 3)


def potts_as_sums():
    n, beta = 90, 0.06
    problem = spec_files.load(f"""
        state:
          variables: x[i] in range(3) for i in range({n})
        weight: exp({beta} * comb(sum(v == c for v in x), 2)) for c in range(3)
    """)
    splits = [(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)]
    terms = [math.lgamma(n + 1) + sum(beta * math.comb(k, 2) - math.lgamma(k + 1) for k in split) for split in splits]
    return tallywalk.Problem(problem), float(np.logaddexp.reduce(terms))


def test_misses_stay_within_delta():
    problem = tallywalk.problem("potts", graph="grid_2d_graph(5, 5, periodic=True)", q=3, beta=1.0)
    truth, runs = problem.exact().log_z, 30
    results = [problem.count(seed=seed, reduction="anneal", epsilon=0.1, jobs=1) for seed in range(runs)]
    assert {result.status for result in results} == {"ok"}
    assert sum(not r.log_z_low <= truth <= r.log_z_high for r in results) <= binom.isf(FALSE_ALARM, runs, 0.05)


@pytest.mark.parametrize(
    "trap", [hidden_mode, even_modes, bipartite_colourings, two_sides, checkerboards, hard_hexagons, potts_as_sums]
)
def test_auto_finds_every_mode(trap):
    problem, truth = trap()
    result = problem.count(seed=1, estimator="particles")
    assert (result.status, result.guarantee) == ("ok", "empirical")
    assert abs(result.log_z - truth) < FAR
    assert result.log_bounds[0] <= truth + FAR and truth <= result.log_bounds[1] + FAR
    assert all(abs(check.log_bound - result.log_z) < 1.01 for check in result.checks)


def test_a_phase_that_belief_propagation_loses_is_not_lost_from_an_answer():
    spec = spec_files.load("""
        state:
          variables:
            - x[i, j] in [0, 1] for i in range(15) for j in range(8)
            - y[k] in [0, 1] for k in range(25)
          constraints: sum(x[i, j] for j in range(8)) + y[k] <= 1 for i in range(15) for k in range(25)
        weight: 20 ** (sum(x) + sum(y))
    """)
    result = tallywalk.Problem(spec).count(seed=1, no_exact=True, time_limit=4)
    assert result.status == "inconclusive" or abs(result.log_z - math.log(161**15 + 21**25 - 1)) < FAR


def test_auto_gives_a_named_method_a_second_opinion():
    problem = tallywalk.problem("knapsack", weights=list(range(1, 30)), capacity=150)
    checks = problem.count(seed=1, reduction="anneal", epsilon=0.2, no_exact=True).checks
    assert any(check.name.startswith("add_variables") and check.risk for check in checks)


def test_a_named_reduction_that_misses_a_mode_is_refuted_and_not_replaced(monkeypatch):
    monkeypatch.setattr("tallywalk.sampling.pilot.TUNING", replace(TUNING, retries=0))
    problem, truth = hidden_mode()
    result = problem.count(seed=1, reduction="anneal", epsilon=0.3)
    assert (result.status, result.guarantee, result.reduction) == ("inconclusive", None, "anneal")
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
    monkeypatch.setattr("tallywalk.counting.engines", lambda _: {"particles": particles.engine})
    result = problem.count(seed=1, reduction="anneal", time_limit=0.5)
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
def test_observables_match_enumeration(reduction):
    text = "problem: independent_sets\nparams: {graph: petersen_graph(), fugacity: 2}\n"
    problem = tallywalk.Problem(spec_files.load(text + "observables:\n  size: sum(x[v] for v in graph.nodes)\n"))
    states = all_states(problem.model)
    law, sizes = np.exp(problem.model.log_weights(states)), states.sum(axis=1)
    mean = np.average(sizes, weights=law)
    size = problem.count(seed=1, reduction=reduction, delta=FALSE_ALARM, no_exact=True).observables["size"]
    assert size.low <= mean <= size.high < size.low + 0.3
    assert size.variance == pytest.approx(np.average((sizes - mean) ** 2, weights=law), rel=FAR)
