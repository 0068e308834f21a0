"""Permutations and other assignments, some of which are forced to use tiny weights."""

import math

import numpy as np
from scipy.special import logsumexp

from benchmarks.honesty.drawing import Case, Draw, spec
from benchmarks.honesty.truths import log_choose, log_factorial, log_product

PERMUTATION = "p[i] in places for i in range(n)"


def tiny_permanent(draw: Draw) -> Case:
    """A matrix of ones, with a block of tiny entries that is too large to avoid."""
    n, tiny = draw.size(16, 36, tiny=5), draw.scale(1e-15, 1e-4)
    height = draw.integer(n // 2, 2 * n // 3)
    width = n - height + draw.size(1, 4, tiny=1)
    used = np.arange(height + width - n, min(height, width) + 1)
    log_counts = log_choose(width, used) + log_choose(n - width, height - used)
    log_z = logsumexp(log_counts + used * math.log(tiny)) + log_factorial(height) + log_factorial(n - height)
    params = {"n": n, "tiny": tiny, "rows": draw.some(range(n), height), "columns": draw.some(range(n), width)}
    params["places"] = draw.shuffled(range(n))
    return Case(spec(params, PERMUTATION, "all_different(p)", "tiny ** (p[i] in columns) for i in rows"), log_z)


def mismatched_points(draw: Draw) -> Case:
    """Pairings of two sets of points under a narrow Gaussian. One set is bunched, so some pairs must lie far apart."""
    n, sharpness, skew = draw.size(16, 20, tiny=5), draw.scale(30, 400), draw.real(1, 3)
    left, right = [draw.real(0, 1) for _ in range(n)], [round(draw.real(0, 1) ** skew, 6) for _ in range(n)]
    sets, log_z = np.arange(2**n), np.full(2**n, -np.inf)  # of pairing the first few on the left with each set
    log_z[0], sizes = 0, np.bitwise_count(sets)
    for i in range(n):
        layer = sets[sizes == i]
        for j in range(n):
            free = layer[layer >> j & 1 == 0]
            paired = log_z[free] - sharpness * (left[i] - right[j]) ** 2
            log_z[free | 1 << j] = np.logaddexp(log_z[free | 1 << j], paired)
    params = {"n": n, "sharpness": sharpness, "left": left, "right": right, "places": draw.shuffled(range(n))}
    weight = "exp(-sharpness * (left[i] - right[p[i]]) ** 2) for i in range(n)"
    return Case(spec(params, PERMUTATION, "all_different(p)", weight), log_z[-1])


def fixed_points(draw: Draw) -> Case:
    """Permutations weighted by a power of their agreement with a hidden one, which rivals all the others."""
    n, power = draw.size(15, 45, tiny=5), draw.integer(2, 4)
    deranged = [1, 0]
    for m in range(2, n + 1):
        deranged.append((m - 1) * (deranged[-1] + deranged[-2]))
    fixed = [k for k in range(n + 1) if k != n - 1]
    log_counts = np.array([math.log(math.comb(n, k) * deranged[n - k]) for k in fixed])
    gains = n * (np.array(fixed) / n) ** power
    beta = draw.near_transition(log_counts, gains, 4)
    params = {"n": n, "beta": beta, "hidden": draw.shuffled(range(n)), "places": draw.shuffled(range(n))}
    weight = f"exp(beta * n * (sum(a == b for a, b in zip(p, hidden)) / n) ** {power})"
    return Case(spec(params, PERMUTATION, "all_different(p)", weight), logsumexp(log_counts + beta * gains))


def overflowing_bins(draw: Draw) -> Case:
    """There are a few more balls than the bins hold. The rest go to bin -1, each at a tiny weight."""
    room = [draw.size(3, 9, tiny=2) for _ in range(draw.size(4, 8, tiny=2))]
    n, tiny = sum(room) + draw.size(1, 5, tiny=1), draw.scale(1e-12, 1e-3)
    balls = np.arange(n + 1)
    bins = [balls * math.log(tiny) - log_factorial(balls), *(-log_factorial(balls[: most + 1]) for most in room)]
    params = {"n": n, "tiny": tiny, "room": room, "bins": draw.shuffled(range(-1, len(room)))}
    constraint = "sum(v == b for v in x) <= most for b, most in enumerate(room)"
    weight, log_z = "tiny if x[i] < 0 else 1 for i in range(n)", log_factorial(n) + log_product(bins)[n]
    return Case(spec(params, "x[i] in bins for i in range(n)", constraint, weight), log_z)


def queens(draw: Draw) -> Case:
    """On a board with a square missing from each row."""
    n = draw.size(10, 12, tiny=7)
    while True:
        allowed = [draw.some(range(n), n - 1) for _ in range(n)]
        attacked = np.zeros((3, 1), dtype=np.int32)  # along columns and each diagonal, for each placing so far
        for columns in allowed:
            taken = np.bitwise_or.reduce(attacked)
            attacked = np.hstack([attacked[:, taken >> c & 1 == 0] | 1 << c for c in columns])
            attacked[1] <<= 1
            attacked[2] >>= 1
        if attacked.size:
            break
    constraints = [f"all_different([q[i] + {slope} * i for i in range(n)])" for slope in (0, 1, -1)]
    params = {"n": n, "allowed": allowed, "rows": draw.shuffled(range(n))}
    return Case(spec(params, "q[i] in allowed[i] for i in rows", constraints), math.log(attacked.shape[1]))


FAMILIES = (tiny_permanent, mismatched_points, fixed_points, overflowing_bins, queens)
