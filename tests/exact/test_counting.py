import math
from decimal import Decimal

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings

import classic_models as classic
from random_models import brute_force_log_z, changes_factor, models
from tallywalk.clock import Clock, Stopped
from tallywalk.exact import DEFAULT_BUDGET, count_exactly, estimate_work
from tallywalk.model import Model, Sum, Tables

grid = nx.grid_2d_graph
seeded = settings(max_examples=80, derandomize=True, deadline=None)


def count(model, budget=DEFAULT_BUDGET):
    return count_exactly(model, budget, Clock())


def fibonacci(n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


@seeded
@given(models(max_variables=7, spread=500.0))
def test_log_z_agrees_with_brute_force(model):
    exact = count(model)
    assert exact.log_z == pytest.approx(brute_force_log_z(model), abs=1e-9)
    assert exact.digits == ("0" if exact.log_z == -math.inf else None)


@seeded
@given(models(max_variables=6, integer=True))
def test_digits_agree_with_brute_force(model):
    assert int(count(model).digits) == round(math.exp(brute_force_log_z(model)))


KNOWN = {
    "independent sets of a path": (lambda: classic.independent_sets(nx.path_graph(300)), fibonacci(302)),
    "independent sets of K(20,70)": (
        lambda: classic.independent_sets(nx.complete_bipartite_graph(20, 70)),
        2**20 + 2**70 - 1,
    ),
    "colourings of a cycle": (lambda: classic.colorings(nx.cycle_graph(101), 7), 6**101 - 6),
    "colourings of a clique": (lambda: classic.colorings(nx.complete_graph(12), 12), math.factorial(12)),
    "colourings of many edges": (lambda: classic.colorings(nx.Graph((k, ~k) for k in range(50)), 3), 6**50),
    "domino tilings": (lambda: classic.matchings(grid(8, 8), perfect=True), 12_988_816),
    "matchings of a star of stars": (
        lambda: classic.matchings(nx.balanced_tree(20, 2)),
        21**20 + 20 * 21**19,
    ),
    "subsets": (lambda: classic.knapsack([3] * 200, 0, 200), sum(math.comb(200, k) for k in range(67))),
    "subsets of huge items": (
        lambda: classic.knapsack([2**52 + 1] * 30 + [2**52] * 30, 0, 2**56 + 2**51),
        sum(math.comb(60, k) for k in range(17)),
    ),
    "queens": (lambda: classic.queens(9), 352),
    "queens by pairs": (lambda: classic.pairwise_queens(10), 724),
    "Latin squares": (lambda: classic.latin_squares(5), 161_280),
    "magic squares": (lambda: classic.magic_squares(3), 8),
    "tables": (lambda: classic.contingency_tables([65, 25, 45], [10, 62, 13, 11, 39]), 239_382_173),
    "spanning trees": (lambda: classic.spanning_trees(nx.complete_graph(6)), 6**4),
    "pigeons": (lambda: classic.pigeons(31, 30), 0),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_counts(name):
    build, z = KNOWN[name]
    exact = count(build())
    assert exact.digits == str(z)
    assert exact.log_z == pytest.approx(math.log(z) if z else -math.inf, rel=1e-12)


def test_whole_weights_multiply_past_a_float():
    model = classic.pairwise(nx.path_graph(60), np.log([[2**32, 7], [7, 2**32]]))
    assert count(model).digits == str(2 * (2**32 + 7) ** 59)


def test_digits_pass_the_limit_of_str():
    assert int(Decimal(count(Model(np.full(20_000, 3), Tables.of([]))).digits)) == 3**20_000


@pytest.mark.parametrize("log_weight", [1e-17, math.log(3) + 1e-12, math.log(2.5), 30.0, 50.0])
def test_other_weights_give_no_digits(log_weight):
    assert count(Model(np.array([2]), Tables.of([((0,), np.array([0, log_weight]))]))).digits is None


def test_the_only_valid_state_may_be_far_lighter_than_the_rest():
    pull = Tables.of(((v,), np.array([0.0, -9000.0])) for v in range(40))
    half = Sum(Tables.of(((v,), np.arange(2)) for v in range(40)), 20, 20)
    assert count(Model(np.full(40, 2), pull, (half,))).log_z == pytest.approx(
        math.log(math.comb(40, 20)) - 180_000, abs=1e-8
    )


def test_models_with_no_variables_and_factors_on_none():
    nothing, no_tables = np.zeros(0, np.int64), Tables.of([])
    assert count(Model(nothing, no_tables, log_constant=math.log(3))).digits == "3"
    assert count(Model(nothing, no_tables, log_constant=-math.inf)).digits == "0"
    assert count(Model(np.full(90, 2), no_tables, (Sum(no_tables, 0, 0),), (changes_factor([], 0),))).digits == str(
        2**90
    )
    assert count(Model(np.array([2]), no_tables, (Sum(no_tables, 1, 1),))).digits == "0"


def test_an_empty_part_settles_a_model_that_is_out_of_reach():
    graph = nx.disjoint_union_all([grid(30, 30), nx.mycielski_graph(4), grid(30, 30)])
    assert count(classic.colorings(graph, 3), 1e9).digits == "0"


def test_tables_too_large_for_memory_are_taken_in_slices(monkeypatch):
    model = classic.pairwise(nx.complete_graph(20), np.log([[2, 1], [1, 2]]))
    for module in "budget", "exact.elimination", "exact.arithmetic":
        monkeypatch.setattr(f"tallywalk.{module}.MEMORY", 1e7)
    assert int(count(model).digits) == sum(math.comb(20, k) * 2 ** (190 - k * (20 - k)) for k in range(21))


@pytest.mark.parametrize("model", [classic.latin_squares(8), classic.independent_sets(grid(40, 40))])
def test_a_small_budget_gives_up(model):
    assert count(model, 1e8) is None
    assert estimate_work(model) > 1e15


def test_the_estimate_is_a_budget_that_suffices_and_work_repeats():
    model = classic.colorings(grid(7, 7), 5)
    full = count(model)
    assert count(model) == full
    assert full.work / 2 < estimate_work(model) < 2 * full.work
    assert count(model, 2 * estimate_work(model)).digits == full.digits


def test_a_budget_too_small_for_the_digits_still_gives_log_z():
    model = classic.knapsack(range(1, 301), 0, 20_000)
    full = count(model)
    short = count(model, full.work / 2)
    assert (short.log_z, short.digits) == (full.log_z, None)
    assert short.work <= full.work / 2


def test_the_clock_stops_it():
    clock = Clock()
    clock.stop("interrupted")
    with pytest.raises(Stopped):
        count_exactly(classic.latin_squares(6), DEFAULT_BUDGET, clock)
