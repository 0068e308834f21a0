"""Diagnoses against closed forms and plain matrix arithmetic."""

import json
import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import tallywalk
from random_models import all_states, random_model
from spec_files import load
from tallywalk import Inconclusive, SpecError
from tallywalk.analysis import mixing, sampled_diagnosis
from tallywalk.analysis.listed_diagnosis import diagnose_listed
from tallywalk.analysis.series import convergence
from tallywalk.chains.moves import each_variable
from tallywalk.clock import Clock
from tallywalk.exact.listing import list_states
from tallywalk.model import Proposal

BITS = "state:\n  variables:\n    - x[i] in [0, 1] for i in range({})\nproposal: {}"
CLUSTERS = "problem: potts\nparams:\n  graph: cycle_graph(4)\n  q: 2\n  beta: 3\nproposal: {moves: [swendsen_wang]}"


def diagnose(text, **options):
    return tallywalk.Problem(load(text)).diagnose(seed=1, **options)


def distance_at(found, time):
    return abs(np.linalg.matrix_power(found.transition_matrix, time) - found.stationary).sum(axis=1).max() / 2


def test_the_lazy_bit_flip_chain_on_a_knapsack():
    text = "problem: knapsack\nparams: {weights: [0, 1, 1], capacity: 1.5}\nproposal: {chain: metropolis, lazy: 0.5}"
    diagnosis = diagnose(text, start="x[i] == 0 for i in range(3)")
    found = json.loads(json.dumps(diagnosis.to_json(), allow_nan=False))
    states = np.array([[value for _, value in state["x"]] for state in found["states"]])
    matrix, neighbours = np.array(found["transition_matrix"]), abs(states[:, None] - states).sum(axis=2) == 1
    assert len(states) == 6
    np.testing.assert_allclose(matrix, neighbours / 6 + np.diag(1 - neighbours.sum(axis=1) / 6))
    np.testing.assert_allclose(found["stationary"], 1 / 6)
    assert (found["irreducible"], found["period"], found["reversible"], found["mixing_time"]) == (True, 1, True, 5)
    np.testing.assert_allclose(found["laws"][3], np.linalg.matrix_power(matrix, 3)[0])
    assert str(diagnosis).splitlines()[-1].startswith("Verdict: The chain converges")


def test_recolouring_does_not_connect_a_triangle():
    found = tallywalk.problem("colorings", graph="cycle_graph(3)", q=3).diagnose()
    assert (found.irreducible, found.mixing_time, found.spectral_gap, found.conductance) == (False, None, 0, 0)
    assert found.unreachable[0] != found.unreachable[1]
    np.testing.assert_allclose(found.stationary, 1 / 6)
    assert "not irreducible" in found.verdict


def test_flipping_free_bits_has_period_two():
    found = diagnose(BITS.format(4, "{chain: metropolis}"))
    assert (found.irreducible, found.period, found.mixing_time, found.absolute_gap) == (True, 2, None, 0)
    assert found.spectral_gap == pytest.approx(2 / 4)
    assert found.tv_curve[-1] == pytest.approx(0.5, abs=1e-3)
    assert diagnose(BITS.format(4, "{chain: metropolis}"), tv=0.6).mixing_time == 2


def test_the_lazy_hypercube_has_its_known_gap_and_conductance():
    small, large = (diagnose(BITS.format(count, "{chain: gibbs}")) for count in (4, 7))
    assert (small.spectral_gap, small.conductance) == pytest.approx((1 / 4, 1 / 8))
    assert small.conductance_exact and not large.conductance_exact
    assert large.spectral_gap == pytest.approx(1 / 7) and large.conductance >= 1 / 14 - 1e-12
    assert "only a bound" in str(large) and large.cheeger_bounds[1] is None


@pytest.mark.parametrize("seed", range(40))
def test_random_chains_agree_with_plain_arithmetic(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, max_variables=3, compiled=False)
    states, every = list_states(model, Clock()), all_states(model)
    np.testing.assert_array_equal(states, every[model.log_weights(every) > -np.inf])
    if not len(states):
        return
    chain, scan = rng.choice(["gibbs", "metropolis"]), rng.choice(["random", "systematic"])
    proposal, tv = Proposal(chain, (each_variable(model),), scan, rng.choice([0, 0.5])), rng.choice([0.25, 0.01])
    found = diagnose_listed(model, proposal, states, None, tv, Clock())
    matrix, law, time = found.transition_matrix, found.stationary, found.mixing_time
    np.testing.assert_allclose(found.tv_curve[:9], [distance_at(found, t) for t in range(9)], atol=1e-12)
    assert found.reversible == np.allclose(law[:, None] * matrix, law * matrix.T, atol=1e-14)
    assert found.irreducible == (np.linalg.matrix_power(matrix + np.eye(len(law)), len(law)) > 0).all()
    assert found.tv_limit == pytest.approx(distance_at(found, 2**20), abs=1e-6)
    if len(law) > 1:
        assert found.spectral_gap == pytest.approx(1 - np.sort(np.linalg.eigvals(matrix))[-2].real, abs=1e-4)
    if time is None:
        assert found.tv_limit > tv
        return
    assert distance_at(found, time) <= tv + 1e-9 and (time == 0 or distance_at(found, time - 1) > tv)
    for low, high in (found.spectral_bounds, found.cheeger_bounds):
        assert (low or 0) <= time <= (math.inf if high is None else high)


def test_conductance_is_the_least_over_all_light_sets():
    flows = np.random.default_rng(0).random((7, 7)) ** 6
    flows = (flows + flows.T) / (flows + flows.T).sum()
    law = flows.sum(axis=1)
    sets = [list(each) for size in range(1, 7) for each in combinations(range(7), size) if law[list(each)].sum() <= 0.5]
    least = min(1 - flows[np.ix_(each, each)].sum() / law[each].sum() for each in sets)
    assert mixing.conductance(flows / law[:, None], np.log(law), np.arange(7)) == pytest.approx(least)


@pytest.mark.parametrize("chance", [0.4, 0.1, 0.02, 1e-3, 3e-7, 1e-11])
def test_a_slow_mixing_time_is_found_by_squaring(chance):
    matrix = np.array([[1 - chance, chance], [chance, 1 - chance]])
    time, _ = mixing.search_mixing_time(matrix, np.full(2, 0.5), 0.25, Clock())
    assert time == pytest.approx(math.ceil(math.log(0.5) / math.log1p(-2 * chance)), rel=1e-9)


def test_steps_too_rare_for_a_float_still_connect():
    found = tallywalk.problem("potts", graph="cycle_graph(3)", q=2, beta=900).diagnose()
    assert (found.irreducible, found.reversible, found.mixing_time) == (True, True, None)
    assert "far too slow" in found.verdict
    json.dumps(found.to_json(), allow_nan=False)


def test_few_valid_states_in_a_huge_space_are_listed():
    found = tallywalk.problem("colorings", graph="path_graph(200)", q=2).diagnose()
    assert len(found.states) == 2


def test_a_plugin_move_is_exact_with_its_law_and_sampled_without():
    problem = tallywalk.Problem(load(CLUSTERS))
    single_site = tallywalk.problem("potts", graph="cycle_graph(4)", q=2, beta=3).diagnose()
    assert 50 * problem.diagnose().mixing_time < single_site.mixing_time
    grounded = problem.ground()
    (move,) = grounded.proposal.moves
    lawless = replace(move, move=replace(move.move, law=None))
    problem._grounded = replace(grounded, proposal=replace(grounded.proposal, moves=(lawless,)))
    found = problem.diagnose(seed=1)
    assert "does not state its law" in str(found) and found.mixes


def test_the_autocorrelation_time_of_an_autoregression():
    noise, series = np.random.default_rng(0).normal(size=(16, 4000)), np.zeros((16, 4000))
    for time in range(1, 4000):
        series[:, time] = 0.8 * series[:, time - 1] + noise[:, time]
    found = convergence(series)
    assert found.autocorrelation_time == pytest.approx(9, rel=0.25)  # five standard errors
    assert found.r_hat < 1.01 < 1.1 < convergence(series + 3 * (np.arange(16) % 2)[:, None]).r_hat
    assert convergence(np.full((4, 100), 0.1)) is None


@pytest.fixture
def short_runs(monkeypatch):
    monkeypatch.setattr("tallywalk.analysis.sampled_diagnosis.MOST_SWEEPS", 512)


def test_the_ising_torus_mixes_when_hot_and_fails_when_cold(short_runs):
    torus = "grid_2d_graph(16, 16, periodic=True)"
    hot, cold = (tallywalk.problem("potts", graph=torus, q=2, beta=beta).diagnose(seed=1) for beta in (0.4, 1.6))
    assert "mixes fast" in hot.verdict and hot.r_hat < 1.05 and hot.coupling_time < 100 * 256
    assert "fails to mix" in cold.verdict and cold.r_hat > 2 and cold.coupling_time is None
    assert hot.effective_samples > 10 * cold.effective_samples
    assert {"autocorrelation_time", "r_hat", "effective_samples"} <= set(cold.to_json())


def test_free_bits_have_their_known_autocorrelation_time(short_runs):
    # A sweep of random-scan Gibbs leaves a bit alone with chance about 1 / e.
    found, kept = diagnose(BITS.format(40, "{chain: gibbs}")), (1 - 1 / 40) ** 40
    assert found.autocorrelation_time == pytest.approx(40 * (1 + kept) / (1 - kept), rel=0.4)


@pytest.mark.parametrize(
    ("proposal", "words"),
    [
        ("{chain: metropolis}", "periodic"),
        ("{chain: metropolis, scan: systematic}", "periodic"),
        ("\n  moves:\n    - swap: (x[i], x[i + 1]) for i in range(29)", "fails to mix"),
    ],
)
def test_a_large_chain_that_cannot_converge_is_not_passed(proposal, words, short_runs):
    found = diagnose(BITS.format(30, proposal))
    assert words in found.verdict and not found.mixes


def test_bad_requests():
    problem = tallywalk.problem("independent_sets", graph="path_graph(2)")
    for options in ({"tv": 0}, {"tv": 1}, {"start": "x[v] == 1 for v in graph.nodes"}, {"start": 3}, {"seed": -1}):
        with pytest.raises(SpecError):
            problem.diagnose(**options)
    with pytest.raises(Inconclusive, match="Z = 0"):
        tallywalk.problem("colorings", graph="cycle_graph(3)", q=2).diagnose()


def test_a_plugin_move_alone_runs_in_one_tile_and_short_runs_do_not_condemn_it(monkeypatch):
    cold = "problem: potts\nparams: {graph: cycle_graph(40), q: 2, beta: 4}\nproposal: {moves: [swendsen_wang]}"
    monkeypatch.setattr(sampled_diagnosis, "SETTLED_SAMPLES", math.inf)
    monkeypatch.setattr(sampled_diagnosis, "MOST_WORK", 3e8)  # less than 128 sweeps of a tile for each run
    found = diagnose(cold)
    assert found.sweeps > 256 and found.mixes and found.brief
    assert len(np.unique(found.traces["the log weight"], axis=0)) == sampled_diagnosis.CHAINS
    apart = replace(found, quantities={name: each._replace(r_hat=2.0) for name, each in found.quantities.items()})
    assert "too slow to judge" in apart.verdict and "fails to mix" in replace(apart, brief=False).verdict
