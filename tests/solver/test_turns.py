"""The solver's rules, each on engines that follow a script."""

import math
from dataclasses import replace
from itertools import count

import networkx as nx
import pytest

import classic_models as classic
from solver_parts import query_of
from tallywalk import Check, Engine, Evidence, Inconclusive
from tallywalk.budget import Budget
from tallywalk.clock import Clock
from tallywalk.engines import ENGINES
from tallywalk.solver.answer import result_of
from tallywalk.solver.turns import Solver
from tallywalk.tuning import TUNING

STEP = 1e8


def rings(*lengths):
    return classic.independent_sets(nx.disjoint_union_all(map(nx.cycle_graph, lengths)))


def sampler(turns, *answers):
    """Estimates for so many turns of a STEP each, and then answers."""

    def start(part, query):
        for _ in range(turns):
            query.budget.record(STEP)
            yield Evidence(log_z=answers[0])
        for log_z in answers:
            reach = math.log1p(query.epsilon)
            yield Evidence("empirical", log_z, (log_z - reach, log_z + reach), basis="the sampler")

    return Engine(start, "empirical", estimator="particles")


def counter(work, log_z=5.0):
    def start(part, query):
        yield Evidence(forecast=work, decisive=True)
        query.budget.record(work)
        yield Evidence("exact", log_z, basis="the counter")

    return Engine(start, "exact")


def bounder(side, log_bound, after=0, risk=0.0):
    """It keeps no account of its work, and never ends."""

    def start(part, query):
        for turn in count():
            yield Evidence(bounds=(Check("bounder", side, log_bound, risk=risk),) * (turn >= after), forecast=STEP)

    return Engine(start)


def solved(engines, model=None, clock=None, **fields):
    engines = {"independent variables": ENGINES["independent variables"], **engines}
    budget = Budget(5000 * STEP if clock is None else math.inf, clock or Clock())
    return Solver(model or rings(12), query_of(engines=engines, budget=budget, **fields)).solve()


def spent(solver, name):
    return sum(run.budget.spent for task in solver.tasks for run in task.runs if run.name == name)


def test_a_cheap_exact_count_goes_before_any_sampling():
    solver = solved({"sampler": sampler(0, 5.0), "counter": counter(TUNING.cheap_work)})
    assert result_of(solver).guarantee == "exact" and spent(solver, "sampler") == 0


def test_an_exact_engine_of_unknown_cost_has_a_head_start():
    def start(part, query):
        yield Evidence(forecast=TUNING.head_start)
        yield Evidence("exact", 5.0)

    assert result_of(solved({"sampler": sampler(0, 5.0), "trying": Engine(start, "exact")})).guarantee == "exact"


@pytest.mark.parametrize(("turns", "guarantee"), [(190, "empirical"), (210, "exact")])
def test_a_costly_exact_count_runs_once_sampling_has_cost_twice_as_much(turns, guarantee):
    assert result_of(solved({"sampler": sampler(turns, 5.0), "counter": counter(100 * STEP)})).guarantee == guarantee


def test_bounds_get_a_twentieth_even_if_they_keep_no_account():
    solver = solved({"sampler": sampler(400, 5.0), "bounder": bounder("lower", 1.0)})
    assert spent(solver, "bounder") == pytest.approx(20 * STEP, rel=0.1)


def test_a_named_method_answers_and_exact_engines_only_check_it():
    engines = {"sampler": sampler(400, 5.01), "counter": counter(STEP)}
    result = result_of(solved(engines, estimator="particles"))
    assert (result.guarantee, result.log_z, result.log_bounds) == ("empirical", 5.01, (5.0, 5.0))


def test_an_exact_count_far_past_the_time_limit_is_not_begun_and_a_longer_limit_buys_it():
    hasty, patient = (solved({"counter": counter(1e12)}, clock=Clock(limit), guarantee="exact") for limit in (60, 600))
    assert (result_of(hasty).status, result_of(patient).status) == ("inconclusive", "ok")


@pytest.mark.parametrize(("side", "wrong"), [("lower", 4.0), ("upper", 6.0)])
def test_an_answer_beyond_a_bound_falls_and_its_engine_may_try_again(side, wrong):
    refuted = result_of(solved({"sampler": sampler(1, wrong), "bounder": bounder(side, 5.0)}))
    assert (refuted.status, refuted.log_z) == ("inconclusive", None) and "cross-check disagreed" in refuted.reason
    assert [check.passed for check in refuted.checks] == [False]
    assert result_of(solved({"sampler": sampler(1, wrong, 5.0), "bounder": bounder(side, 5.0)})).log_z == 5.0


def test_an_answer_waits_until_the_checks_have_had_their_share():
    def start(part, query):
        query.budget.record(200 * STEP)
        yield Evidence("empirical", 4.0, (3.9, 4.1))

    engines = {"sampler": Engine(start, "empirical"), "bounder": bounder("lower", 5.0, after=5)}
    assert result_of(solved(engines)).status == "inconclusive"


def test_one_empty_part_settles_the_whole():
    def start(part, query):
        yield Evidence(bounds=(Check("search", "upper", -math.inf),) * (part.model.variable_count == 13))

    solver = solved({"sampler": sampler(1000, 5.0), "search": Engine(start)}, rings(12, 13))
    assert (result_of(solver).guarantee, result_of(solver).log_z) == ("exact", -math.inf)
    assert spent(solver, "sampler") <= 2 * STEP


def test_with_no_engine_left_to_answer_it_ends_at_a_first_bound():
    solver = solved({"bounder": bounder("lower", 1.0, after=3)})
    assert result_of(solver).log_bounds == (1.0, None) and spent(solver, "bounder") < 5 * STEP


def test_a_search_for_a_state_has_a_large_share_until_one_is_known():
    def start(part, query):
        while True:
            yield Evidence(forecast=STEP, decisive=True)

    engines = {"sampler": sampler(100, 5.0), "search": Engine(start)}
    assert spent(solved(engines), "search") == pytest.approx(50 * STEP, rel=0.1)
    assert spent(solved(engines | {"bounder": bounder("lower", 1.0)}), "search") < STEP


def test_like_parts_are_counted_once_and_more_finely():
    solver = solved({"sampler": sampler(1, 5.0)}, rings(12, 12, 12, 13), epsilon=0.1)
    result = result_of(solver)
    assert spent(solver, "sampler") < 3 * STEP and result.log_z == pytest.approx(20.0)
    assert (result.log_z_low, result.log_z_high) == pytest.approx((20 - math.log(1.1), 20 + math.log(1.1)))


def test_certified_parts_share_the_risk_and_their_errors_add():
    asked = []

    def start(part, query):
        asked.append((math.log1p(query.epsilon), query.delta))
        yield Evidence("certified", 5.0, (5 - asked[-1][0], 5 + asked[-1][0]))

    engines = {"proof": Engine(start, "certified")}
    result = result_of(solved(engines, rings(12, 24), epsilon=0.1, delta=0.06, guarantee="certified"))
    assert sorted(delta for _, delta in asked) == pytest.approx([0.02, 0.04])
    assert result.log_z_high == pytest.approx(10 + math.log(1.1))


def test_a_sampler_that_gave_up_says_why_even_if_others_then_use_up_the_time():
    def refusing(part, query):
        raise Inconclusive("epsilon is too small")
        yield

    def trying(part, query):
        while True:
            yield Evidence(forecast=STEP)

    engines = {"sampler": Engine(refusing, "empirical"), "trying": Engine(trying, "exact")}
    assert "epsilon is too small" in result_of(solved(engines)).reason


def test_an_engine_never_sees_a_question_that_it_does_not_know():
    solver = solved({"counter": counter(STEP)}, samples=3)
    assert spent(solver, "counter") <= STEP + 1e5 and result_of(solver).status == "inconclusive"


@pytest.mark.parametrize("stop", [KeyboardInterrupt, None])
def test_a_run_cut_short_in_one_part_has_an_estimate_and_bounds(stop):
    def start(part, query):
        if part.model.variable_count == 13:
            yield from sampler(100, 7.0).start(part, replace(query, budget=Budget(math.inf, part.clock)))
        yield Evidence("empirical", 5.0, (4.9, 5.1))

    def stopping(part, query):
        yield from (Evidence() for _ in range(3))
        if stop:
            raise stop
        part.clock.stop("time ran out")

    def bounds(part, query):
        yield Evidence(bounds=(Check("a", "lower", 1.0), Check("a", "upper", 6.0), Check("b", "lower", 2.0, risk=0.1)))

    engines = {"sampler": Engine(start, "empirical"), "bounds": Engine(bounds), "stop": Engine(stopping, "empirical")}
    result = result_of(solved(engines, rings(12, 13)))
    assert (result.status, result.guarantee) == ("inconclusive", None)
    assert result.log_z == pytest.approx(5 + 6)  # the estimate of 7 is moved within its bounds
    assert result.log_bounds == pytest.approx((2.0, 12.0))  # a bound with a risk is no proof
    assert ("interrupted" if stop else "time ran out") in result.reason
