import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings

import classic_models as classic
from random_models import brute_force_log_z, models
from tallywalk.budget import Budget
from tallywalk.clock import Clock
from tallywalk.contract.extension import Factor, KernelData
from tallywalk.errors import SpecError
from tallywalk.exact import find_state
from tallywalk.exact.normal_form import normal_form
from tallywalk.exact.refutation import has_crowded_clique, is_refuted
from tallywalk.model import Compiled, Model, Tables

grid = nx.grid_2d_graph


def find(model, seed=0, budget=1e10):
    return find_state(model, np.random.default_rng(seed), budget, Clock())


def is_valid(model, state):
    return model.log_weights(state[None])[0] > -math.inf


@settings(max_examples=150, derandomize=True, deadline=None)
@given(models(max_variables=7))
def test_it_finds_a_state_exactly_when_there_is_one(model):
    search = find(model)
    assert search.exhausted == (brute_force_log_z(model) == -math.inf) == (search.state is None)
    assert search.exhausted or is_valid(model, search.state)


SOLVABLE = {
    "Latin square": lambda: classic.latin_squares(15),
    "sudoku": lambda: classic.latin_squares(9, box=3),
    "queens": lambda: classic.queens(40),
    "perfect matching": lambda: classic.matchings(grid(30, 30), perfect=True),
    "table": lambda: classic.contingency_tables([220, 215, 93, 64], [108, 286, 71, 127]),
    "magic square": lambda: classic.magic_squares(4),
    "spanning tree": lambda: classic.spanning_trees(grid(8, 8)),
    "3-SAT": lambda: classic.random_3_sat(200, 852, seed=3),
    "colouring of a clique": lambda: classic.colorings(nx.complete_graph(20), 20),
}
EMPTY = {
    "Groetzsch graph": lambda: classic.colorings(nx.mycielski_graph(4), 3),
    "clique": lambda: classic.colorings(nx.complete_graph(20), 19),
    "parity": lambda: classic.knapsack(range(2, 200, 2), 1001, 1001),
    "margins": lambda: classic.contingency_tables([220, 215, 93, 64], [108, 286, 71, 129]),
    "odd graph": lambda: classic.matchings(nx.complete_graph(21), perfect=True),
    "mutilated board": lambda: classic.mutilated_board(20),
    "pigeonhole": lambda: classic.pigeons(21, 20),
    "3-SAT": lambda: classic.random_3_sat(150, 750, seed=1),
}


@pytest.mark.parametrize("name", SOLVABLE)
def test_it_finds_starts_and_no_argument_refutes_them(name):
    model, budget = SOLVABLE[name](), Budget(1e10, Clock())
    assert is_valid(model, find(model).state)
    assert not has_crowded_clique(model, budget)
    assert not is_refuted(normal_form(model, budget).model, budget)


@pytest.mark.parametrize("name", EMPTY)
def test_it_proves_that_there_is_none(name):
    assert find(EMPTY[name]()).exhausted


def test_running_out_proves_nothing():
    search = find(classic.random_3_sat(300, 1280, seed=1), budget=3e7)
    assert search.state is None
    assert not search.exhausted


def test_the_state_follows_the_seed():
    model = classic.latin_squares(6)
    assert np.array_equal(find(model, 1).state, find(model, 1).state)
    assert len({find(model, seed).state.tobytes() for seed in range(5)}) == 5


def score_not_a_number(values, ints, reals, scratch):
    return 0, np.nan


def test_a_broken_plugin_is_named_and_not_taken_for_a_proof():
    broken = Compiled("broken", Factor(print, score_not_a_number), np.arange(3), KernelData())
    with pytest.raises(SpecError, match="broken"):
        find(Model(np.full(3, 2), Tables.of([]), compiled=(broken,)))
