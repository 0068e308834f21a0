"""The instances, by name: colQ-GRAPH, ind-GRAPH, match-GRAPH, knap-N, queens-N, latin-N and ising-torusN-crit.

GRAPH is gridN, torusN, or rrD-N for a random D-regular graph on N vertices.
"""

import math
import random
import re
from pathlib import Path

import networkx as nx

POTTS_BETA = math.log(1 + math.sqrt(2))


def graph(instance: str) -> nx.Graph:
    """Its vertices are numbered from 0 in sorted order."""
    if found := re.search(r"-(grid|torus)(\d+)", instance):
        built = nx.grid_2d_graph(int(found[2]), int(found[2]), periodic=found[1] == "torus")
    elif found := re.search(r"-rr(\d+)-(\d+)", instance):
        built = nx.random_regular_graph(int(found[1]), int(found[2]), seed=1)
    else:
        raise ValueError(f"no graph in {instance}")
    return nx.convert_node_labels_to_integers(built, ordering="sorted")


def knapsack(items: int) -> tuple[list[int], int]:
    """Weights and capacity."""
    rng = random.Random(1)
    weights = [rng.randint(1, 1000) for _ in range(items)]
    return weights, sum(weights) // 3


def as_spec(instance: str) -> tuple[str | Path, dict[str, object]]:
    """A built-in's name or a spec's path, and its params."""
    family, size = instance.split("-")[:2]
    if family == "knap":
        return "knapsack", dict(zip(("weights", "capacity"), knapsack(int(size))))
    if family in ("queens", "latin"):
        return Path(__file__).with_name(f"{family}.yaml"), {"n": int(size)}
    if family.startswith("col"):
        return "colorings", {"graph": graph(instance), "q": int(family[3:])}
    if family == "ising":
        return "potts", {"graph": graph(instance), "q": 2, "beta": POTTS_BETA}
    return {"ind": "independent_sets", "match": "matchings"}[family], {"graph": graph(instance)}
