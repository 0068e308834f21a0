import json
import math

import networkx as nx
import pytest

PATH = {(1, 2), (2, 3)}
GRAPHML = (
    '<graphml><graph edgedefault="{}"><node id="1"/><node id="2"/><node id="3"/><node id="4"/>{}</graph></graphml>'
)
GML = "graph [ directed {} node [ id 1 ] node [ id 2 ] node [ id 3 ] node [ id 4 ] {} ]"
MARKET = "%%MatrixMarket matrix coordinate real general\n"


def graphml(edges, kind="undirected"):
    return GRAPHML.format(kind, "".join(f'<edge source="{u}" target="{v}"/>' for u, v in edges))


def gml(edges, directed=0):
    return GML.format(directed, " ".join(f"edge [ source {u} target {v} ]" for u, v in edges))


def edges_of(graph):
    return {tuple(sorted(edge)) for edge in graph.edges}


@pytest.mark.parametrize(
    ("extension", "content", "options"),
    [
        ("col", "c a path\np edge 4 2\ne 1 2\nc between\nn 1 5\ne 3 2", {}),
        ("col", "p col 4 4\ne 1 2\ne 2 1\ne 2 3\ne 3 2\n", {}),
        ("col", "p edge 4 4\r\n\r\ne\t1  2\r\ne 02 3\r\n", {}),
        ("col", "p edge 4 3\ne 1 2\ne 2 3\ne 4 4\n", {"loops": "drop"}),
        ("gr", "p ds 4 3\n1 2\nc note\n2 3\n2 1\n", {}),
        ("edgelist", "# note\n1 2 # inline\n2 1\n2 3 {}\n4 4\n", {"loops": "drop"}),
        ("edgelist", "u v\n1 2\n2 3\n4 4\n", {"loops": "drop", "header": True}),
        ("csv", "id,target,source\n7,2,1\n8,3.0,2.0\n9,4,4\n", {"as": "graph", "loops": "drop"}),
        ("edgelist", "4 2\n1 2\n2 3\n", {"header": True}),
        ("edgelist", "% sym unweighted\n% 2 4 4\n1 2\n2 3\n", {}),
        ("edgelist", MARKET + "4 4 2\n1 2 5\n3 2 5\n", {}),
        ("csv", "4,2\n1,2\n2,3\n", {"as": "graph", "header": True}),
        ("edgelist", "4\n1 2\n2 3\n", {"header": True}),
        ("gset", "4 2\n1 2 1\n2 3 -1\n", {}),
        ("mtx", MARKET + "% note\n4 4 4\n1 2 5\n2 1 5\n3 2 5\n1 4 0\n", {"zeros": "drop"}),
        ("json", '{"1": [2], "2": [1, 3], "3": [2], "4": []}', {"as": "graph"}),
        ("graphml", graphml([(1, 2), (2, 1), (2, 3)]), {}),
        ("graphml", graphml([(1, 2), (2, 1), (2, 3)], "directed"), {"directed": False}),
        ("gml", gml([(1, 2), (2, 1), (2, 3), (4, 4)]), {"loops": "drop"}),
        ("json", '{"nodes": [1, 2, 3, 4], "edges": [[1, 2], [2, 1], [2, 3]]}', {"as": "graph"}),
    ],
)
def test_a_path_and_an_isolated_vertex(read, extension, content, options):
    graph = read(extension, content, options)
    assert (sorted(graph), edges_of(graph), graph.number_of_edges()) == ([1, 2, 3, 4], PATH, 2)
    assert type(graph) is nx.Graph


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("extension", ["graphml", "gml", "json", "edgelist"])
def test_what_networkx_writes(read, tmp_path, kind, extension):
    graph = kind([("b", "a", {"weight": 2.5}), ("b", "c", {"weight": 4.0})])
    options = {"json": {"as": "graph"}, "edgelist": {"directed": graph.is_directed()}}.get(extension)
    if extension == "json":
        content = json.dumps(nx.node_link_data(graph, edges="links"))
    else:
        getattr(nx, f"write_{extension}")(graph, tmp_path / "written")
        content = (tmp_path / "written").read_bytes()
    found = read(extension, content, options)
    assert type(found) is kind and found.adj == graph.adj


def test_labels_are_integers_only_if_all_are(read):
    assert list(read("edgelist", "0 10\n10 -3\n")) == [0, 10, -3]
    assert list(read("edgelist", "0 10\n10 x\n")) == ["0", "10", "x"]
    assert list(read("edgelist", "a e\u0301\n\u00e9 b\n", {"header": False})) == ["a", "\u00e9", "b"]


def test_weights_that_disagree_give_none(read):
    graph = read("edgelist", "1 2 3\n2 1 3\n2 3 0.5\n3 2 4\n3 2 4\n")
    assert list(graph.edges(data="weight")) == [(1, 2, 3), (2, 3, None)]


@pytest.mark.parametrize(("domain", "of_vertex"), [('for="edge"', {}), ('for="all"', {"w": 7}), ("", {"w": 7})])
def test_a_graphml_default_applies(read, domain, of_vertex):
    key = f'<graphml><key id="d" {domain} attr.name="w" attr.type="int"><default>7</default></key>'
    graph = read("graphml", graphml([(1, 2)]).replace("<graphml>", key))
    assert (graph.edges[1, 2], graph.nodes[4]) == ({"w": 7}, of_vertex)


def test_the_numbers_of_gml(read):
    graph = read("gml", 'graph [ node [ id 1 a 1e-05 b -2E3 c Inf d -Inf info "1e5 inf" ] ]')
    assert graph.nodes[1] == {"a": 1e-5, "b": -2000, "c": math.inf, "d": -math.inf, "info": "1e5 inf"}


@pytest.mark.parametrize(
    ("extension", "content", "options"),
    [
        ("gml", gml([(1, 2), (2, 1)], "0 multigraph 1"), {}),
        ("gml", gml([(1, '2 id "a"'), (1, '2 id "b"')]), {}),
        ("graphml", graphml([(1, '2" id="a'), (2, '1" id="b')]), {}),
        ("json", '[{"source": 1, "target": 2, "id": 1}, {"source": 1, "target": 2, "id": 2}]', {"as": "graph"}),
        ("edgelist", "% sym positive\n1 2\n2 1\n", {}),
    ],
)
def test_parallel_edges_are_merged_only_on_request(read, extension, content, options):
    assert list(read(extension, content, options).edges) == [(1, 2, 0), (1, 2, 1)]
    assert list(read(extension, content, options | {"multigraph": False}).edges) == [(1, 2)]


@pytest.mark.parametrize(
    ("extension", "content"),
    [("edges", "% bip unweighted\n% 2 2 3\n1 1\n2 1\n"), ("mtx", MARKET + "2 3 2\n1 1 1\n2 1 1\n")],
)
def test_two_sides_are_numbered_apart(read, extension, content):
    graph = read(extension, content)
    assert (len(graph), edges_of(graph)) == (5, {(("left", 1), ("right", 1)), (("left", 2), ("right", 1))})


@pytest.mark.parametrize(
    ("content", "edge"),
    [
        ("1 2 0.5 1999\n", (1, 2, {"weight": 0.5, "column4": 1999})),
        ("1 2 road\n", (1, 2, {"column3": "road"})),
        ("1\t2 3\n", (1, 2, {"weight": 3})),
        ("a b {'colour': '#f00', 'w': np.float64(0.5)}\n", ("a", "b", {"colour": "#f00", "w": 0.5})),
        ("(0, 0) (0, 1) {}\n", ("(0, 0)", "(0, 1)", {})),
        ("yard\tGate 1\n", ("yard", "Gate 1", {})),
    ],
)
def test_the_columns_of_an_edge_list(read, content, edge):
    assert list(read("edgelist", content).edges(data=True)) == [edge]


@pytest.mark.parametrize(
    ("content", "linear"),
    [
        ("c note\np qubo 0 3 1 1\n1 1 -2\n1 2 0.5\n", {0: 0, 1: -2, 2: 0}),
        ("3 2\n1 1 -2\n1 2 0.5\n", {1: -2, 2: 0, 3: 0}),
        ("# vartype=BINARY\n1 1 -2\n1 2 0.5\n", {1: -2, 2: 0}),
    ],
)
def test_qubo_layouts(read, content, linear):
    graph = read("qubo", content)
    assert (dict(graph.nodes(data="weight")), list(graph.edges(data="weight"))) == (linear, [(1, 2, 0.5)])


def test_one_of_several_graphs(read):
    assert [read("g6", "Bw\nBg\n", {"instance": k}).number_of_edges() for k in (1, 2)] == [3, 2]


@pytest.mark.parametrize(
    ("extension", "content", "line", "words"),
    [
        ("col", "", 0, "expected the header"),
        ("col", "e 1 2\n", 1, "expected the header"),
        ("col", "p band 2 1\ne 1 2\n", 1, "p band"),
        ("col", "p edge 3 3\ne 1 2\ne 2 3\n", 1, "declares 3 edges, but the file lists 2"),
        ("col", "p edge 3 1\ne 0 2\n", 2, "vertex 0 is out of range"),
        ("col", "p edge 3 1\n\ne 1 4\n", 3, "vertex 4 is out of range"),
        ("col", "p edge 30 1\ne 1 1_0\n", 2, "whole number"),
        ("col", "p edge 3 1\ne 1\n", 2, "not understood"),
        ("col", "p edge 3 1\np edge 3 1\ne 1 2\n", 2, "not understood"),
        ("col", "p edge 3 1\ne 2 2\n", 2, "loops: drop"),
        ("gr", "p sp 2 1\na 1 2 5\n", 1, "p sp"),
        ("gr", "p tw 2 1\n1 2 5\n", 2, "not understood"),
        ("edgelist", "1 2\n3\n", 2, "two labels"),
        ("edgelist", "1, 2\n", 1, 'delimiter: ","'),
        ("edgelist", "1 2 3 4\n2 3\n", 2, "has 2 columns"),
        ("edgelist", "1 2 0,5\n2 3 1\n", 1, "must be a number"),
        ("edgelist", "New York,Boston\nNew York,Salem\n", 1, 'delimiter: ","'),
        ("edgelist", "a b\t3\nb c\t4\n", 1, "one label or several"),
        ("edgelist", "1 2#note\n", 1, "hash: comment"),
        ("edgelist", "a b\na #c\n", 2, "hash: label"),
        ("edgelist", "07 7\n", 0, "labels: text"),
        ("edgelist", "3 2\n1 2\n2 3\n", 1, "counts the vertices"),
        ("edgelist", "3 9\n1 2 1\n2 3 1\n", 1, "counts the vertices"),
        ("edgelist", "left right\na b\nb c\n", 1, "names the columns"),
        ("edgelist", "% sym unweighted\n% 5 3 3\n1 2\n", 2, "declares 5 edges"),
        ("edgelist", "% asym positive\n1 2\n1 2\n2 1\n", 0, "multigraph: true"),
        ("edgelist", "% sym dynamic\n1 2 -1 7\n", 1, "dynamic"),
        ("gset", "3 3\n1 2 1\n2 3 1\n", 1, "truncated"),
        ("gset", "3 1\n0 2 1\n", 2, "out of range"),
        ("qubo", "2 2\n1 2 1\n2 1 1\n", 3, "multigraph: true"),
        ("qubo", "p qubo 0 2 2 1\n0 0 1\n0 1 1\n", 1, "declares 3 terms"),
        ("qubo", "0 0 1\n0 0 1\n", 2, "linear term already"),
        ("mtx", MARKET + "2 2 1\n1 2 1,5\n", 3, "must be a number"),
        ("mtx", MARKET + "2 2 1\n1 2 1 9\n", 3, "not understood"),
        ("mtx", MARKET + "2 2 2\n1 2 1\n", 3, "truncated"),
        ("mtx", MARKET + "2 2 1\n1 2 0\n", 3, "zeros: keep"),
        ("mtx", MARKET + "2 2 1\n2 2 1\n", 3, "loops: drop"),
        ("mtx", MARKET.replace("real", "complex"), 1, "complex"),
        ("g6", "Bw\nBg\n", 0, "instance:"),
        ("g6", "Dw\n", 1, "truncated"),
        ("g6", "B1\n", 1, "not a graph"),
        ("graphml", graphml([(1, 9)]), 0, "not among the nodes"),
        ("graphml", graphml([]).replace('"4"', '"3"'), 0, "two nodes"),
        ("graphml", graphml([(1, 2), (2, 3)]).replace("<edge ", '<edge directed="true" ', 1), 0, "directed: false"),
        ("gml", "graph [ node [ id 1 w 1e-999 ] ]", 0, "outside the range"),
        ("edgelist", "a b c\n", 1, "must be a number"),
        ("edgelist", "My graph\n1 2\n", 1, "header: true"),
        ("edgelist", "source target\na b\n", 1, "header: true"),
        ("edgelist", "1 2\n2 2\n", 2, "loops: drop"),
        ("graphml", graphml([(1, 1)]), 0, "loops: drop"),
        ("graphml", graphml([(1, 2), (2, 1)], "directed"), 0, "directed: false"),
        ("graphml", "<graphml>\n<graph>\n</graphml>", 3, "not valid GraphML"),
        ("graphml", "<graphml><graph/><graph/></graphml>", 0, "2 graphs"),
        ("graphml", '<!DOCTYPE a [<!ENTITY b "c">]><graphml/>', 0, "entities"),
        ("gml", "graph [\nnode [ id ?", 2, "not valid GML"),
        ("gml", gml([(1, 9)]), 0, "undefined target 9"),
    ],
)
def test_refusals(refusal, extension, content, line, words):
    found, message = refusal(extension, content)
    assert found == line and words in message and f"data.{extension}" in message
