"""Every level of the Ising torus within 5%: `count --by`, against a compiled Wang-Landau sampler.

The sampler follows Belardinelli and Pereyra's 1/t rule. It has no error bars, so the true levels tell it when to stop,
free of charge: its time is the first at which 95% of its runs have every level within 5%. Tallywalk decides for itself.
Exits 1 unless Tallywalk takes under 10 CPU seconds, and at most half as long.
"""

import argparse
import math
import sys
from decimal import Decimal, localcontext
from time import process_time

import numpy as np
from numba import njit

import tallywalk
from benchmarks import report

EPSILON, GROWTH = 0.05, 1.15


def true_levels(side: int) -> np.ndarray:
    """The states with each number of unlike neighbours, by Beale's expansion (1996). `side` is a power of two."""
    with localcontext(prec=side * side):
        x = np.polynomial.Polynomial(np.array([Decimal(0), Decimal(1)]))
        cosines = [Decimal(1), Decimal(-1)]  # of pi k / side, by halving the angle
        while len(cosines) <= side:
            halves = [((1 + cosine) / 2).sqrt() for cosine in cosines]
            cosines = halves + [-half for half in halves[-2::-1]]

        def power(base, exponent):
            return math.prod([base] * exponent, start=x * 0 + 1)

        beta, total = 2 * x * (1 - x * x), 0
        for sign in (1, -1):
            squares = []
            for cosine in cosines[1:side]:
                alpha = power(1 + x * x, 2) - beta * cosine
                terms = (
                    math.comb(side, j) * power(alpha * alpha - beta * beta, j // 2) * power(alpha, side - j)
                    for j in range(0, side + 1, 2)
                )
                squares.append((sum(terms) + sign * power(beta, side)) * Decimal(2) ** (1 - side))
            ends = [power(1 - s * x, side) + sign * power(x + s * x * x, side) for s in (1, -1)]
            total += math.prod(squares[::2]) + math.prod([*ends, *squares[1::2]])
        return np.array([float(round(count / 2)) for count in total.coef[: 2 * side * side + 1]])


@njit
def wang_landau(spins, around, log_counts, seen, walker, stop, level_count):
    """Go on to step `stop`. `walker` has the step, the level, the increment, whether that is 1/t, and a seed."""
    step, level, increment, by_time = int(walker[0]), int(walker[1]), walker[2], walker[3] > 0
    bits, count = np.uint64(walker[4] + step) * np.uint64(0x9E3779B97F4A7C15) | np.uint64(1), len(spins)
    while step < stop:
        for _ in range(count):
            bits ^= bits << np.uint64(13)
            bits ^= bits >> np.uint64(7)
            bits ^= bits << np.uint64(17)
            site = bits >> np.uint64(48) & np.uint64(count - 1)
            field = spins[around[site, 0]] + spins[around[site, 1]] + spins[around[site, 2]] + spins[around[site, 3]]
            proposed = level + spins[site] * field
            gain = log_counts[level] - log_counts[proposed]
            if gain >= 0 or (bits & np.uint64(2**32 - 1)) * 2.0**-32 < math.exp(gain):
                spins[site], level = -spins[site], proposed
            log_counts[level] += increment
            seen[level] = True
        step += count
        if not by_time and step % (64 * count) == 0 and seen.sum() == level_count:
            increment, seen[:] = increment / 2, False
            by_time = increment < level_count / step
        if by_time:
            increment = level_count / step
    walker[0], walker[1], walker[2], walker[3] = step, level, increment, by_time


def wang_landau_seconds(side: int, truth: np.ndarray, runs: int) -> float:
    sites, occurs = np.arange(side * side).reshape(side, side), truth > 0
    around = np.stack([np.roll(sites, shift, axis).ravel() for shift in (1, -1) for axis in (0, 1)], axis=1)
    states = [
        (
            np.ones(sites.size, np.int8),
            around.astype(np.uint16),
            np.zeros(len(truth)),
            np.zeros(len(truth), bool),
            walker,
        )
        for walker in (np.array([0, 0, 1, 0, 1e12 * (run + 1)]) for run in range(runs))
    ]
    wang_landau(*states[0], 0, occurs.sum())  # compiling is free
    began, stop, errors = process_time(), 1e6, [math.inf]
    while np.mean(np.array(errors) <= EPSILON) < 0.95:
        stop, errors = GROWTH * stop, []
        for state in states:
            wang_landau(*state, int(stop), occurs.sum())
            log_counts = state[2][occurs]
            log_counts = log_counts - np.logaddexp.reduce(log_counts) + sites.size * math.log(2)
            errors.append(np.abs(np.expm1(np.minimum(log_counts - np.log(truth[occurs]), 1))).max())
    return (process_time() - began) / runs


def own_run(side: int, truth: np.ndarray, seed: int) -> tuple[float, float]:
    """The CPU seconds, and the worst relative error."""
    began = process_time()
    result = tallywalk.load(
        {
            "params": {"G": f"grid_2d_graph({side}, {side}, periodic=True)"},
            "state": {"variables": "s[v] in [-1, 1] for v in G.nodes"},
            "observables": {"unlike": "sum(s[u] != s[v] for u, v in G.edges)"},
        }
    ).count(by="unlike", epsilon=EPSILON, seed=seed, jobs=1)
    seconds, found = process_time() - began, {level.value: level.log_z for level in result.by}
    errors = [abs(math.exp(found.get(level) or -math.inf) / truth[level] - 1) for level in np.flatnonzero(truth)]
    return seconds, max(errors) if result.status == "ok" else math.inf


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.levels", description=__doc__)
    parser.add_argument("--side", type=int, choices=(4, 8, 16, 32), default=16)
    parser.add_argument("--runs", type=int, default=20, help="of Wang-Landau")
    parser.add_argument("--seeds", type=int, default=5, help="of Tallywalk, after one that loads its kernels")
    options = parser.parse_args()
    truth = true_levels(options.side)
    seconds, errors = np.array([own_run(options.side, truth, seed) for seed in range(options.seeds + 1)][1:]).T
    theirs = wang_landau_seconds(options.side, truth, options.runs)
    report.header("Levels", "Wang-Landau, s", "Tallywalk, s (mean)", "Slowest seed", "Ratio", "Worst error")
    figures = theirs, seconds.mean(), seconds.max(), theirs / seconds.mean(), errors.max()
    report.row([(truth > 0).sum(), *map(report.figures, figures)])
    return int(seconds.max() >= 10 or theirs < 2 * seconds.mean())


if __name__ == "__main__":
    sys.exit(main())
