"""Chains that are given by their moves alone, and chances in `to`."""

import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import tallywalk
from sandbox import ROOT


def chain_of(matrix, chain="plain", state=(), **more):
    move = {"rewrite": "at", "as": "i", "to": "{j: P[i][j] for j in range(len(P))}"}
    state = {"variables": "at in range(len(P))", **dict(state)}
    proposal = {"chain": chain, "moves": [move]}
    return tallywalk.load({"params": {"P": matrix}, "state": state, "proposal": proposal, **more})


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_the_long_run_law_from_a_start(seed):
    """Sparse matrices have transient states, periods and several closed classes."""
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 7)
    weights = rng.integers(1, 5, (count, count)) * (rng.random((count, count)) < 0.35)
    found = chain_of(weights).diagnose(start="at == 0")
    matrix = weights + np.diag(weights.sum(axis=1) == 0)
    matrix = matrix / matrix.sum(axis=1, keepdims=True)
    assert found.transition_matrix == pytest.approx(matrix)
    assert found.stationary == pytest.approx(np.linalg.matrix_power((matrix + np.eye(count)) / 2, 2**14)[0], abs=1e-9)
    moduli = np.sort(abs(np.linalg.eigvals(matrix)))
    assert found.absolute_gap == pytest.approx(1 - moduli[-2] if count > 1 else 1, abs=1e-2)  # zeros may be defective
    assert (found.mixing_time is not None) == (found.absolute_gap > 1e-9) or found.tv_limit < found.tv
    assert found.verdict in str(found) and found.to_json()["plain"]


def test_a_trajectory_follows_the_matrix_and_holds_at_a_constraint():
    problem = chain_of([[0, 3, 1, 0], [0, 0, 1, 0], [1, 0, 0, 1], [1, 0, 0, 0]], state={"constraints": "at != 3"})
    matrix = np.array([[0, 0.75, 0.25], [0, 0, 1], [0.5, 0, 0.5]])
    assert problem.diagnose().transition_matrix == pytest.approx(matrix)
    path, steps = problem.sample(3000, trajectory=True, seed=1)["at"][:, 0], np.zeros((3, 3))
    np.add.at(steps, (path[:-1], path[1:]), 1)
    expected = matrix * steps.sum(axis=1, keepdims=True)
    assert not steps[matrix == 0].any() and chisquare(steps[matrix > 0], expected[matrix > 0], ddof=2).pvalue > 1e-3


def test_chances_get_their_hastings_ratio():
    found = chain_of([[0, 9, 1], [1, 0, 1], [5, 1, 0]], "metropolis", weight="1 + at").diagnose()
    assert found.reversible and found.stationary @ found.transition_matrix == pytest.approx([1 / 6, 2 / 6, 3 / 6])
    assert found.transition_matrix[0, 1] == pytest.approx(0.9) and found.transition_matrix[1, 0] == pytest.approx(0.45)


def test_a_large_plain_chain_is_diagnosed_by_running_it():
    move = {"rewrite": "x[i] for i in range(30)", "as": "a", "to": "{(a + 1) % 3: 4, a: 1, 0: 1}"}
    spec = {
        "state": {"variables": "x[i] in range(3) for i in range(30)"},
        "proposal": {"chain": "plain", "moves": [move]},
    }
    assert tallywalk.load(spec).diagnose(seed=1).mixes


@pytest.mark.parametrize("method", ["count", "exact", "optimize", "explain", "sample"])
def test_what_needs_a_target_is_refused(method):
    with pytest.raises(tallywalk.SpecError, match="needs a target"):
        getattr(chain_of([[1]]), method)(*[1] * (method == "sample"))


@pytest.mark.parametrize(
    ("matrix", "more", "words"),
    [
        ([[1, 1], [1, 1]], {"weight": "1 + at"}, "no weights"),
        ([[1, -1], [1, 1]], {}, "0 or more, not -1"),
        ([[1, 1], [0, 1]], {"chain": "metropolis"}, "cannot be undone"),
        ([[1]], {"proposal": {"chain": "plain"}}, "needs its moves"),
        ([[1]], {"proposal": {"chain": "plain", "moves": [{"resample": "at"}]}}, "needs a target"),
    ],
)
def test_mistakes_are_named(matrix, more, words):
    with pytest.raises(tallywalk.SpecError, match=words):
        chain_of(matrix, **more).check()


def test_seven_riffles():
    found = tallywalk.load(ROOT / "specs/riffle_shuffle.yaml").diagnose()
    assert found.start_tv_curve[5:9] == pytest.approx([0.924, 0.614, 0.334, 0.167], abs=5e-4)
    assert found.stationary[0] * math.factorial(52) == pytest.approx(1)


def test_pagerank():
    problem = tallywalk.load(ROOT / "specs/pagerank.yaml")
    ranks = nx.pagerank(problem.spec.params["G"], tol=1e-12, max_iter=1000)
    assert problem.diagnose().stationary == pytest.approx(list(ranks.values()))


def test_a_tiny_chance_is_not_rounded_up():
    assert chain_of([[1, 1e-200], [1e-100, 1]]).diagnose().stationary[1] == pytest.approx(1e-100, rel=1e-9, abs=0)


def test_the_chances_of_a_repeated_candidate_add_up():
    move = {"rewrite": "at", "as": "i", "to": "{max(i - 1, 0): 0.5, i: 0.2, min(i + 1, 2): 0.3}"}
    walk = tallywalk.load({"state": {"variables": "at in range(3)"}, "proposal": {"chain": "plain", "moves": [move]}})
    assert walk.diagnose().stationary == pytest.approx(np.array([25, 15, 9]) / 49)
