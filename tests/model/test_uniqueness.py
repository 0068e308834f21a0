import networkx as nx
import pytest

import tallywalk
from tallywalk.model.uniqueness import has_one_phase


@pytest.mark.parametrize(("degree", "threshold"), [(3, 4), (4, 27 / 16), (6, 3125 / 4096)])
@pytest.mark.parametrize("share", [0.99, 1.01])
def test_the_hard_core_model_has_one_phase_below_the_threshold_of_its_tree(degree, threshold, share):
    spec = {
        "params": {"G": nx.random_regular_graph(degree, 20, seed=1), "fugacity": share * threshold},
        "state": {"variables": "x[v] in [0, 1] for v in G.nodes", "constraints": "x[u] + x[v] < 2 for u, v in G.edges"},
        "weight": "fugacity ** x[v] for v in G.nodes",
    }
    assert has_one_phase(tallywalk.load(spec).model) == (share < 1)
