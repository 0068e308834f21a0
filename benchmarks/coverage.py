"""How often an `empirical` answer is further than epsilon from a known Z, over the specs in `cases`.

Every run samples, even where `count` would be exact. Exits 1 if over delta of all runs miss, or if one problem misses
significantly more often than that.
"""

import argparse
import math
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from scipy.stats import binom

import tallywalk
from benchmarks import report

CASES = Path(__file__).parent / "cases"
EPSILON = DELTA = 0.05
FALSE_ALARM = 0.01  # of calling any honest problem significant
COSTLY = {
    "ising_64_critical": 0.1,
    "magic_squares_4": 0.1,
    "potts_first_order_300": 0.25,
    "spanning_trees_grid_6": 0.25,
}


def run(path: Path, seeds: int) -> Counter[str]:
    problem, tally = tallywalk.load(path), Counter[str]()
    truth, estimator = problem.spec.expect, problem.spec.estimator.kind or "particles"
    assert isinstance(truth, float)
    for seed in range(1, math.ceil(seeds * COSTLY.get(path.stem, 1)) + 1):
        result = problem.count(epsilon=EPSILON, delta=DELTA, seed=seed, jobs=1, estimator=estimator)
        if result.guarantee == "exact":
            break  # there is nothing to sample
        tally["runs"] += 1
        if result.status != "ok":
            tally["inconclusive"] += 1
            continue
        assert result.log_z is not None and result.log_z_low is not None and result.log_z_high is not None
        tally["misses"] += abs(math.expm1(result.log_z - truth)) > EPSILON
        tally["far"] += abs(result.log_z - truth) > 3 * EPSILON
        tally["uncovered"] += not result.log_z_low <= truth <= result.log_z_high
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30, help="runs of each spec; fewer of the costliest")
    parser.add_argument("paths", nargs="*", type=Path, default=sorted(CASES.glob("*/*.yaml")))
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        tallies = dict(zip(options.paths, pool.map(run, options.paths, [options.seeds] * len(options.paths))))

    columns = {"runs": "Runs", "misses": "Beyond epsilon", "far": "Beyond 3 epsilon", "uncovered": "Interval misses Z"}
    columns["inconclusive"] = "Inconclusive"
    report.header("Kind", "Problems", *columns.values())
    for kind in [*dict.fromkeys(path.parent.name for path in tallies), "all"]:
        chosen = [tally for path, tally in tallies.items() if tally and kind in (path.parent.name, "all")]
        total = sum(chosen, Counter())
        report.row([kind, len(chosen), *(total[column] for column in columns)])
    chances = {path: binom.sf(tally["misses"] - 1, tally["runs"], DELTA) for path, tally in tallies.items()}
    print("\nThe problems with the most misses, and the chance of so many at the rate delta:")
    for path in sorted(chances, key=chances.__getitem__)[:5]:
        print(f"- {path.stem}: {tallies[path]['misses']} of {tallies[path]['runs']}, chance {chances[path]:.2g}")
    return int(total["misses"] > DELTA * total["runs"] or min(chances.values()) < FALSE_ALARM / len(chances))


if __name__ == "__main__":
    sys.exit(main())
