"""CPU seconds and peak memory of loading plus grounding, at 10^5 and 10^6 factors. Exits 1 if a target is missed.

Each figure comes from a process of its own. Name cases to run only those: `python -m benchmarks.grounding cnf col`.
"""

import math
import random
import resource
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from tallywalk.compiler.grounding import ground
from tallywalk.compiler.spec import load_spec

SIZES = (10**5, 10**6)
MOST_SECONDS = 10
MOST_BYTES = 10**9
MOST_GROWTH = 15  # of the time, for ten times the factors
SCRATCH = """
params: {{n: {side}, lam: 1.5}}
state:
  variables: x[i, j] in [0, 1] for i in range(n) for j in range(n)
  constraints:
    across: x[i, j] + x[i, (j + 1) % n] <= 1 for i in range(n) for j in range(n)
    down: x[i, j] + x[(i + 1) % n, j] <= 1 for i in range(n) for j in range(n)
weight: lam ** x[i, j] for i in range(n) for j in range(n)
"""
SPIN_GLASS = """
params:
  bonds: {{file: bonds.csv}}
  beta: 0.7
state:
  variables: s[v] in [-1, 1] for v in range(1, {spins} + 1)
weight: exp(beta * J * s[u] * s[v]) for u, v, J in bonds
"""


def write_lines(path: Path, header: str, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(f"{line}\n" for part in ([header], lines) for line in part)


def torus(edges: int) -> tuple[int, Iterable[tuple[int, int]]]:
    """The number of vertices of a twisted square torus with this many edges, and the edges."""
    count = edges // 2
    return count, ((v + 1, (v + step) % count + 1) for v in range(count) for step in (1, math.isqrt(count)))


def builtin(folder: Path, factors: int) -> str:
    side = round(math.sqrt(factors / 2))
    return f"problem: colorings\nparams:\n  graph: grid_2d_graph({side}, {side})\n  q: 5\n"


def scratch(folder: Path, factors: int) -> str:
    return SCRATCH.format(side=round(math.sqrt(factors / 3)))


def col(folder: Path, factors: int) -> str:
    vertices, edges = torus(factors)
    write_lines(folder / "graph.col", f"p edge {vertices} {factors}", (f"e {u} {v}" for u, v in edges))
    return "problem: colorings\nparams:\n  graph: {file: graph.col}\n  q: 5\n"


def cnf(folder: Path, factors: int) -> str:
    variables, generator = range(1, factors // 4 + 1), random.Random(1)
    clauses = ([generator.choice((v, -v)) for v in generator.sample(variables, 3)] for _ in range(factors))
    write_lines(folder / "formula.cnf", f"p cnf {len(variables)} {factors}", (f"{a} {b} {c} 0" for a, b, c in clauses))
    return "problem: cnf\nparams:\n  formula: {file: formula.cnf}\n"


def spin_glass(folder: Path, factors: int) -> str:
    (spins, edges), generator = torus(factors), random.Random(1)
    write_lines(folder / "bonds.csv", "u,v,J", (f"{u},{v},{generator.gauss()}" for u, v in edges))
    return SPIN_GLASS.format(spins=spins)


CASES: dict[str, Callable[[Path, int], str]] = {
    case.__name__: case for case in (builtin, scratch, col, cnf, spin_glass)
}


def measure(path: Path) -> tuple[int, float, float, int]:
    """The number of factors, the seconds to load, the seconds to ground, and the peak bytes of this process."""
    began = time.process_time()
    spec = load_spec(path)
    loaded = time.process_time()
    model = ground(spec).model
    grounded = time.process_time()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return len(model.tables) + len(model.sums), loaded - began, grounded - loaded, peak


def meets_targets(name: str) -> bool:
    seconds = []
    for size in SIZES:
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as process:
            path = Path(folder, "spec.yaml")
            path.write_text(CASES[name](Path(folder), size), encoding="utf-8")
            factors, loading, grounding, peak = process.submit(measure, path).result()
        seconds.append(loading + grounding)
        print(
            f"{name:<12}{factors:>10,} factors {seconds[-1]:6.2f} s ({loading:.2f} to load, {grounding:.2f} to ground)"
            f" {peak / 1e6:5.0f} MB",
            flush=True,
        )
    return seconds[1] < MOST_SECONDS and peak < MOST_BYTES and seconds[1] < MOST_GROWTH * seconds[0]


def main() -> None:
    passed = [meets_targets(name) for name in sys.argv[1:] or CASES]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
