"""What NetworkX, igraph, pandas and SciPy write is read back the same, or refused with a hint that gets it right.

A writer returns the true answer to each question that may be asked about its file. An answer is given only once a
hint offers it. What the format cannot record, such as the directions in an edge list, is given from the start.
"""

import json
import random
import re
from collections import Counter
from functools import partial

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import yaml

from tallywalk import SpecError
from tallywalk.compiler.files import read_data

ROUNDS = 60
NAMES = {
    "from 0": lambda k: k,
    "from 1": lambda k: k + 1,
    "gaps": lambda k: 7 * k + 3,
    "padded": lambda k: "0" * (k % 2) + str(k // 2),
    "words": lambda k: f"{'oé'[k % 2]}ak{k}",
    "hashes": lambda k: f"port#{k}",
    "blanks": lambda k: f"Gate {k}" if k else "depot",
}
PLAIN = ("from 0", "from 1", "gaps", "padded", "words")
WEIGHTS = [None, (1, 2, 3, 40), (0.5, -2.25, 1e-05, 3e20, 1.234, 7.0)]


def follow_hints(path, given, answers):
    options = dict(given)
    while True:
        try:
            return read_data(path, **options).value
        except SpecError as error:
            hint = error.hint.replace("columns: [...]", f"columns: {answers.get('columns')}")
            offered = [yaml.safe_load(text) for text in re.findall(r"`(\w+: [^`]+)`", hint)]
            true = [pair for pair in offered if all(k in answers and answers[k] == v for k, v in pair.items())]
            assert true and options | true[0] != options, f"{error}\n{path.read_bytes()[:600]}\n{options}"
            options |= true[0]


def random_graph(rng, names=tuple(NAMES), kinds="directed parallel isolated weighted"):
    directed, parallel = (kind in kinds and rng.random() < 0.3 for kind in ("directed", "parallel"))
    graph = [[nx.Graph, nx.DiGraph], [nx.MultiGraph, nx.MultiDiGraph]][parallel][directed]()
    size, name = rng.randint(2, 7), NAMES[rng.choice(names)]
    weights = rng.choice(WEIGHTS) if "weighted" in kinds else None
    graph.add_nodes_from(map(name, range(size)))
    pairs = [(0, 1), *(rng.sample(range(size), 2) for _ in range(rng.randint(0, 9)))]  # so `0` and `00` both occur
    for pair in rng.sample(pairs, len(pairs)):
        graph.add_edge(*map(name, pair), **{"weight": rng.choice(weights)} if weights else {})
    if "isolated" not in kinds:
        graph.remove_nodes_from(list(nx.isolates(graph)))
    return graph


def essence(graph, default=None):
    """Labels are compared as text, since most formats have no types."""
    pair = tuple if graph.is_directed() else frozenset
    edges = Counter((pair((str(u), str(v))), w) for u, v, w in graph.edges(data="weight", default=default))
    return sorted(map(str, graph)), edges


def unrecorded(graph):
    return {"directed": graph.is_directed(), "multigraph": graph.is_multigraph()}


def labels_of(graph):
    return {"labels": "text", "hash": "label"} if any(isinstance(vertex, str) for vertex in graph) else {}


def to_igraph(graph):
    copy = igraph.Graph.from_networkx(graph)
    copy.vs["name"] = copy.vs["label"] = [str(name) for name in copy.vs["_nx_name"]]
    del copy.vs["_nx_name"]
    if graph.is_multigraph():
        del copy.es["_nx_multiedge_key"]
    return copy


def networkx_markup(extension, rng, path):
    graph = random_graph(rng)
    if extension == "gml":
        nx.write_gml(graph, path)
    else:
        flags = {flag: rng.random() < 0.5 for flag in ("prettyprint", "named_key_ids")}
        nx.write_graphml_xml(graph, path, **flags)
    return graph, {}, {"directed": graph.is_directed()}


def networkx_json(rng, path):
    graph = random_graph(rng)
    form = rng.choice([nx.adjacency_data, nx.node_link_data, partial(nx.node_link_data, edges="links"), None])
    path.write_text(json.dumps((form or nx.to_dict_of_dicts)(graph), indent=rng.choice([None, 2])))
    return graph, {"as": "graph"} | ({} if form else {"directed": graph.is_directed()}), unrecorded(graph)


def networkx_edge_list(rng, path):
    delimiter = rng.choice(" \t,;")
    graph = random_graph(rng, (*PLAIN, "hashes") if delimiter == " " else tuple(NAMES), "directed parallel weighted")
    data = rng.choice([True, ["weight"] if nx.is_weighted(graph) else False])
    nx.write_edgelist(graph, path, delimiter=delimiter, data=data)
    return graph, unrecorded(graph), {"header": False, "delimiter": delimiter, **labels_of(graph)}


def networkx_graph6(rng, path):
    sparse = rng.random() < 0.5
    graph = random_graph(rng, ["from 0"], "isolated parallel" if sparse else "isolated")
    (nx.write_sparse6 if sparse else nx.write_graph6)(graph, path, header=rng.random() < 0.5)
    return graph, {}, {}


def igraph_markup(extension, rng, path):
    graph = random_graph(rng, ("from 0", "gaps", "hashes", "blanks"))
    to_igraph(graph).write(str(path), format=extension)
    if extension == "graphml":
        graph = nx.relabel_nodes(graph, {vertex: f"n{k}" for k, vertex in enumerate(graph)})
    return graph, {}, {"directed": graph.is_directed()}


def igraph_edge_list(rng, path):
    if rng.random() < 0.5:
        graph = random_graph(rng, ("from 0", "gaps", "padded", "hashes"), "directed parallel weighted")
        to_igraph(graph).write_ncol(str(path), weights="weight" if nx.is_weighted(graph) else None)
    else:
        graph = nx.convert_node_labels_to_integers(random_graph(rng, kinds="directed parallel"))
        to_igraph(graph).write_edgelist(str(path))
    return graph, unrecorded(graph), {"header": False, **labels_of(graph)}


def csv_style(rng):
    sep, decimal = rng.choice([(",", "."), (",", "."), ("\t", "."), (";", ","), (";", ".")])
    encoding = rng.choice(["utf-8", "utf-8-sig"])
    return {"sep": sep, "decimal": decimal, "encoding": encoding, "quoting": rng.choice([0, 0, 1])}


def pandas_edges(rng, path):
    graph = random_graph(rng, kinds="directed parallel weighted")
    frame, style = nx.to_pandas_edgelist(graph), csv_style(rng)
    width, index, header = frame.shape[1], rng.random() < 0.5, rng.random() < 0.7
    frame.columns = rng.choice([frame.columns, ["From", "To", "km"], ["u", "v", "weight"], range(3)])[:width]
    frame.to_csv(path, index=index, header=header, **style)
    columns = list(range(index, index + width))
    answers = {"header": header, "columns": columns, "decimal": style["decimal"], "delimiter": style["sep"]}
    return graph, {"as": "graph", **unrecorded(graph)}, answers | labels_of(graph) | {"mixed": True}


def pandas_adjacency(rng, path):
    graph, style = random_graph(rng, kinds="directed isolated weighted"), csv_style(rng)
    nx.to_pandas_adjacency(graph).to_csv(path, **style)
    answers = {"as": "adjacency", "header": True, "decimal": style["decimal"]}
    return graph, {"as": rng.choice(["graph", "adjacency"]), "directed": graph.is_directed()}, answers


def scipy_graph(rng, path):
    graph = random_graph(rng, ["from 1"], "directed isolated weighted")
    matrix = nx.to_scipy_sparse_array(graph)
    field = None if nx.is_weighted(graph) else rng.choice([None, "pattern"])
    dense = field is None and rng.random() < 0.3
    with path.open("wb") as stream:
        symmetry = rng.choice(["AUTO", "general"])
        scipy.io.mmwrite(stream, matrix.toarray() if dense else matrix, "a comment", field, symmetry=symmetry)
    return graph, {"as": "graph", "directed": graph.is_directed()}, {}


def numpy_graph(rng, path):
    as_edges = rng.random() < 0.5
    graph = random_graph(rng, ["from 0"], "directed weighted" if as_edges else "directed weighted isolated")
    edges = graph.edges(data="weight" if nx.is_weighted(graph) else False)
    np.save(path, np.array(list(edges)) if as_edges else nx.to_numpy_array(graph))
    return graph, {"as": "graph", "directed": graph.is_directed()}, {"as": "edges" if as_edges else "adjacency"}


GRAPH_WRITERS = {
    "networkx.gml": partial(networkx_markup, "gml"),
    "networkx.graphml": partial(networkx_markup, "graphml"),
    "networkx.json": networkx_json,
    "networkx.edgelist": networkx_edge_list,
    "networkx.g6": networkx_graph6,
    "igraph.gml": partial(igraph_markup, "gml"),
    "igraph.graphml": partial(igraph_markup, "graphml"),
    "igraph.edgelist": igraph_edge_list,
    "pandas_edges.csv": pandas_edges,
    "pandas_adjacency.csv": pandas_adjacency,
    "scipy.mtx": scipy_graph,
    "numpy.npy": numpy_graph,
}


@pytest.mark.parametrize("name", GRAPH_WRITERS)
def test_a_graph_comes_back(tmp_path, name):
    for seed in range(ROUNDS):
        graph, given, answers = GRAPH_WRITERS[name](random.Random(seed), path := tmp_path / name)
        found = follow_hints(path, given, answers)
        default = None if nx.is_weighted(graph) else 1  # a matrix writes 1 for an edge with no weight
        assert essence(found, default) == essence(graph, default), f"seed {seed}\n{path.read_bytes()[:600]}"
        assert found.is_directed() == graph.is_directed()


def random_table(rng):
    height, width, values = rng.randint(1, 6), rng.randint(1, 4), rng.choice([(0, 1), (0, 1, 2, 3, 1500), WEIGHTS[2]])
    return [[rng.choice(values) for _ in range(width)] for _ in range(height)]


def pandas_table(rng, path, table):
    height, width = len(table), len(table[0])
    columns = rng.choice([None, [f"c{k}" for k in range(width)], range(2020, 2020 + width) if width > 1 else None])
    labels = rng.choice([None, [f"item {k}" for k in range(height)]])
    header, style = rng.random() < 0.7, csv_style(rng)
    index = (header or bool(labels)) and rng.random() < 0.5  # bare row numbers are a column like any other
    pd.DataFrame(table, labels, columns).to_csv(path, index=index, header=header, **style)
    # With no sign of it, a lone column of decimal commas is two columns by the format's own rules.
    given = {"decimal": ","} if style["decimal"] == "," and width == 1 and not header else {}
    answers = {"header": header, "decimal": style["decimal"], "delimiter": style["sep"], "mixed": True}
    return {"as": "matrix", **given}, answers


def pandas_json(rng, path, table):
    pd.DataFrame(table).to_json(path, orient="values", indent=rng.choice([0, 2]))
    return {}, {}


def scipy_table(rng, path, table):
    with path.open("wb") as stream:
        scipy.io.mmwrite(stream, rng.choice([np.array, scipy.sparse.coo_array, scipy.sparse.csr_array])(table))
    return {"as": "matrix"}, {}


def numpy_table(rng, path, table):
    np.save(path, np.array(table, rng.choice([None, np.float32, ">f8"]), order=rng.choice("CF")))
    return {}, {}


TABLE_WRITERS = {"pandas.csv": pandas_table, "pandas.json": pandas_json, "a.mtx": scipy_table, "a.npy": numpy_table}


@pytest.mark.parametrize("name", TABLE_WRITERS)
def test_a_table_comes_back(tmp_path, name):
    for seed in range(3 * ROUNDS):
        table = random_table(rng := random.Random(seed))
        found = follow_hints(path := tmp_path / name, *TABLE_WRITERS[name](rng, path, table))
        assert np.array(found).tolist() == table, f"seed {seed}\n{path.read_bytes()[:600]}"


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("kind", [np.array, scipy.sparse.coo_array])
def test_a_mirrored_matrix_comes_back(tmp_path, sign, kind):
    half = np.tril(np.arange(1, 17).reshape(4, 4))
    scipy.io.mmwrite(path := tmp_path / "a.mtx", kind(matrix := half + sign * half.T))
    assert "symmetric" in path.read_text()
    assert read_data(path, **{"as": "matrix"}).value == matrix.tolist()
