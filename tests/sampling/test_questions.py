"""Sampled marginals, levels, derived values and probabilities, against exact ones."""

import math
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.honesty.drawing import Draw
from benchmarks.honesty.questions import QUESTIONS, worst_error
from scipy.stats import binom

import tallywalk
from solver_parts import part_of, query_of
from tallywalk.paths.readings import readers
from tallywalk.sampling.refining import is_seconded
from tallywalk.sampling.witnesses import WitnessedRace

DELTA = 1e-3  # the chance that a right answer fails a test here
COINS = {"state": {"variables": "x[i] in [0, 1] for i in range(100)"}}


def sampled(spec, **options):
    result = tallywalk.load(spec).count(seed=1, no_exact=True, delta=DELTA, **options)
    assert result.status == "ok", result.reason
    return result


def assert_as_exact(spec, **options):
    result = sampled(spec, **options)
    assert abs(worst_error(result, tallywalk.load(spec).exact(**options))) <= 0.05
    return result


@pytest.mark.parametrize("family", QUESTIONS)
def test_a_tiny_question_of_each_family(family):
    spec, options = QUESTIONS[family](Draw(np.random.default_rng(1), tiny=True))
    assert_as_exact(spec, **options)


def test_a_far_tail_has_relative_accuracy():
    found = sampled(COINS | {"probabilities": {"tail[k]": "sum(x) >= k for k in (50, 95, 101)"}}).probabilities
    for k in (50, 95):
        own = found[f"tail[{k}]"]
        assert own.log_p_low <= binom.logsf(k - 1, 100, 0.5) <= own.log_p_high <= own.log_p_low + 0.1
    assert (found["tail[101]"].p, found["tail[101]"].guarantee) == ("0", "exact")


def test_a_certified_probability():
    spec = {"problem": "independent_sets", "params": {"graph": "cycle_graph(60)", "fugacity": 0.3}}
    spec |= {"probabilities": {"both": "x[0] and x[2]"}}
    found = sampled(spec, certify=True, epsilon=0.2).probabilities["both"]
    assert found.guarantee == "certified"
    assert found.log_p_low <= tallywalk.load(spec).exact().probabilities["both"].log_p <= found.log_p_high
    assert found.log_p_high - found.log_p_low <= math.log(1.2 / 0.8)


@pytest.mark.parametrize(
    "event",
    [
        "not connected(G, [e for e in G.edges if up[e]])",
        "not connected(G, [e for e in G.edges if up[e]], terminals=[(0, 0), (3, 3)])",
    ],
)
def test_every_cheapest_cut_of_a_network_is_found(event):
    spec = {"params": {"G": "grid_2d_graph(4, 4)"}, "state": {"variables": "up[e] in [0, 1] for e in G.edges"}}
    spec |= {"weight": "1 if up[e] else 1e-6 for e in G.edges"}
    corners = 2 if "terminals" in event else 4
    either = f"{event} or sum(up[e] for e in G.incident((1, 1))) <= 2"  # in 6 ways, none of which is a cut
    found = sampled(spec | {"probabilities": {"apart": event, "either": either}}).probabilities
    assert float(found["apart"].p) == pytest.approx(corners * 1e-12, rel=0.05)
    assert float(found["either"].p) == pytest.approx((corners + 6) * 1e-12, rel=0.05)


def test_levels_that_no_tilt_favours_get_windows():
    spec = {"state": {"variables": "s[i] in [-1, 1] for i in range(30)"}, "weight": "exp(1.2 * sum(s) ** 2 / 30)"}
    assert len(assert_as_exact(spec | {"observables": {"m": "sum(s)"}}, by="m").by) == 31


def test_a_value_that_no_state_has_is_never_given_a_weight():
    spec = {
        "params": {"G": "grid_2d_graph(6, 6, periodic=True)"},
        "state": {"variables": "s[v] in [0, 1] for v in G.nodes"},
    }
    result = assert_as_exact(spec | {"observables": {"cut": "sum(s[u] != s[v] for u, v in G.edges)"}}, by="cut")
    assert {level.value for level in result.by if level.log_z is None} <= {2, 70}


def test_a_variance_that_a_rare_phase_holds_is_not_lost():
    """The ordered phase has 1 / 30,000 of Z, and a third of the variance."""
    spec = {"state": {"variables": ["rare in [0, 1]", "x[i] in [0, 1] for i in range(40)"]}, "weight": "3.3e-5 ** rare"}
    spec |= {"observables": {"f": "sum(x) + 400 * rare"}, "derived": {"spread": "variance(f)"}}
    result = tallywalk.load(spec).count(seed=1, no_exact=True, epsilon=0.15, delta=DELTA)
    assert result.status == "ok" and result.derived["spread"].value == pytest.approx(10 + 400**2 * 3.3e-5, rel=0.15)


def test_a_derived_value_along_a_curve_that_starts_elsewhere():
    spec = {"params": {"beta": 1.5}, **COINS, "weight": "exp(beta * x[i]) for i in range(100)"}
    spec |= {"observables": {"heads": "sum(x)"}, "derived": {"heat": "beta ** 2 * variance(heads)"}}
    curve = sampled(spec, curve="beta", curve_from=1).curve
    assert (curve[0].value, curve[-1].value) == (1, 1.5)
    for point in curve:
        heat, truth = point.derived["heat"], 100 * (point.value / 2 / math.cosh(point.value / 2)) ** 2
        assert heat.low <= truth <= heat.high < 1.5 * heat.low


@pytest.mark.parametrize("options", [{"reduction": "anneal"}, {"estimator": "naive"}, {"certify": True}], ids=str)
def test_marginals_come_with_any_method(options):
    spec = {"problem": "independent_sets", "params": {"graph": "path_graph(3)", "fugacity": 0.5}}
    result = sampled(spec, marginals=True, **options)
    assert result.marginal_error <= 0.01
    assert result.marginals["x"][1][1] == pytest.approx(0.5 / 2.75, abs=result.marginal_error)


def test_readings_that_a_witness_does_not_share_are_refused():
    model = tallywalk.problem("potts", graph="complete_graph(40)", q=3, beta=0.058).model
    part, query = part_of(model), query_of(marginals=True)
    turns = (race := WitnessedRace(part, query)).run()
    leader = outcome(turns)
    assert not race.is_proved

    def verdict(own):
        candidate = replace(leader.candidate, part=part_of(own))
        replicas = leader.fresh(candidate.path(1).then(*readers(query, model.sizes, len(candidate.path(1).labels) - 1)))
        return outcome(is_seconded(race, leader, replicas.extend(64, "")))

    assert verdict(model) and not verdict(model.given([0], [0]))


def outcome(turns):
    try:
        while True:
            next(turns)
    except StopIteration as end:
        return end.value


def test_rounding_is_no_variance():
    spec = COINS | {"observables": {"one": "x[0] + (1 - x[0])"}, "derived": {"spread": "variance(one)"}}
    assert sampled(spec).derived["spread"].value == 0


def test_a_quotient_by_what_may_be_zero_has_no_bound():
    spec = COINS | {"observables": {"m": "sum(x) - 50"}, "derived": {"inverse": "1 / mean(m)"}}
    result = tallywalk.load(spec).count(seed=1, no_exact=True, delta=DELTA, time_limit=1.5)
    assert result.status == "inconclusive"
    assert all(math.isinf(each.high - each.low) for each in result.derived.values())


def test_a_level_that_holds_nearly_all_allows_for_the_unseen():
    spec = {
        "state": {"variables": "x[i] in [0, 1] for i in range(7)"},
        "weight": "prod(0.001 if x[i] == 0 else 1 for i in range(7))",
        "observables": {"o": "0.25 * x[0] - 1.5 * x[1] + x[4] * x[5]"},
    }
    for found, truth in zip(sampled(spec, by="o").by, tallywalk.load(spec).exact(by="o").by, strict=True):
        assert found.log_z_low <= truth.log_z <= found.log_z_high


def test_a_shared_birthday_is_found_from_its_opposite():
    spec = {
        "state": {"variables": "b[i] in range(365) for i in range(23)"},
        "probabilities": {"shared": "not all_different(b)"},
    }
    found = tallywalk.load(spec).count(seed=1).probabilities["shared"]
    assert math.exp(found.log_p) == pytest.approx(1 - math.perm(365, 23) / 365**23, rel=0.05)
