"""The NetworkX generators on offer. Each has a bound on its size, which is checked before it runs."""

import inspect
import math
from collections.abc import Callable
from functools import cache
from typing import Any

from tallywalk import limits
from tallywalk.compiler.expressions.containers import is_graph
from tallywalk.compiler.expressions.graphs import GRAPH_ITEM
from tallywalk.compiler.expressions.source import show
from tallywalk.compiler.expressions.work import LimitError, spend, weigh
from tallywalk.errors import SpecError

FIXED = """bull chvatal cubical davis_southern_women desargues diamond dodecahedral florentine_families frucht heawood
hoffman_singleton house house_x icosahedral karate_club krackhardt_kite les_miserables moebius_kantor null octahedral
pappus petersen sedgewick_maze tetrahedral trivial truncated_cube truncated_tetrahedron tutte"""


def _count(value: Any) -> float:
    """A number of vertices, given as a number or as a list of them."""
    return abs(float(value)) if isinstance(value, int | float) else float(len(value))


def _pairs(*parts: Any) -> float:
    count = sum(map(_count, parts))
    return count * (count + 1) / 2


def _multipartite(*parts: Any) -> float:
    return _pairs(*parts) - sum(map(_pairs, parts)) + sum(map(_count, parts)) + len(parts) ** 2 / 8


def _tested_pairs(n: Any, chance: Any) -> float:
    """For a generator that tries every pair: a try costs far less than an edge."""
    return _count(n) + _pairs(n) * (2 * min(abs(chance), 1) + 0.03)


def _kneser(n: int, k: int) -> float:
    if not 0 < k <= n or min(k, n - k) > 12:
        return math.inf if 0 < k <= n else 0
    return math.comb(n, k) * (k + math.comb(n - k, min(k, 13)))


# From a generator's leading arguments to about its number of vertices plus edges, or its time in the same unit.
SIZES: dict[str, Callable[..., float]] = {
    **{f"{name}_graph": lambda: 0 for name in FIXED.split()},
    "balanced_tree": lambda r, h: 2 * (_count(h) + 1 if r == 1 else 2 * _count(r) ** _count(h)),
    "barbell_graph": lambda m1, m2: 2 * _pairs(m1) + 2 * _count(m2),
    "binomial_tree": lambda n: 2 * 2 ** _count(n),
    "caveman_graph": lambda cliques, k: _count(cliques) * (1 + _pairs(k)),
    "circulant_graph": lambda n, offsets: _count(n) * (1 + len(offsets)),
    "circular_ladder_graph": lambda n: 5 * _count(n),
    "complete_bipartite_graph": _multipartite,
    "complete_graph": _pairs,
    "complete_multipartite_graph": lambda parts: _multipartite(*parts),
    "connected_caveman_graph": lambda cliques, k: _count(cliques) * (1 + _pairs(k)),
    "cycle_graph": lambda n: 2 * _count(n),
    "dorogovtsev_goltsev_mendes_graph": lambda n: 5 * 3 ** _count(n),
    "empty_graph": _count,
    "from_prufer_sequence": lambda sequence: 2 * len(sequence),
    "full_rary_tree": lambda r, n: 2 * _count(n) + _count(r),
    "generalized_petersen_graph": lambda n: 5 * _count(n),
    "grid_2d_graph": lambda m, n: 3 * max(_count(m), 1) * max(_count(n), 1),
    "grid_graph": lambda dim: (1 + len(dim)) * (len(dim) + math.prod(max(_count(side), 1) for side in dim)),
    "havel_hakimi_graph": lambda degrees: len(degrees) + sum(map(_count, degrees)),
    "hexagonal_lattice_graph": lambda m, n: 5 * (_count(m) + 1) * (_count(n) + 1),
    "hkn_harary_graph": lambda k, n: (1 + _count(k)) * _count(n),
    "hnm_harary_graph": lambda n, m: _count(n) + _count(m),
    "hypercube_graph": lambda n: (1 + _count(n)) * 2 ** _count(n),
    "kneser_graph": _kneser,
    "ladder_graph": lambda n: 5 * _count(n),
    "LCF_graph": lambda n, shifts, repeats: 2 * _count(n) + len(shifts) * _count(repeats),
    "line_graph": lambda graph: sum(degree * (degree + 1) / 2 + 1 for _, degree in graph.degree),
    "lollipop_graph": lambda m, n: _pairs(m) + 2 * _count(n),
    "mycielski_graph": lambda n: 3 ** _count(n),
    "mycielskian": lambda graph, iterations: (1 + len(graph) + graph.size()) * 2 * 3 ** _count(iterations),
    "paley_graph": _pairs,
    "path_graph": lambda n: 2 * _count(n),
    "ring_of_cliques": lambda cliques, size: _count(cliques) * (1 + _pairs(size)),
    "star_graph": lambda n: 2 * _count(n),
    "sudoku_graph": lambda n: 2 * _count(n) ** 6,
    "tadpole_graph": lambda m, n: 2 * (_count(m) + _count(n)),
    "triangular_lattice_graph": lambda m, n: 2 * (_count(m) + 1) * (_count(n) + 2),
    "turan_graph": _pairs,
    "wheel_graph": lambda n: 3 * _count(n),
    "windmill_graph": lambda n, k: _count(n) * (1 + _pairs(k)),
    # Random ones.
    "barabasi_albert_graph": lambda n, m: _count(n) * (1 + _count(m)),
    "binomial_graph": _tested_pairs,
    "connected_watts_strogatz_graph": lambda n, k, p, tries: _count(n) * (1 + _count(k)) * (1 + _count(tries) / 4),
    "dense_gnm_random_graph": lambda n, m: _tested_pairs(n, 0) + _count(m),
    "erdos_renyi_graph": _tested_pairs,
    "fast_gnp_random_graph": lambda n, p: _count(n) + 2 * _pairs(n) * min(abs(p), 1),
    "gn_graph": lambda n: _tested_pairs(n, 0),
    "gnc_graph": lambda n: 20 * _count(n),
    "gnm_random_graph": lambda n, m: _count(n) + _count(m),
    "gnp_random_graph": _tested_pairs,
    "gnr_graph": lambda n: 2 * _count(n),
    "newman_watts_strogatz_graph": lambda n, k: _count(n) * (1 + _count(k)),
    "planted_partition_graph": lambda groups, k, p_in, p_out: (
        _tested_pairs(_count(groups) * _count(k), max(p_in, p_out)) + _count(groups) ** 2
    ),
    "powerlaw_cluster_graph": lambda n, m: _count(n) * (1 + _count(m)) ** 2,
    "random_geometric_graph": lambda n, radius, dim: (
        _count(n) * (1 + _count(dim)) + _pairs(n) * min(2 * abs(radius), 1) ** _count(dim)
    ),
    "random_labeled_tree": lambda n: 2 * _count(n),
    "random_partition_graph": lambda sizes, p_in, p_out: (
        _tested_pairs(sum(map(_count, sizes)), max(p_in, p_out)) + len(sizes) ** 2
    ),
    # It starts again until the pairing is simple, which takes ever longer as the graph nears complete.
    "random_regular_graph": lambda d, n: _count(n) * (1 + _count(d) / 2) * (_count(d) if 2 * d > n else 1),
    "relaxed_caveman_graph": lambda cliques, k: _count(cliques) * (1 + _pairs(k)),
    "stochastic_block_model": lambda sizes, p: _tested_pairs(sum(map(_count, sizes)), max(map(max, p))),
    "watts_strogatz_graph": lambda n, k: _count(n) * (1 + _count(k)),
    "waxman_graph": _pairs,
}


@cache
def generator(name: str) -> Callable[..., Any]:
    def generate(*arguments: Any, **options: Any) -> Any:
        import networkx

        try:
            function = getattr(networkx, name, None) or getattr(networkx.generators.harary_graph, name)
            if unknown := {"create_using", "default", "backend"} & set(options):
                raise SpecError(f"{name} does not take {unknown.pop()} here")
            bound = inspect.signature(function).bind(*weigh(arguments), **weigh(options))
            bound.apply_defaults()
            if bound.arguments.get("create_using") is not None or bound.arguments.get("backend_kwargs"):
                raise SpecError(f"{name} was given an argument that it does not take")
            if not isinstance(bound.arguments.get("seed", 0), int):
                raise SpecError(f"{name} is random, so it needs a whole number as its seed", hint="Add seed=1.")
            _check_size(name, list(bound.arguments.values()))
            return function(*arguments, **options)
        except SpecError:
            raise
        except Exception as error:  # NetworkX does not check its arguments, so it can fail in any way
            raise SpecError(f"{name} cannot take {', '.join(map(show, arguments))}: {error}"[:300]) from None

    return generate


def _check_size(name: str, arguments: list[Any]) -> None:
    bound = SIZES[name]
    wanted = 2 if bound is _multipartite else max(bound.__code__.co_argcount, bound is _pairs)
    if name in ("line_graph", "mycielskian") and not is_graph(arguments[0]):
        raise SpecError(f"{name} needs a graph, not {show(arguments[0])}")
    try:
        size = bound(*arguments[:wanted])
    except OverflowError:
        size = math.inf
    if not size <= limits.GENERATED_GRAPH_SIZE:
        raise LimitError(f"this graph is too large: the limit is {limits.GENERATED_GRAPH_SIZE:,} vertices and edges")
    spend(int(GRAPH_ITEM * size))
