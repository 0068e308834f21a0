"""What a second core gains on one long `count`, beside what it gains for two separate runs. Needs an idle machine.

Exits 1 below 85% of that gain, or if the number of jobs changes the answer.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor

import tallywalk
from benchmarks import report

RUNS = {
    "auto, critical Ising, 32 x 32 torus": (
        "potts",
        {"graph": "grid_2d_graph(32, 32, periodic=True)", "q": 2, "beta": "log(1 + sqrt(2))"},
        {"epsilon": 0.01},
    ),
    "anneal, independent sets, 16 x 16 grid": (
        "independent_sets",
        {"graph": "grid_2d_graph(16, 16)"},
        {"epsilon": 0.01, "reduction": "anneal"},
    ),
}


def timed(label: str, jobs: int) -> tuple[float, float | None]:
    name, params, options = RUNS[label]
    tallywalk.problem(name, **params).count(**{**options, "epsilon": 0.5}, seed=1, jobs=1)  # loads the kernels
    began = time.perf_counter()
    result = tallywalk.problem(name, **params).count(**options, seed=1, jobs=jobs)
    return time.perf_counter() - began, result.log_z


def main() -> int:
    report.header(
        "Run", "One job, s", "Two jobs, s", "Two runs at once, s", "Gain", "Gain of two runs", "Share", "Same ln Z"
    )
    passed = True
    for label in RUNS:
        (one, first), (two, second) = timed(label, 1), timed(label, 2)
        with ProcessPoolExecutor(2) as pool:
            apart = max(seconds for seconds, _ in pool.map(timed, [label] * 2, [1, 1]))
        gain, possible = one / two, 2 * one / apart
        report.row(
            [label, *map(report.figures, (one, two, apart, gain, possible)), f"{gain / possible:.0%}", first == second]
        )
        passed &= gain >= 0.85 * possible and first == second
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
