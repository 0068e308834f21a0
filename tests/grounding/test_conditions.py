"""Any constraint under `not` and `or`, against plain Python."""

import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tallywalk
from random_models import all_states
from solver_parts import query_of
from tallywalk.exact.counting import ENGINES
from tallywalk.sampling.cases import _cases
from tallywalk.solver.answer import result_of
from tallywalk.solver.turns import Solver

G = nx.Graph([(0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (3, 4), (4, 1)])
EDGES = "[e for k, e in enumerate(G.edges) if x[k]]"
ATOMS = [
    f"connected(G, {EDGES})",
    f"connected(G, {EDGES}, terminals=[0, 4])",
    "sum(x) >= 5",
    "x[0] != x[3]",
    "all_different(x[k] + x[k + 1] * 2 + x[k + 2] for k in (0, 2, 4))",
    "sum(x[k] * (10 ** 7 + k * k) for k in range(7)) == 30000014",
]
CONDITIONS = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: (
        inner.map("not ({})".format)
        | st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or"]), inner)
        | st.builds("({}) if ({}) else ({})".format, inner, inner, inner)
    ),
    max_leaves=5,
)


def connected(graph, edges, terminals=None):
    joined = nx.Graph(edges)
    joined.add_nodes_from(graph)
    terminals = list(graph if terminals is None else terminals)
    return not terminals or set(terminals) <= nx.node_connected_component(joined, terminals[0])


def model_of(condition, count=7, graph=G):
    state = {"variables": f"x[k] in [0, 1] for k in range({count})", "constraints": condition}
    return tallywalk.load({"params": {"G": graph}, "state": state}).model


def truth(condition, count=7, graph=G):
    names = {
        "G": graph,
        "connected": connected,
        "all_different": lambda items: len(set(own := list(items))) == len(own),
    }
    return [float(bool(eval(condition, names | {"x": x}))) for x in itertools.product((0, 1), repeat=count)]


def weights_by_cases(model, count):
    """With every factor that has cases replaced by them, summed over the variables that they add."""
    if not any(call.factor.cases for call in model.compiled):
        return np.exp(model.log_weights(all_states(model))).reshape(2**count, -1).sum(axis=1)
    return sum(weights_by_cases(case, count) for case in _cases(model))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(CONDITIONS)
def test_a_condition_holds_where_python_says(condition):
    model = model_of(condition)
    assert np.exp(model.log_weights(all_states(model))).tolist() == truth(condition)


@pytest.mark.parametrize(
    "condition",
    [f"not {ATOMS[0]}", f"not {ATOMS[1]}", f"{ATOMS[0]} or {ATOMS[3]}", f"{ATOMS[2]} or not {ATOMS[1]} or {ATOMS[0]}"],
)
def test_the_cases_of_a_factor_add_up_to_it(condition):
    assert weights_by_cases(model_of(condition), 7) == pytest.approx(truth(condition))


def test_a_compiled_condition_counts_as_its_python_does():
    condition = f"sum(x) >= 6 or not connected(G, {EDGES})"
    state = {"variables": "x[k] in [0, 1] for k in range(7)", "constraints": condition}
    assert tallywalk.load({"params": {"G": G}, "state": state}).exact().z == str(int(sum(truth(condition))))


def test_some_two_alike():
    state = {"variables": "x[i] in range(7) for i in range(8 - 2)", "constraints": "not all_different(x)"}
    assert tallywalk.load({"state": state}).exact().z == str(7**6 - 5040)
    state["constraints"] = "x[0] == 0 or all_different(x)"
    assert tallywalk.load({"state": state}).exact().z == str(7**5 + 5040 - 720)


def test_long_sums_may_be_alternatives():
    rng = np.random.default_rng(1)
    a, b = rng.integers(10**6, 10**7, (2, 21))
    condition = "sum(a[k] * x[k] for k in range(21)) < 2e7 or sum(b[k] * x[k] for k in range(21)) > 9e7"
    state = {"variables": "x[k] in [0, 1] for k in range(21)", "constraints": condition}
    model, states = tallywalk.load({"params": {"a": a, "b": b}, "state": state}).model, rng.random((300, 21))
    states = (states < rng.random((300, 1))).astype(int)
    assert ((model.log_weights(states) == 0) == ((states @ a < 2e7) | (states @ b > 9e7))).all()


@pytest.mark.parametrize("seed", range(12))
def test_the_frontier_counts_connected_sets_of_edges(seed):
    """Some edges are always there, some share a variable, and some vertices may be alone."""
    rng = np.random.default_rng(seed)
    graph = nx.gnm_random_graph(9, 17, seed=seed)
    switches = [*range(13), 3, 5, -1, -1]
    terminals = rng.permutation(9)[: rng.integers(1, 5)].tolist() if seed % 3 else None
    edges = f"[e for k, e in zip({switches}, G.edges) if k < 0 or x[k]]"
    condition = f"{'not ' * (seed % 2)}connected(G, {edges}, terminals={terminals})"
    kept = {name: ENGINES[name] for name in ("independent variables", "dynamic programming over frontier states")}
    found = result_of(Solver(model_of(condition, 13, graph), query_of(engines=kept, guarantee="exact")).solve())
    assert np.exp(found.log_z) == pytest.approx(sum(truth(condition, 13, graph)))
