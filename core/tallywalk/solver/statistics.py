"""Means, shares and intervals from independent estimates of Z, all held as logarithms."""

import math
from typing import NamedTuple

import numpy as np

from tallywalk.model.factors import Array

BETS = np.array([0.95, 0.5, 0.2, 0.05])[:, None]


class Summary(NamedTuple):
    log_mean: float
    relative_variance: float  # of one estimate
    count: int  # type: ignore[assignment]

    @property
    def error(self) -> float:
        """The standard error of `log_mean`."""
        return math.sqrt(self.relative_variance / self.count)


def log_mean(log_values: Array) -> Array:
    """ln of the mean over the first axis. Z itself is averaged, because the mean of ln Z is biased low."""
    return np.logaddexp.reduce(log_values, axis=0) - math.log(len(log_values))


def normalised(log_weights: Array) -> Array:
    """The law with these weights."""
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def summarise(log_zs: Array) -> Summary:
    mean = float(log_mean(log_zs))
    known = mean > -math.inf and len(log_zs) > 1
    return Summary(mean, float(np.exp(log_zs - mean).var(ddof=1)) if known else math.inf, len(log_zs))


def student_quantile(freedom: int, level: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, level))


def reach(count: int, delta: float) -> float:
    """An interval's half-width, in standard errors. delta / 4 in each tail allows for skew and repeated looks."""
    return student_quantile(count - 1, 1 - delta / 4)


def refutes(log_ys: Array, log_mean_claimed: float, alpha: float) -> bool:
    """Whether betting against "each Y has mean at most this" ever multiplies its stake by 1 / alpha.

    If the claim holds, given the past, that has chance at most alpha however long one watches (Ville's inequality).
    """
    gains = np.logaddexp(np.log1p(-BETS), np.log(BETS) + log_ys - log_mean_claimed)
    return bool(log_mean(np.cumsum(gains, axis=1)).max(initial=-math.inf) >= -math.log(alpha))


def lower_confidence_bound(log_ys: Array, alpha: float, precision: float = 1e-3) -> float:
    """ln of the largest mean that `refutes` rejects, rounded down (Waudby-Smith and Ramdas 2024)."""
    high = float(log_ys.max(initial=-math.inf))
    if high == -math.inf:
        return high
    reach = 1.0
    while not refutes(log_ys, high - reach, alpha):
        reach *= 4
    low = high - reach
    while high - low > precision:
        middle = (low + high) / 2
        low, high = (middle, high) if refutes(log_ys, middle, alpha) else (low, middle)
    return low
