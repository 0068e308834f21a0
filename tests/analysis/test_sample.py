"""Samples against enumeration and closed forms."""

import json
import math

import numpy as np
import pytest
from scipy.stats import binom, chi2

import tallywalk
from random_models import all_states, random_model
from solver_parts import part_of, query_of
from spec_files import load
from tallywalk import Inconclusive, SpecError
from tallywalk.analysis.starting import draw
from tallywalk.chains.population import Shape
from tallywalk.paths.path import Path, Segment
from tallywalk.paths.replicas import Replicas
from tallywalk.result import Check
from tallywalk.sampling import draws
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.statistics import normalised

FALSE_ALARM = 1e-6
# All of one side or all of the other must be empty, so no single move crosses: 2^30 states against 3 * 2^30.
TWO_MODES = """
    state:
      variables:
        - x[i] in [0, 1] for i in range(30)
        - y[i] in [0, 1] for i in range(30)
      constraints:
        - x[i] + y[j] <= 1 for i in range(30) for j in range(30)
    weight: 5 ** y[0]
    proposal: {chain: gibbs}
"""


def assert_follows(counts, law):
    """Pearson's test, with the rare cells pooled."""
    assert not counts[law == 0].any()
    expected = counts.sum() * law
    rare = expected < 10
    counts, expected = (np.append(each[~rare], each[rare].sum()) for each in (counts, expected))
    assert ((counts - expected) ** 2 / np.maximum(expected, 10)).sum() < chi2.isf(FALSE_ALARM, len(counts))


def assert_drawn_from(model, states):
    law = normalised(model.log_weights(all_states(model)))
    assert_follows(np.bincount(np.ravel_multi_index(states.T, model.sizes), minlength=len(law)), law)


@pytest.mark.parametrize("no_exact", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_random_models_against_enumeration(seed, no_exact):
    model = random_model(np.random.default_rng(seed))
    arguments = model, query_of(no_exact, seed=seed), 5000
    if model.log_weights(all_states(model)).max() == -np.inf:
        with pytest.raises(Inconclusive, match="Z = 0"):
            draw(*arguments)
    else:
        assert_drawn_from(model, draw(*arguments)[0])


def test_the_test_notices_a_wrong_law():
    model = tallywalk.problem("independent_sets", graph="cycle_graph(6)").model
    with pytest.raises(AssertionError):
        assert_drawn_from(
            model, tallywalk.problem("independent_sets", graph="cycle_graph(6)", fugacity=1.3).sample(5000, seed=1)["x"]
        )


def test_two_unequal_modes_that_the_chain_cannot_cross():
    problem = tallywalk.Problem(load(TWO_MODES))
    samples = problem.sample(8000, seed=1, no_exact=True)
    assert "nearly independent" in samples.basis
    sizes = binom.pmf(np.arange(31), 30, 0.5), np.convolve(binom.pmf(np.arange(30), 29, 0.5), [1 / 6, 5 / 6])
    cells = samples["x"].sum(axis=1) + samples["y"].any(axis=1) * (31 + samples["y"].sum(axis=1))
    assert_follows(np.bincount(cells, minlength=62), np.concatenate([sizes[0] / 4, 3 * sizes[1] / 4]))
    walked = problem.sample(3000, seed=1, trajectory=True)
    assert not (walked["x"].any() and walked["y"].any())


def test_a_route_that_gives_each_replica_one_mode_is_drawn_from_sparingly():
    class OneMode:
        def run(self, walk):
            population = walk.population
            population.load(
                np.repeat(population.rng.integers(2, size=(population.replicas, 1)), 256 * population.tiles, 0)
            )
            population.resample()
            walk.end_stage()

    part, query = part_of(tallywalk.problem("independent_sets", graph="empty_graph(1)").model), query_of(samples=10_000)
    segment = Segment(
        (OneMode(), draws.Watch(np.arange(1), np.array([[0.0, 1.0]]))), 1, Shape.of(part.model), 1, 1.0, 1
    )
    assert draws.draws_per_replica(Replicas(Path(0.0, (segment,), ["start", "mode"]), part, query).extend(32, "")) < 1


def test_an_answer_that_fails_its_cross_check_is_not_sampled():
    too_low = tallywalk.Engine(lambda part, query: iter([Evidence(bounds=(Check("a test", "upper", 1.0),))]))
    query = query_of(no_exact=True)
    query.engines["refuting"] = too_low
    with pytest.raises(Inconclusive, match="cross-check disagreed"):
        draw(tallywalk.problem("independent_sets", graph="cycle_graph(6)").model, query, 10)


def test_a_seed_gives_the_same_samples_whatever_the_jobs():
    problem = tallywalk.problem("colorings", graph="grid_2d_graph(10, 10)", q=5)
    one, two, other = (problem.sample(3000, seed=seed, jobs=jobs)["x"] for seed, jobs in [(1, 1), (1, 2), (2, 1)])
    assert one.shape == (3000, 100) and len(np.unique(one, axis=0)) == 3000
    assert np.array_equal(one, two) and not np.array_equal(one, other)


def test_samples_are_in_the_users_own_names_and_values():
    text = """
        state:
          variables:
            - k in [0.5, 2]
            - colour[v] in ["red", "green"] for v in [(0, 1), (2, 3)]
            - pair[i] in [(1, 2), (3, 4)] for i in ["a"]
            - mixed[i] in [i, "1"] for i in range(2)
          constraints: colour[0, 1] != colour[2, 3]
    """
    samples = tallywalk.Problem(load(text)).sample(200, seed=1)
    assert list(samples) == ["k", "colour", "pair", "mixed"]
    assert samples.indices == {"k": [None], "colour": [(0, 1), (2, 3)], "pair": ["a"], "mixed": [0, 1]}
    assert samples["k"].dtype == float and set(samples["k"][:, 0]) == {0.5, 2}
    assert {tuple(row) for row in samples["colour"]} == {("red", "green"), ("green", "red")}
    assert set(samples["pair"][:, 0]) == {(1, 2), (3, 4)} and set(samples["mixed"][:, 1]) == {1, "1"}
    row = next(samples.rows())
    assert json.loads(json.dumps(row)) == row
    assert row["colour"] == [[[0, 1], samples["colour"][0, 0]], [[2, 3], samples["colour"][0, 1]]]


@pytest.mark.parametrize("scan", ["random", "systematic"])
def test_a_trajectory_follows_the_declared_chain_from_its_start(scan):
    text = f"""
        problem: independent_sets
        params: {{graph: path_graph(3), fugacity: 2}}
        state:
          initial: x[v] == (v == 1) for v in graph.nodes
        proposal: {{chain: metropolis, lazy: 0.3, scan: {scan}}}
    """
    problem = tallywalk.Problem(load(text))
    diagnosis, walked = problem.diagnose(), problem.sample(4000, seed=1, trajectory=True)
    assert walked["x"][0].tolist() == [0, 1, 0]
    path = np.array([diagnosis.states.index(row) for row in walked.rows()])
    for state, row in enumerate(diagnosis.transition_matrix):
        assert_follows(np.bincount(path[1:][path[:-1] == state], minlength=len(row)), row)


def test_certified_samples():
    problem = tallywalk.problem("independent_sets", graph="cycle_graph(6)", fugacity=0.5)
    samples = problem.sample(2000, seed=1, certify=True, no_exact=True)
    assert_drawn_from(problem.model, samples["x"])
    assert "perfect" in samples.basis or "total variation" in samples.basis


def test_bad_requests():
    problem = tallywalk.problem("independent_sets", graph="path_graph(3)")
    for n, options in [(0, {}), (2.5, {}), (10**12, {}), (1, {"tv": 2}), (1, {"certify": True, "trajectory": True})]:
        with pytest.raises(SpecError):
            problem.sample(n, **options)
    for trajectory in (False, True):
        with pytest.raises(Inconclusive, match="Z = 0"):
            tallywalk.problem("colorings", graph="cycle_graph(5)", q=2).sample(1, trajectory=trajectory)
    with pytest.raises(Inconclusive, match="time ran out"):
        problem.sample(1, time_limit=math.ulp(0))
