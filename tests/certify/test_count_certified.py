"""`count --certify`, from a spec to a Result."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import bdtrc

import tallywalk
from spec_files import load
from tallywalk.api import Problem
from tallywalk.certify import sandwich
from tallywalk.certify.gamma_scheme import successes_needed
from tallywalk.engines import ENGINES
from tallywalk.solver import runner

GRID = "grid_2d_graph(6, 6)"
SPINS = f"""
    params: {{G: "{GRID}"}}
    state:
      variables: s[v] in [1, -1] for v in G.nodes
    weight:
      bonds: 3 * exp((0.5 + 0.1 * u[0]) * s[u] * s[v]) for u, v in G.edges
      field: exp(-0.01 * s[v]) for v in G.nodes
    """
PARTS = """
    state:
      variables:
        - a[i] in [0, 1] for i in range(30)
        - c[i] in range(5) for i in range(12)
        - free[i] in range(3) for i in range(4)
      constraints:
        - sum((i + 1) * a[i] for i in range(30)) == 100
        - c[i] != c[(i + 1) % 12] for i in range(12)
    """
BIASED_BITS = """
    state:
      variables: x[i] in [0, 1] for i in range(40)
      constraints: sum(x[i] for i in range(40)) <= 10
    observables:
      size: sum(x[i] for i in range(40))
    """


def certify(problem, **options):
    return problem.count(**{"certify": True, "no_exact": True, "epsilon": 0.1, "seed": 1, "jobs": 1, **options})


def independent_sets():
    return tallywalk.problem("independent_sets", graph=GRID)


def assert_certified(result, problem):
    """A miss by twice epsilon is far rarer than delta."""
    assert (result.status, result.guarantee) == ("ok", "certified")
    assert abs(result.log_z - problem.exact().log_z) < 2 * result.epsilon
    for end in result.interval:
        assert abs(math.exp(result.log_z - end) - 1) <= result.epsilon + 1e-9
    assert sum(stage.log_ratio for stage in result.stages) == pytest.approx(result.log_z)
    assert result.steps > 0


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: tallywalk.problem("colorings", graph="grid_2d_graph(10, 3)", q=9), "add up to at most 0.8"),
        (independent_sets, "single-site Gibbs"),
        (lambda: tallywalk.problem("matchings", graph="wheel_graph(12)"), "as for matchings"),
        (lambda: tallywalk.problem("potts", graph=GRID, q=3, beta=1.5), "3-state ferromagnet"),
        (lambda: tallywalk.problem("knapsack", weights="list(range(60))", capacity=300), "385 successes"),
        (lambda: tallywalk.problem("knapsack", weights=[1, 2, 3], capacity=3), "385 successes"),
        (lambda: Problem(load(SPINS)), "2-state ferromagnet"),
        (lambda: Problem(load(PARTS)), "3 independent parts"),
    ],
)
def test_each_method_certifies_and_names_its_condition(make, words):
    problem = make()
    assert_certified(result := certify(problem), problem)
    assert words in result.basis


@pytest.mark.parametrize("reduction", ["anneal", "add_constraints", "add_variables"])
def test_a_named_reduction_and_chain_make_the_forward_runs(reduction):
    problem = tallywalk.problem("independent_sets", graph="cycle_graph(8)")
    assert_certified(result := certify(problem, reduction=reduction, chain="gibbs"), problem)
    assert (result.reduction, result.chain) == (reduction, "gibbs")


@pytest.mark.parametrize("options", [{"reduction": "pin"}, {"estimator": "naive"}])
def test_other_named_methods_are_refused(options):
    result = certify(independent_sets(), **options)
    assert (result.status, result.guarantee, result.log_z) == ("inconclusive", None, None)
    assert "cannot be certified" in result.reason


def test_no_method_gives_reasons_and_no_label(monkeypatch):
    monkeypatch.delitem(ENGINES, "bounded weights")
    result = certify(tallywalk.problem("independent_sets", graph="complete_bipartite_graph(20, 30)", fugacity=5))
    assert (result.status, result.guarantee, result.log_z) == ("inconclusive", None, None)
    assert "add up to 25" in result.reason
    assert "had not coalesced" in result.reason


@pytest.mark.parametrize(
    ("name", "params", "digits"),
    [
        ("colorings", {"graph": "complete_graph(5)", "q": 4}, "0"),
        ("knapsack", {"weights": [1, 2], "capacity": -1}, "0"),
        ("colorings", {"graph": "empty_graph(3)", "q": 4}, "64"),
        ("colorings", {"graph": "empty_graph(0)", "q": 4}, "1"),
    ],
)
def test_nothing_to_sample_is_exact(name, params, digits):
    result = certify(tallywalk.problem(name, **params))
    assert (result.guarantee, result.z) == ("exact", digits)


@pytest.mark.parametrize("options", [{}, {"reduction": "add_variables"}])
def test_observables_are_not_certified(options):
    result, ways = certify(Problem(load(BIASED_BITS)), **options), [math.comb(40, size) for size in range(11)]
    size = result.observables["size"]
    assert abs(size.mean - np.average(range(11), weights=ways)) < size.high - size.low < 2
    assert (result.guarantee, size.guarantee) == ("certified", "empirical")


@pytest.mark.parametrize("make", [lambda: Problem(load(SPINS)), lambda: Problem(load(BIASED_BITS))])
def test_jobs_do_not_change_the_result(make, monkeypatch):
    monkeypatch.setattr(runner, "THREAD_WORK", 0)
    monkeypatch.setattr(sandwich, "PIECE_PARTICLES", 64)
    one, two = (replace(certify(make(), jobs=jobs), seconds=0) for jobs in (1, 2))
    assert one == two


def test_an_interrupted_run_keeps_its_bounds_but_no_label():
    def interrupt(activity, fraction):
        if activity == "certifying":
            raise KeyboardInterrupt

    problem = independent_sets()
    result = certify(problem, epsilon=0.01, progress=interrupt)
    assert (result.status, result.guarantee, result.reason) == ("inconclusive", None, "interrupted")
    assert result.log_z_low < problem.exact().log_z < result.log_z_high


def test_crossed_bounds_are_not_certified(monkeypatch):
    honest = sandwich.Backward.log_inverses
    monkeypatch.setattr(sandwich.Backward, "log_inverses", lambda *arguments: honest(*arguments) + 1)
    result = certify(independent_sets())
    assert (result.status, result.guarantee) == ("inconclusive", None)
    assert "crossed" in result.reason


def test_the_sandwich_closes_from_too_few_particles(monkeypatch):
    monkeypatch.setattr(sandwich, "first_particles", lambda *arguments: 1)
    problem = tallywalk.problem("potts", graph="grid_2d_graph(12, 12)", q=3, beta=1.0)
    assert_certified(certify(problem), problem)


def test_successes_needed():
    assert [successes_needed(epsilon, 0.05) for epsilon in (0.1, 0.05)] == [385, 1537]


def test_tilting_misses_about_as_often_as_it_may():
    """The scheme spends all of delta, so both tails of the binomial count are tested, at 1e-6 each."""
    problem, runs, delta = tallywalk.problem("knapsack", weights="[1] * 30", capacity=8), 200, 0.3
    log_z = math.log(sum(math.comb(30, size) for size in range(9)))
    results = [certify(problem, epsilon=0.2, delta=delta, seed=seed) for seed in range(runs)]
    misses = sum(abs(math.expm1(result.log_z - log_z)) > 0.2 for result in results)
    assert bdtrc(misses - 1, runs, delta) > 1e-6
    assert bdtrc(misses, runs, 0.9 * delta) < 1 - 1e-6
