"""What the built-ins make of odd graphs, wrong params, and params from Python."""

import math
from decimal import Decimal
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

from spec_files import grounded, load, refusal, z_of
from tallywalk import SpecError
from tallywalk.compiler.grounding import ground
from tallywalk.compiler.spec import builtin_spec

OTHERS = {"colorings": {"q": 3}, "independent_sets": {}, "matchings": {}, "potts": {"q": 2, "beta": math.log(2)}}
PATH = [(0, 1), (1, 2)]
# Z or the words of the refusal, for each problem of OTHERS in turn.
GRAPHS = {
    "twice": ([*PATH, (1, 0)], False, [12, 5, 3, 18]),
    "loop": ([*PATH, (2, 2)], False, [0, 3, "self-loop", 36]),
    "directed": ([(0, 1), (2, 1)], True, [12, 5, 3, 18]),
    "directed loop": ([*PATH, (2, 2)], True, [0, 3, "self-loop", 36]),
    "both ways": ([*PATH, (1, 0)], True, [12, 5, "both ways", "both ways"]),
}


def z(name, **params):
    return z_of(ground(builtin_spec(name, params)).model)


def spec_text(name, **params):
    return f"problem: {name}\nparams:\n" + "".join(f"  {key}: {value}\n" for key, value in params.items())


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("kind", GRAPHS)
def test_an_odd_graph(name, kind):
    edges, directed, outcomes = GRAPHS[kind]
    expected = dict(zip(OTHERS, outcomes))[name]
    text = spec_text(name, graph=f"graph({edges}, directed={directed})", **OTHERS[name])
    graph = (nx.DiGraph if directed else nx.Graph)(edges)
    if isinstance(expected, str):
        assert expected in refusal(text).cause
        assert refusal(text).place.line == 3
        with pytest.raises(SpecError, match=f"param graph: .*{expected}"):
            z(name, graph=graph, **OTHERS[name])
    else:
        assert z_of(grounded(text).model) == pytest.approx(expected)
        assert z(name, graph=graph, **OTHERS[name]) == pytest.approx(expected)


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("kind", [nx.MultiGraph, nx.MultiDiGraph])
def test_a_multigraph_is_refused(name, kind):
    with pytest.raises(SpecError, match="param graph: graph must not be a multigraph"):
        z(name, graph=kind(PATH * 2), **OTHERS[name])


def test_an_edge_with_two_weights_is_refused():
    assert "two different weights" in refusal(spec_text("matchings", graph="graph([(0, 1, 2), (1, 0, 3)])")).cause


@pytest.mark.parametrize(
    ("name", "param", "value", "others"),
    [
        *((name, "graph", value, others) for name, others in OTHERS.items() for value in (7, [[0, 1]])),
        ("colorings", "q", [3], {"graph": "path_graph(2)"}),
        ("independent_sets", "fugacity", [1, 2], {"graph": "path_graph(2)"}),
        ("matchings", "activity", {"data": "high"}, {"graph": "path_graph(2)"}),
        ("potts", "beta", [1], {"graph": "path_graph(2)", "q": 2}),
        ("potts", "field", "1e999", {"graph": "path_graph(2)", "q": 2, "beta": 1}),
        *(("knapsack", "weights", value, {"capacity": 3}) for value in (7, [1, "two"], [[1], [2]], {"a": 1})),
        ("knapsack", "capacity", [3], {"weights": [1]}),
        ("cnf", "formula", [[1, -2]], {}),
        ("uai", "model", 7, {}),
    ],
)
def test_a_wrong_param_is_refused_where_the_user_gave_it(name, param, value, others):
    error = refusal(spec_text(name, **{param: value}, **others))
    assert error.cause.startswith(f"{param} must be")
    assert error.place.text.startswith(f"  {param}: {value}")
    with pytest.raises(SpecError, match=f"param {param}.*: {param} must be"):
        z(name, **{param: value}, **others)


@pytest.mark.parametrize(
    ("weights", "capacity"),
    [
        ((1, 2, 3), 3),
        (range(1, 4), np.int64(3)),
        (np.arange(1, 4, dtype=np.uint8), np.array(3)),
        (list(np.arange(1, 4)), np.float64(3)),
        (np.array([0.1, 0.2, 0.3]), 0.3),
        (np.array([0.1, 0.2, 0.3], np.float32), 0.3),
        ([0.1, 0.2, 0.3], np.float32(0.3)),
        ([Fraction(1, 3), Fraction(2, 3), Decimal(1)], Decimal(1)),
    ],
)
def test_numbers_from_python(weights, capacity):
    assert z("knapsack", weights=weights, capacity=capacity) == 5


@pytest.mark.parametrize("weights", [np.array([1, np.nan]), np.ones((2, 2)), [Decimal("NaN")], np.array(["1"]), [1j]])
def test_what_is_not_numbers_from_python(weights):
    with pytest.raises(SpecError, match="weights must be a list of finite numbers"):
        z("knapsack", weights=weights, capacity=1)


def test_a_path_and_numpy_scalars(tmp_path):
    (tmp_path / "path.col").write_text("p edge 4 3\ne 1 2\ne 2 3\ne 3 4\n")
    assert z("colorings", graph=tmp_path / "path.col", q=np.int8(3)) == 24
    assert z("matchings", graph=tmp_path / "path.col", perfect=np.True_, activity=np.float16(2)) == pytest.approx(4)


def test_a_graph_made_from_an_array():
    graph = nx.empty_graph(3)
    graph.add_weighted_edges_from(np.array([[0, 1, 2], [1, 2, 3]]))
    text = spec_text("matchings", graph="null") + "weight: (w + v) ** x[u, v] for u, v, w in graph.edges(data='weight')"
    assert z_of(grounded(text, graph=graph).model) == pytest.approx(1 + 3 + 5)


@pytest.mark.parametrize("name", ["fugasity", "Fugacity", "fug", "site_fugacity"])
def test_an_unread_param_like_a_default_is_refused(name):
    error = refusal(spec_text("independent_sets", graph="path_graph(2)", **{name: 2}))
    assert (error.place.line, error.hint.partition("?")[0]) == (4, "Did you mean 'fugacity'")


@pytest.mark.parametrize(
    ("params", "rest"),
    [
        ({"n": 5, "note": [1]}, ""),
        ({"fugacity0": 2, "fugacity": 1}, ""),
        ({"fugacity0": 2, "other": "fugacity0 + 1"}, ""),
        ({"fugacity0": 3}, "expect: |-\n  0 +\n  fugacity0"),
        ({"fugacity0": 3}, "expect: {log_z: log(fugacity0)}"),
        ({"fugacities": [1, 2]}, "sweep: {fugacity: fugacities}"),
        ({"fugacity0": 2}, "sweep: {fugacity0: [1, 2]}"),
        ({"fugacities": [0, 1]}, "reduction: {kind: vary, param: fugacity, values: fugacities}"),
    ],
)
def test_any_other_added_param_is_kept(params, rest):
    assert set(params) <= set(load(spec_text("independent_sets", graph="path_graph(2)", **params) + rest).params)
