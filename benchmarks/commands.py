"""Wall seconds for every command, from the shell and from Python, on a small and a large input.

Each is the better of two runs, so kernels are compiled. With --cold, the first `count` on an empty cache is timed too.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tallywalk
from benchmarks import report

SPEC = "problem: independent_sets\nparams:\n  graph: {}\n  fugacity: 0.7\n"
GRAPHS = {"small": "dodecahedral_graph()", "large": "triangular_lattice_graph(44, 88)"}  # 20 and 2,025 vertices
COMMANDS: dict[str, Callable[[tallywalk.Problem], Any]] = {
    "check": lambda problem: problem.check(),
    "explain --seed 1": lambda problem: problem.explain(seed=1),
    "count --seed 1": lambda problem: problem.count(seed=1),
    "count --seed 1 --reduction add_variables": lambda problem: problem.count(seed=1, reduction="add_variables"),
    "count --seed 1 --certify --epsilon 0.1": lambda problem: problem.count(seed=1, certify=True, epsilon=0.1),
    "exact": lambda problem: problem.exact(),
    "sample -n 1000 --seed 1": lambda problem: problem.sample(1000, seed=1),
    "optimize --seed 1": lambda problem: problem.optimize(seed=1),
    "diagnose --seed 1": lambda problem: problem.diagnose(seed=1),
}


def seconds(action: Callable[..., Any], *arguments: Any) -> float:
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def shell(arguments: list[str], environment: dict[str, str] | None = None) -> None:
    done = subprocess.run(
        [sys.executable, "-m", "tallywalk", *arguments], capture_output=True, text=True, env=environment
    )
    assert done.returncode in (0, 3), done.stderr


def from_python(command: str, spec: Path) -> None:
    COMMANDS[command](tallywalk.load(spec))


def better_of_two(action: Callable[..., Any], *arguments: Any) -> str:
    return report.figures(min(seconds(action, *arguments) for _ in range(2)), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cold", action="store_true")
    options = parser.parse_args()
    report.header("Command", *(f"{size}, {way}" for size in GRAPHS for way in ("shell", "Python")))
    report.row(["`--help`", better_of_two(shell, ["--help"]), "", "", ""])
    with TemporaryDirectory() as folder:
        specs = [Path(folder, f"{size}.yaml") for size in GRAPHS]
        for spec, graph in zip(specs, GRAPHS.values()):
            spec.write_text(SPEC.format(graph), encoding="utf-8")
        for command in COMMANDS:
            ways = [
                way for spec in specs for way in ((shell, [*command.split(), str(spec)]), (from_python, command, spec))
            ]
            report.row([f"`{command}`", *(better_of_two(*way) for way in ways)])
        if options.cold:
            caches = [{**os.environ, "NUMBA_CACHE_DIR": f"{spec}.cache"} for spec in specs]
            small, large = (seconds(shell, ["count", str(spec)], cache) for spec, cache in zip(specs, caches))
            report.row(["the first `count`, compiling", report.figures(small, 2), "", report.figures(large, 2), ""])


if __name__ == "__main__":
    main()
