import json

import networkx as nx
import pytest

PATH = {(1, 2), (2, 3)}
GRAPHML = (
    '<graphml><graph edgedefault="{}"><node id="1"/><node id="2"/><node id="3"/><node id="4"/>{}</graph></graphml>'
)
GML = "graph [ directed {} node [ id 1 ] node [ id 2 ] node [ id 3 ] node [ id 4 ] {} ]"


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
    assert list(read("edgelist", "a e\u0301\n\u00e9 b\n")) == ["a", "\u00e9", "b"]


def test_weights_that_disagree_give_none(read):
    graph = read("edgelist", "1 2 3\n2 1 3\n2 3 0.5\n3 2 4\n3 2 4\n")
    assert list(graph.edges(data="weight")) == [(1, 2, 3), (2, 3, None)]


def test_a_graphml_default_applies(read):
    key = '<graphml><key id="w" for="edge" attr.name="weight" attr.type="int"><default>7</default></key>'
    assert read("graphml", graphml([(1, 2)]).replace("<graphml>", key)).edges[1, 2] == {"weight": 7}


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
        ("edgelist", "1, 2\n", 1, "format: csv"),
        ("edgelist", "1 2 3 4\n", 1, "one number"),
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
