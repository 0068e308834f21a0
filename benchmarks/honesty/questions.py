"""Families of questions other than Z. The exact engines give the truth, and the samplers then run without them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import networkx as nx

from benchmarks.honesty.drawing import Draw, spec
from tallywalk import Result

SPINS = "s[v] in [-1, 1] for v in range(n)"
BITS = "x[v] in [0, 1] for v in range(n)"
APART = "x[u] + x[v] <= 1 for u, v in edges"


class Question(NamedTuple):
    spec: dict[str, Any]
    options: dict[str, Any]


def _grid(draw: Draw, low: int, high: int, periodic: bool = False) -> dict[str, Any]:
    return draw.graph(nx.grid_2d_graph(draw.size(low, high, tiny=3), draw.size(low, high, tiny=3), periodic=periodic))


def _cubic(draw: Draw, low: int, high: int) -> dict[str, Any]:
    return draw.graph(nx.random_regular_graph(3, 2 * draw.size(low, high, tiny=4), seed=draw.seed()))


def random_field_marginals(draw: Draw) -> Question:
    params = _grid(draw, 9, 14) | {"h": f"normal(0, {draw.scale(0.01, 0.4)}, n, seed={draw.seed()})"}
    weight = [f"exp({draw.real(0.35, 0.8)} * s[u] * s[v]) for u, v in edges", "exp(h[v] * s[v]) for v in range(n)"]
    return Question(spec(params, SPINS, weight=weight), {"marginals": True})


def hard_hexagon_marginals(draw: Draw) -> Question:
    rows, columns = draw.size(6, 6, tiny=3), 3 * draw.size(2, 5, tiny=1)
    torus = nx.grid_2d_graph(rows, columns, periodic=True)
    torus.add_edges_from(((i, j), ((i + 1) % rows, (j + 1) % columns)) for i, j in list(torus))
    weight = f"{draw.scale(4, 30)} ** x[v] for v in range(n)"
    return Question(spec(draw.graph(torus), BITS, APART, weight), {"marginals": True})


def diagnosis_marginals(draw: Draw) -> Question:
    """Rare causes, and findings that any of their causes can bring about."""
    causes, findings = draw.size(40, 55, tiny=5), draw.size(24, 30, tiny=3)
    params = {"n": causes, "links": [draw.some(range(causes), 4) for _ in range(findings)], "p": draw.scale(0.002, 0.1)}
    leak = draw.scale(1e-4, 0.02)
    weight = [
        "p if x[v] else 1 - p for v in range(n)",
        f"1 - (1 - {leak}) * 0.2 ** sum(x[v] for v in own) for own in links",
    ]
    return Question(spec(params, BITS, weight=weight), {"marginals": True})


def spin_glass_levels(draw: Draw) -> Question:
    params = _grid(draw, 5, 7, periodic=True) | {"J": f"choices([-1, 1], edges, seed={draw.seed()})"}
    observables = {"energy": "-sum(J[u, v] * s[u] * s[v] for u, v in edges)"}
    return Question(spec(params, SPINS) | {"observables": observables}, {"by": "energy"})


def sets_by_size(draw: Draw) -> Question:
    return Question(spec(_cubic(draw, 30, 40), BITS, APART) | {"observables": {"size": "sum(x)"}}, {"by": "size"})


def cold_magnetisation(draw: Draw) -> Question:
    """Below the transition, no tilt favours the values between the two phases."""
    weight = f"exp({draw.real(0.35, 0.6)} * s[u] * s[v]) for u, v in edges"
    return Question(spec(_grid(draw, 6, 9), SPINS, weight=weight) | {"observables": {"m": "sum(s)"}}, {"by": "m"})


def binder_cumulant(draw: Draw) -> Question:
    weight = f"exp({draw.real(0.3, 0.55)} * s[u] * s[v]) for u, v in edges"
    questions = {
        "observables": {"m[k]": "(sum(s) / n) ** k for k in (2, 4)"},
        "derived": {"binder": "1.5 - mean(m[4]) / mean(m[2]) ** 2 / 3"},
    }
    return Question(spec(_grid(draw, 9, 12), SPINS, weight=weight) | questions, {})


def potts_heat(draw: Draw) -> Question:
    colours = draw.integer(3, 5)
    weight = f"exp({math.log(1 + math.sqrt(colours)) * draw.real(0.85, 1.3):.5f} * (x[u] == x[v])) for u, v in edges"
    questions = {
        "observables": {"bonds": "sum(x[u] == x[v] for u, v in edges)"},
        "derived": {"heat": "variance(bonds)"},
    }
    return Question(
        spec(_grid(draw, 6, 8), f"x[v] in range({colours}) for v in range(n)", weight=weight) | questions, {}
    )


def rare_phase_variance(draw: Draw) -> Question:
    """A phase with little of Z can hold much of a variance."""
    count = draw.size(60, 160, tiny=8)
    strength = 0.672 - draw.real(0, 11) / count  # the transition is at 0.672
    questions = {"observables": {"m": "sum(s) / n"}, "derived": {"susceptibility": "n * variance(m)"}}
    return Question(spec({"n": count}, SPINS, weight=f"exp({strength:.5f} * sum(s) ** 3 / n ** 2)") | questions, {})


def weighted_tail(draw: Draw) -> Question:
    count = draw.size(40, 200, tiny=8)
    params = {"n": count, "loss": f"choices(range(1, 30), n, seed={draw.seed()})", "p": draw.scale(0.001, 0.2)}
    events = {"ruin": f"sum(loss[v] * x[v] for v in range(n)) >= {draw.real(0.2, 0.6)} * sum(loss)"}
    return Question(spec(params, BITS, weight="p if x[v] else 1 - p for v in range(n)") | {"probabilities": events}, {})


def crowding(draw: Draw) -> Question:
    events = {"crowded": f"sum(x) >= {draw.real(0.3, 0.42)} * n"}
    return Question(spec(_grid(draw, 9, 11), BITS, APART) | {"probabilities": events}, {})


def outage(draw: Draw) -> Question:
    params = (_grid(draw, 4, 7) if draw.integer(0, 1) else _cubic(draw, 10, 16)) | {"p": draw.scale(1e-7, 0.3)}
    terminals = draw.some(range(params["n"]), draw.integer(2, 5)) if draw.integer(0, 1) else None
    events = {"outage": f"not connected(graph, [e for e in graph.edges if up[e]], terminals={terminals})"}
    weight = "1 - p if up[e] else p for e in graph.edges"
    return Question(spec(params, "up[e] in [0, 1] for e in graph.edges", weight=weight) | {"probabilities": events}, {})


QUESTIONS: dict[str, Callable[[Draw], Question]] = {
    family.__name__: family
    for family in (
        *(random_field_marginals, hard_hexagon_marginals, diagnosis_marginals),
        *(spin_glass_levels, sets_by_size, cold_magnetisation),
        *(binder_cumulant, potts_heat, rare_phase_variance),
        *(weighted_tail, crowding, outage),
    )
}


def worst_error(found: Result, truth: Result) -> float:
    """Each error is scaled so that it is due to be within epsilon. A value that is missing or invented is endless."""
    errors = [0.0]
    for name, laws in (truth.marginals or {}).items() if found.marginals else ():
        errors += [5 * (found.marginals[name][v][a] - p) for v, law in laws.items() for a, p in law.items()]
    seen, due = (
        {level.value: level.log_z for level in own.by or () if level.log_z is not None} for own in (found, truth)
    )
    errors += [seen.get(value, -math.inf) - due.get(value, -math.inf) for value in {*seen, *due}]
    for name, own in found.observables.items():
        errors.append((own.mean - truth.observables[name].mean) / math.sqrt(truth.observables[name].variance))
    errors += [own.value / truth.derived[name].value - 1 for name, own in found.derived.items()]
    for name, own in found.probabilities.items():
        if own.log_p is not None and own.log_p != truth.probabilities[name].log_p:
            errors.append(own.log_p - truth.probabilities[name].log_p)
    return max(errors, key=abs)
