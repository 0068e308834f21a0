"""What a family is: a function from a `Draw` to a `Case`, which is a spec with its true ln Z."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import yaml
from scipy.special import softmax


@dataclass(frozen=True)
class Case:
    spec: dict[str, Any]
    log_z: float

    def write(self, path: Path, description: str = "A model with a known Z") -> Path:
        spec = {"description": description, **self.spec, "expect": {"log_z": float(self.log_z)}}
        path.write_text(yaml.safe_dump(spec, sort_keys=False, default_flow_style=None, width=120))
        return path


def spec(params: dict[str, Any], variables: Any, constraints: Any = None, weight: Any = None) -> dict[str, Any]:
    state = {"variables": variables} | ({"constraints": constraints} if constraints else {})
    return {"params": params, "state": state} | ({"weight": weight} if weight else {})


@dataclass(frozen=True)
class Draw:
    """Random choices, as plain Python values. If `tiny`, sizes are small enough for any exact method."""

    rng: np.random.Generator
    tiny: bool = False

    def integer(self, low: int, high: int) -> int:
        """Both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def size(self, low: int, high: int, *, tiny: int) -> int:
        return tiny if self.tiny else self.integer(low, high)

    def seed(self) -> int:
        return self.integer(0, 2**31)

    def real(self, low: float, high: float) -> float:
        return _short(self.rng.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """Uniform in its logarithm."""
        return _short(math.exp(self.rng.uniform(math.log(low), math.log(high))))

    def shuffled(self, items: Iterable[Any]) -> list[Any]:
        listed = list(items)
        return [listed[place] for place in self.rng.permutation(len(listed))]

    def some(self, items: Iterable[Any], count: int) -> list[Any]:
        return self.shuffled(items)[:count]

    def signs(self, count: int) -> list[int]:
        return self.rng.choice([-1, 1], count).tolist()

    def labels(self, items: Iterable[Any]) -> dict[Any, int]:
        """The numbers from 0, dealt out at random."""
        return {item: label for label, item in enumerate(self.shuffled(items))}

    def graph(self, graph: nx.Graph) -> dict[str, Any]:
        """The params `n`, `edges` and `graph`, with the vertices and the edges in a random order."""
        label = self.labels(graph)
        edges = self.shuffled([label[u], label[v]] for u, v in graph.edges)
        return {"n": len(label), "edges": edges, "graph": "graph(edges, nodes=range(n))"}

    def near_transition(self, log_weights: np.ndarray, gains: np.ndarray, most: float) -> float:
        """A strength b for the law exp(log_weights + b gains), near the one below `most` where `gains` varies most.

        At a first-order transition, the odds of the two phases then lie within about e^4 of even.
        """

        def spread(strength: float) -> float:
            law = softmax(log_weights + strength * gains)
            return math.sqrt((law * (gains - (law * gains).sum()) ** 2).sum())

        peak = max(np.linspace(0, most, 60), key=spread)
        peak = max(np.linspace(peak - most / 60, peak + most / 60, 20), key=spread)
        return _short(peak + self.rng.uniform(-1.5, 2) / max(spread(peak), 1))


def _short(value: float) -> float:
    return float(f"{value:.6g}")
