from itertools import product

import networkx as nx
import numpy as np
import pytest

import tallywalk
from spec_files import grounded, refusal, z_of
from tallywalk import UNSET, Maybe, SpecError, Unknown
from tallywalk_builtins.connectivity.edges import connected
from tallywalk_builtins.connectivity.vertices import connected_vertices


def violations(graph, items, state):
    variables, data = connected.bind(graph, items)
    values = np.array([state[variable] for variable in variables], np.uint16)
    count, log_weight = connected.score(values, data.ints, data.reals, np.full(data.scratch, 12345))
    assert log_weight == 0
    return count


@pytest.mark.parametrize("seed", range(5))
def test_violations_are_components_less_one(seed):
    random = np.random.default_rng(seed)
    graph = nx.gnm_random_graph(12, 24, seed=seed)
    edges = [tuple(edge) for edge in random.permutation(list(graph.edges)).tolist()]
    items = edges[:2]
    for edge in edges[2:]:
        variables = tuple(random.permutation([7, 3, 5]).tolist()[: random.integers(1, 3)])
        items.append(Maybe(edge, Unknown(variables, (random.random([3] * len(variables)) < 0.35).T)))
    for values in product([0, 1, 2, UNSET], repeat=3):
        state = dict(zip([7, 3, 5], values))
        present = nx.empty_graph(graph.nodes)
        present.add_edges_from(edges[:2])
        for item in items[2:]:
            index = tuple(state[variable] for variable in item.present.variables)
            if UNSET in index or item.present.values[index]:
                present.add_edge(*item.item)
        assert violations(graph, items, state) == nx.number_connected_components(present) - 1


@pytest.mark.parametrize(("size", "expected"), [(0, 0), (1, 0), (3, 2)])
def test_no_edges(size, expected):
    assert violations(nx.empty_graph(size), [], {}) == expected


@pytest.mark.parametrize("edges", [3, [3], [(0, 9)], [(0,)], [(0, Unknown((0,), np.arange(2)))]])
def test_bad_edges_are_refused_with_the_form_that_works(edges):
    with pytest.raises(SpecError, match="Write it as connected"):
        connected.bind(nx.path_graph(2), edges)


def test_a_condition_on_two_variables():
    text = """
        params: {G: cycle_graph(5)}
        state:
          variables: x[v] in range(3) for v in G.nodes
          constraints: connected(G, [(u, v) for u, v in G.edges if x[u] != x[v]])
    """
    assert z_of(grounded(text).model) == 30 + 5 * 18  # no edge has equal ends, or one has


def test_vertices_are_sent_to_their_own_factor():
    text = """
        params: {G: "grid_2d_graph(2, 3)"}
        state:
          variables: x[v] in [0, 1] for v in G.nodes
          constraints: any(x) and connected(G, [v for v in G.nodes if x[v]])
    """
    assert "connected_vertices(G, [v for" in refusal(text).hint
    assert z_of(grounded(text.replace("connected", "connected_vertices")).model) == 40
    assert "not a vertex" in refusal(text.replace("connected(G, [v", "connected_vertices(G, [7")).cause


@pytest.mark.parametrize("directed", [False, True])
def test_violations_are_components_with_a_chosen_vertex_less_one(directed):
    graph = nx.gnm_random_graph(7, 7, seed=1, directed=directed)
    items = [6, *(Maybe(v, Unknown((v,), np.array([False, True]))) for v in range(6))]
    variables, data = connected_vertices.bind(graph, items)
    for state in product([0, 1, UNSET], repeat=6):
        chosen = {6, *(v for v in range(6) if state[v] == 1)}
        possible = graph.to_undirected().subgraph(chosen | {v for v in range(6) if state[v]})
        expected = sum(bool(chosen & component) for component in nx.connected_components(possible)) - 1
        values = np.array(state, np.uint16)[variables]
        assert connected_vertices.score(values, data.ints, data.reals, np.full(data.scratch, 9)) == (expected, 0)


def test_a_bad_terminal_is_named_under_not_too():
    spec = {
        "params": {"G": nx.path_graph(3)},
        "state": {"variables": "up[e] in [0, 1] for e in G.edges"},
        "probabilities": {"cut": "not connected(G, [e for e in G.edges if up[e]], terminals=[9, 0])"},
    }
    with pytest.raises(tallywalk.SpecError, match="9"):
        tallywalk.load(spec).exact()
