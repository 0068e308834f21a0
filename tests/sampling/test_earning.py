"""Kinds of model on which runs agree with each other, and are far too low. Exact engines are kept out."""

import math
from collections import Counter
from copy import copy
from itertools import combinations_with_replacement

import networkx as nx
import numpy as np
import pytest
from scipy.special import comb, gammaln, logsumexp

import spec_files
import tallywalk
from solver_parts import part_of, query_of
from tallywalk.clock import Clock
from tallywalk.paths.add_variables import AddVariables
from tallywalk.sampling import contexts
from tallywalk.sampling.cases import _needs_cases
from tallywalk.sampling.contexts import starved_contexts
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.rivals import Rivals
from tallywalk.sampling.starved import lost_context
from tallywalk.sampling.witnesses import WitnessedRace
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.part import Split

FAR = 0.15  # three times epsilon: over six standard errors


def problem_of(text):
    return tallywalk.Problem(spec_files.load(text))


def two_order_parameters():
    n = 80
    problem = problem_of(f"""
        state:
          variables: s[i] in [-1, 0, 1] for i in range({n})
        weight:
          - exp(1.8 * sum(s) ** 2 / {n})
          - exp(2.6 * sum(v * v for v in s) ** 2 / {n})
          - exp(-4.35 * s[i] ** 2) for i in range({n})
    """)
    up, down = np.array([(up, down) for up in range(n + 1) for down in range(n + 1 - up)]).T
    log_ways = gammaln(n + 1) - gammaln(up + 1) - gammaln(down + 1) - gammaln(n - up - down + 1)
    return problem, logsumexp(log_ways + (1.8 * (up - down) ** 2 + 2.6 * (up + down) ** 2) / n - 4.35 * (up + down))


def gas_that_condenses_on_either_sublattice():
    problem = problem_of("""
        problem: independent_sets
        params: {graph: "grid_2d_graph(24, 4, periodic=[False, True])", fugacity: 0.02}
        weight: exp(7.95 * sum(x) ** 2 / 96)
    """)
    return problem, problem.exact().log_z


def rare_in_many_ways():
    problem = problem_of("""
        params: {p: 1.0e-10}
        state:
          variables: x[i] in [0, 1] for i in range(30)
          constraints: any(x[i] and x[(i + 1) % 30] for i in range(30))
        weight: p if x[i] else 1 - p for i in range(30)
    """)
    return problem, math.log(30e-20)


def tiny_weights_that_are_forced():
    problem = problem_of("""
        state:
          variables: p[i] in range(20) for i in range(20)
          constraints: all_different(p)
        weight: 1.0e-12 if p[i] < 11 else 1 for i in range(11)
    """)
    return problem, math.log(math.comb(11, 2) ** 2 * 2 * math.factorial(9) ** 2 * 1e-24)


def gain_that_many_sums_share():
    n = 30
    problem = problem_of(f"""
        state:
          variables: x[i] in [0, 1] for i in range({n})
        weight:
          - 0.16 ** v for v in x
          - exp(1.2 * (sum(x[j] for j in range({n}) if j != i) >= 24)) for i in range({n})
    """)
    gains = [1.2 * (k * (k > 24) + (n - k) * (k >= 24)) for k in range(n + 1)]
    return problem, logsumexp([math.log(math.comb(n, k) * 0.16**k) + gain for k, gain in enumerate(gains)])


def regime_that_look_ahead_overrates(gates="g[0] == 0"):
    """Under the gates the cliques must be coloured, which Hölder weights flatter. Otherwise they are free."""
    log_ratio = 8 * math.log(math.factorial(7) / 7**7)
    problem = problem_of(f"""
        state:
          variables: ["x[c, i] in range(7) for c in range(8) for i in range(7)", "g[k] in [0, 1] for k in range(2)"]
          constraints: x[c, i] != x[c, j] or not ({gates}) for c in range(8) for i, j in combinations(range(7), 2)
        weight: 1 if {gates} else exp({log_ratio})
    """)
    return problem, math.log(4) + 8 * math.log(math.factorial(7))


def phase_whose_single_values_are_common():
    problem = problem_of("""
        state:
          variables: ["x[c, i] in range(7) for c in range(12) for i in range(7)", "g[c] in [0, 1] for c in range(12)"]
        weight:
          - (0.8 if g[c] else 0.03) if x[c, i] == x[c, j] else 1
            for c in range(12) for i, j in combinations(range(7), 2)
          - exp(-6.93 * v) for v in g
          - exp(3 * all(g[(c + d) % 12] for d in range(4))) for c in range(12)
    """)
    return problem, problem.exact().log_z


def crystal_under_shuffled_labels():
    rng, n, q = np.random.default_rng(1), 16, 5
    problem = problem_of(f"""
        params: {{labels: {[rng.permutation(q).tolist() for _ in range(n)]}}}
        state:
          variables: x[i] in range({q}) for i in range({n})
        weight: exp(0.0572 * (sum(labels[i][x[i]] for i in t) % {q} == 0)) for t in combinations(range({n}), 3)
    """)
    sizes = np.array([own for own in np.ndindex(*[n + 1] * (q - 1)) if sum(own) <= n])
    sizes = np.column_stack([sizes, n - sizes.sum(axis=1)])
    kinds = [Counter(own) for own in combinations_with_replacement(range(q), 3) if sum(own) % q == 0]
    triples = sum(math.prod(comb(sizes[:, value], times) for value, times in kind.items()) for kind in kinds)
    return problem, logsumexp(gammaln(n + 1) - gammaln(sizes + 1).sum(axis=1) + 0.0572 * triples)


def pairing_whose_beliefs_rule_out_a_swap():
    problem = problem_of("""
        params:
          left: [575, 628, 466, 87, 158, 365, 116, 156, 603, 520, 717, 986, 692, 451, 164, 951, 453]
          right: [370, 147, 0, 347, 2, 831, 1, 0, 412, 142, 888, 562, 3, 79, 15, 638, 483]
        state:
          variables: p[i] in range(17) for i in range(17)
          constraints: all_different(p)
        weight: exp(-260 * ((left[i] - right[p[i]]) / 1000) ** 2) for i in range(17)
    """)
    return problem, problem.exact().log_z


@pytest.mark.parametrize(
    "kind",
    [
        two_order_parameters,
        gas_that_condenses_on_either_sublattice,
        rare_in_many_ways,
        tiny_weights_that_are_forced,
        gain_that_many_sums_share,
        regime_that_look_ahead_overrates,
        phase_whose_single_values_are_common,
        crystal_under_shuffled_labels,
        pairing_whose_beliefs_rule_out_a_swap,
    ],
)
def test_it_is_answered(kind):
    problem, truth = kind()
    result = problem.count(seed=1, no_exact=True, time_limit=120)
    assert (result.status, result.guarantee) == ("ok", "empirical")
    assert abs(result.log_z - truth) < FAR


def two_scales_in_one_sum():
    return problem_of("""
        state:
          variables: ["x[i] in [0, 1] for i in range(30)", "z[k] in [0, 1] for k in range(2)"]
          constraints: sum(x) + 10 ** 9 * sum(z) >= 10 ** 9 + 12
        weight: ["0.05 ** v for v in x", "1.0e-07 ** v for v in z"]
    """)


def switch_that_others_pay_back():
    return problem_of("""
        state:
          variables: x[i] in [0, 1] for i in range(16)
        weight:
          - 1.0e-05 ** v for v in x
          - 1.0e+09 if any(x[i] and x[i + 1] for i in range(15)) else 1
    """)


def one_total_that_meets_several_constraints():
    return problem_of("""
        state:
          variables: ["x[i] in [0, 1] for i in range(40)", "y[g] in [0, 1] for g in range(3)"]
          constraints: sum(x) + 20 * y[g] >= 20 for g in range(3)
        weight: ["exp(-13 * v) for v in y", "exp(-3 * v) for v in x"]
    """)


@pytest.mark.parametrize(
    "kind", [two_scales_in_one_sum, switch_that_others_pay_back, one_total_that_meets_several_constraints]
)
def test_it_is_right_or_inconclusive(kind):
    result = kind().count(seed=1, no_exact=True, time_limit=1)
    assert result.status == "inconclusive" or abs(result.log_z - kind().exact().log_z) < FAR


def test_a_cold_start_finds_order_that_no_value_shows():
    """The differences are a Potts model on a complete graph, at its transition. Two fifths of Z are ordered."""
    problem = problem_of("""
        state: {variables: "x[r, j] in range(14) for r in range(2) for j in range(32)"}
        weight: exp(0.1734 * ((x[0, i] - x[1, i] + x[1, j] - x[0, j]) % 14 == 0)) for i, j in combinations(range(32), 2)
    """)
    race = WitnessedRace(part_of(problem.model), query_of())
    race.advance(pilot := race.pilots[0])
    assert pilot.settled
    with pytest.raises(tallywalk.Inconclusive, match="cold start"):
        list(lost_context(pilot.candidate.part, race, pilot))


def test_a_path_that_flares_runs_on_until_it_falls_back():
    part, query = part_of(tallywalk.problem("colorings", graph="petersen_graph()", q=4).model), query_of()
    race = WitnessedRace(part, query)
    race.advance(pilot := race.pilots[0])
    log_z = pilot.latest.log_mean
    pilot.calm_log_zs = np.append(pilot.calm_log_zs, log_z + math.log(30))
    list(Rivals(part, query, race).challenge(Evidence(log_z=log_z, interval=(log_z - 0.05, log_z + 0.05)), True))
    assert 256 <= len(pilot.calm_log_zs) < 1000


def test_samples_reach_every_stratum():
    problem, _ = two_order_parameters()
    totals = problem.sample(2000, seed=1, no_exact=True)["s"].sum(axis=1)
    up, down = (totals > 40).sum(), (totals < -40).sum()
    assert up + down > 500 and abs(up - down) < 6 * math.sqrt(up + down)


def test_a_named_method_that_loses_a_phase_does_not_answer():
    problem, truth = two_order_parameters()
    result = problem.count(seed=1, no_exact=True, reduction="add_constraints", epsilon=0.3)
    assert result.status == "inconclusive" and "cross-check disagreed" in result.reason
    assert result.log_z_low <= truth <= result.log_z_high


def finished(model, **fields):
    race = WitnessedRace(part_of(model), query_of(**fields))
    for _ in race.run():
        pass
    return race


def test_a_path_guided_by_beliefs_needs_witnesses_that_are_not():
    model = tallywalk.problem("independent_sets", graph=nx.random_regular_graph(6, 300, seed=1)).model
    race = finished(model, epsilon=1.0)
    assert len({pilot.candidate.order_name for pilot in race.witnesses}) == 2
    assert all(pilot.candidate.exponent and pilot.variance < pilot.latest.count / 400 for pilot in race.witnesses)
    assert len(finished(model, epsilon=1.0, log_bounds=lambda: (1.0, 1.0)).witnesses) < len(race.witnesses)


def outcome(turns):
    with pytest.raises(StopIteration) as end:
        while True:
            next(turns)
    return end.value.value


def lost_by_the_first_pilot(model):
    part = part_of(Split(model, 1, Clock(), False).parts[0].model)
    race = WitnessedRace(part, query_of())
    race.advance(pilot := race.pilots[0])
    return outcome(lost_context(part, race, pilot))


@pytest.fixture
def hubs_alone(monkeypatch):
    """The other contexts would find these regimes too."""
    monkeypatch.setattr(contexts, "KINDS", 0)
    monkeypatch.setattr(contexts, "_mean_field_context", lambda *_: ())


def test_a_regime_is_found_that_only_two_common_values_together_make(hubs_alone):
    masks = lost_by_the_first_pilot(regime_that_look_ahead_overrates("g[0] == g[1]")[0].model)
    assert [(scope, np.isinf(array).tolist()) for scope, array in masks] == [((56, 57), [[True, False], [False, True]])]


def test_a_regime_is_found_that_its_own_trial_starves(hubs_alone):
    problem = problem_of("""
        state:
          variables: ["x[c, i] in range(7) for c in range(8) for i in range(7)", "g in [0, 1]", "h in [0, 1]"]
        weight:
          - ((1 if h else 0.01) if g else 0.02) if x[c, i] == x[c, j] else 1
            for c in range(8) for i, j in combinations(range(7), 2)
          - exp(-38 * g * h)
    """)
    states = np.zeros((2, 58), int)
    states[:, 56], states[1, 57] = 1, 1
    assert lost_by_the_first_pilot(problem.model).total(states).tolist() == [-np.inf, 0]


def test_a_relation_between_common_values_on_no_hub_is_a_context():
    part = part_of(tallywalk.problem("potts", graph=nx.cycle_graph(6), q=2, beta=9).model)
    (context,) = starved_contexts(part, np.repeat([[0] * 6, [1] * 6], 200, axis=0), np.full(6, 2))
    assert [np.isinf(array).tolist() for _, array in context.masks] == [[[True, False], [False, True]]]


def witness_on_sums(problem):
    part = part_of(problem.model)
    return AddVariables(part, query_of(), part.orders, "declared", believes=False)


def test_sums_that_share_their_evidence_keep_a_phase_that_pays_in_all():
    problem, truth = gain_that_many_sums_share()
    (pilot := Pilot(witness_on_sums(problem))).advance()
    assert pilot.is_precise and abs(pilot.latest.log_mean - truth) < FAR


def test_a_witness_on_margins_keeps_values_that_beliefs_drive_out():
    problem, truth = pairing_whose_beliefs_rule_out_a_swap()
    (pilot := Pilot(witness_on_sums(problem))).advance()
    assert pilot.is_precise and abs(pilot.latest.log_mean - truth) < FAR


def test_two_that_both_follow_peaks_do_not_confirm():
    race = finished(tallywalk.problem("independent_sets", graph=nx.random_regular_graph(6, 300, seed=1)).model)
    assert race.is_confirmed
    for pilot in race.witnesses:
        pilot.candidate.exponent = 1.7
    assert not race.is_confirmed


def test_a_witness_answers_for_a_stratum_whose_winner_is_lower():
    race = finished(tallywalk.problem("independent_sets", graph=nx.random_regular_graph(6, 300, seed=1)).model)
    winner = copy(race.witnesses[0])
    winner.latest = winner.latest._replace(log_mean=winner.latest.log_mean - FAR)
    assert outcome(race.backed(winner)) in race.pilots


def test_one_is_enough_where_its_bound_is_close():
    race = finished(tallywalk.problem("independent_sets", graph=nx.random_regular_graph(6, 50, seed=1)).model)
    race.needs = math.inf
    assert race.is_confirmed


def test_none_is_needed_where_correlations_provably_decay():
    graph = nx.random_regular_graph(4, 150, seed=1)
    hot, cold = (tallywalk.problem("potts", graph=graph, q=2, beta=beta).model for beta in (0.3, 0.9))
    assert [WitnessedRace(part_of(model), query_of()).needs for model in (hot, cold)] == [0, 2]


def two_terminal_ring(length):
    links = "[(i, (i + 1) % n) for i in range(n) for j in range(2) if x[i, j]]"
    variables, joined = (
        "x[i, j] in [0, 1] for i in range(n) for j in range(2)",
        f"connected(G, {links}, terminals=[0, n // 2])",
    )
    spec = {"params": {"n": length, "G": "cycle_graph(n)"}, "state": {"variables": variables, "constraints": joined}}
    return tallywalk.load(spec).model


@pytest.mark.parametrize(("length", "agree"), [(8, True), (100, False)])
def test_an_order_and_its_reverse_must_meet_a_compiled_factor_in_the_same_way(length, agree):
    """On a long ring each finds only the route that it draws last, and so half of Z."""
    turns = WitnessedRace(part_of(two_terminal_ring(length)), query_of(no_exact=True))._compare_ends()
    with pytest.raises(StopIteration) as end:
        while True:
            next(turns)
    assert end.value.value is agree


def test_many_ors_that_each_lose_a_little_are_cut_into_cases():
    meshes = "connected(G, [(u, v) for u, v in G.edges if x[i, u, v]]) or sum(y) >= 28 for i in range(25)"
    variables = ["y[j] in [0, 1] for j in range(30)", "x[i, u, v] in [0, 1] for i in range(25) for u, v in G.edges"]
    model = tallywalk.load(
        {"params": {"G": "complete_graph(5)"}, "state": {"variables": variables, "constraints": meshes}}
    ).model
    assert _needs_cases(part_of(model), query_of(no_exact=True))
