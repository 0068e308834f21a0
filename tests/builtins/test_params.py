"""What the built-ins make of odd graphs, wrong params, and params from Python."""

import math
from decimal import Decimal
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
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
def test_each_parallel_edge_counts(name, kind):
    expected = {"colorings": 12, "independent_sets": 5, "matchings": 1 + 3, "potts": 2 * (4 + 1) * (2 + 1)}
    assert z(name, graph=kind([*PATH, (0, 1)]), **OTHERS[name]) == pytest.approx(expected[name])


def test_a_multigraph_in_a_spec():
    graph = "graph([(0, 1, 0.9), (1, 0, 0.5), (1, 2, 0.25)], multigraph=True)"
    text = f"params:\n  G: {graph}\nstate:\n  variables: x[e] in [0, 1] for e in G.edges\n"
    text += "  constraints: connected(G, [e for e in G.edges if x[e]]) and (2, 1) in G.edges and G.degree(1) == 3\n"
    weight = "weight: p if x[v, u, k] else 1 - p for u, v, k, p in G.edges(data='weight', keys=True)"
    assert z_of(grounded(text + weight).model) == pytest.approx((1 - 0.1 * 0.5) * 0.25)
    for slip in ("x[u, v] for u, v in G.edges", "x[u, v] for u, v in G.edges()"):
        assert "parallel edges" in refusal(f"{text}weight: {slip}").hint
    assert "parallel edges" in refusal(text.replace("for e in G.edges\n", "for e in G.edges()\n")).hint


def test_attributes_of_vertices():
    graph = nx.path_graph(2)
    graph.nodes[0]["value"] = np.float32(0.1)
    text = spec_text("independent_sets", graph="null") + "weight: w ** x[v] for v, w in graph.nodes(data='value'{})"
    assert z_of(grounded(text.format(", default=5"), graph=graph).model) == pytest.approx(6.1, rel=1e-12)
    assert refusal(text.format(""), graph=graph).cause == "the vertex 1 has no 'value'"


def test_a_default_does_not_stand_in_for_a_disputed_weight():
    text = spec_text("matchings", graph="null") + "weight: w for u, v, w in graph.edges(data='weight', default=1)"
    assert "listings disagree" in refusal(text, graph=nx.Graph([(0, 1, {"weight": None})])).hint


def test_the_labels_of_pandas_are_not_positions():
    series = pd.Series([2, 3, 7, 1])
    text = spec_text("independent_sets", graph="path_graph(4)", w="null") + "weight: w[v] ** x[v] for v in graph.nodes"
    for fine in (series, series.sort_values().to_dict()):
        assert z_of(grounded(text, w=fine).model) == pytest.approx(33)
    for labelled in (series.sort_values(), series[1:], series.to_frame("kg"), {"inside": series[::-1]}):
        assert str(refusal(text, w=labelled)).startswith("param w: this ")
        assert "has labels" in refusal(text, w=labelled).cause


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
