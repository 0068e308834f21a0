import math

import pytest

from path_specs import (
    DIMERS,
    HARD_CORE,
    KNAPSACK,
    LAZY_FLIPS,
    SIZE,
    assert_near,
    assert_right,
    assert_same_elsewhere,
    count,
    hard_core,
    problem,
)
from tallywalk.paths import burn_in, pin
from tallywalk.paths.add_variables import AddVariables
from tallywalk.sampling import particles, rivals
from tallywalk.solver.turns import Task

PERMUTATIONS = """
state:
  variables: x[i] in range(5) for i in range(5)
  constraints: all_different(x[i] for i in range(5))
proposal:
  chain: metropolis
  moves:
    - swap: (x[i], x[j]) for i, j in combinations(range(5), 2)
"""
URNS = """
state:
  variables: x[i] in range(5) for i in range(4)
  constraints: sum(x[i] for i in range(4)) == 4
proposal:
  chain: metropolis
  moves:
    - rewrite: (x[i], x[j]) for i, j in combinations(range(4), 2)
      as: a, b
      to: (a + s, b - s) for s in [-1, 1]
"""


def test_pins_in_the_given_order_and_reads_observables():
    result = count(HARD_CORE + SIZE + "reduction: {kind: pin, order: '[x[1, 1]]'}")
    assert_right(result, hard_core(2)[0])
    assert_near(result.observables["size"], hard_core(2)[1])
    assert (result.reduction, result.chain, result.estimator) == ("pin", "gibbs", "particles")
    assert result.stages[-1].label == "x[1, 1] set free"


@pytest.mark.parametrize(("text", "z"), [(PERMUTATIONS, 120), (URNS, 35)], ids=["swap", "rewrite"])
def test_runs_the_specs_own_moves(text, z):
    result = count(text, reduction="pin")
    assert_right(result, math.log(z))
    assert result.chain == "metropolis"


def test_flips_with_no_chance_of_their_own_still_part():
    """Were a tile's lanes to move as one, no number of particles would be enough."""
    result = count(KNAPSACK + LAZY_FLIPS, reduction="pin")
    assert_right(result, problem(KNAPSACK).exact().log_z)
    assert result.basis.startswith(("32 ", "64 "))


def test_a_chain_that_cannot_move_is_inconclusive():
    result = count(DIMERS, reduction="pin")
    assert (result.status, result.log_z, result.reduction) == ("inconclusive", None, "pin")
    assert "does not mix" in result.reason


def test_it_is_still_caught_if_every_start_is_the_same(monkeypatch):
    scattered = burn_in.scattered_starts
    monkeypatch.setattr(burn_in, "scattered_starts", lambda *given: scattered(*given)[[0] * burn_in.CLASSES])
    result = count(DIMERS, reduction="pin")
    assert result.status == "inconclusive"
    assert "cross-check disagreed" in result.reason


def test_the_main_run_lengthens_a_burn_in_that_was_too_short(monkeypatch):
    monkeypatch.setattr(burn_in, "_moves_to_forget", lambda *_: 16)
    result = count(HARD_CORE + "proposal: {scan: random}\n", reduction="pin")
    assert_right(result, hard_core(2)[0])
    assert "burn-in of 48 moves" not in result.basis


def test_a_calm_rival_disputes_an_answer_that_is_too_high(monkeypatch):
    def inflated(*given):
        stages = pin.pin(*given)
        stages.log_base += 0.5
        return stages

    monkeypatch.setattr("tallywalk.paths.choices.pin", inflated)
    monkeypatch.setattr("tallywalk.counting.engines", lambda _: {"particles": particles.engine})
    monkeypatch.setattr(AddVariables, "bounds", ())
    result = count(HARD_CORE, reduction="pin")
    assert result.status == "inconclusive"
    assert "by add_variables" in result.reason and "at most" in result.reason


def test_intervals_cover_without_help_from_the_cross_check(monkeypatch):
    """At a true miss rate of 5%, more than 6 of 30 miss once in 1,700."""
    monkeypatch.setattr(Task, "note", lambda self, run, evidence: setattr(run, "latest", evidence))
    loaded, log_z = problem(HARD_CORE), hard_core(2)[0]
    intervals = [loaded.count(reduction="pin", seed=seed, epsilon=0.2, jobs=1).interval for seed in range(30)]
    assert sum(not low <= log_z <= high for low, high in intervals) <= 6


def test_no_solution_is_a_proved_zero():
    result = count("problem: colorings\nparams: {graph: complete_graph(4), q: 3}", reduction="pin")
    assert (result.status, result.z) == ("ok", "0")


def test_an_interrupted_run_says_what_it_knows(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(rivals.Rivals, "_second_opinion", interrupt)
    monkeypatch.setattr("tallywalk.solver.query.Query.is_pinned", False)
    result = count(HARD_CORE, reduction="pin")
    assert (result.status, result.reason) == ("inconclusive", "interrupted")
    assert abs(result.log_z - hard_core(2)[0]) <= result.log_z_high - result.log_z_low


def test_where_it_runs_changes_nothing(monkeypatch):
    assert_same_elsewhere(monkeypatch, HARD_CORE, reduction="pin")
