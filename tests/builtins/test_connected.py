from itertools import product

import networkx as nx
import numpy as np
import pytest

from tallywalk import UNSET, Maybe, SpecError, Unknown
from tallywalk_builtins.connected import connected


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
