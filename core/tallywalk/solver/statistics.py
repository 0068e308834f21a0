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
    return -student_quantile(count - 1, delta / 4)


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


class Bets:
    """Bounds on the mean m of independent Y in [0, 1]. They hold at all times at once, but for a chance of delta.

    For a centre c and a stake s that are fixed before Y is seen, 1 + s (Y - c) has mean at most exp(s (m - c)). Ville's
    inequality then gives a lower bound from positive stakes, and an upper bound from negative ones. The stakes suit a
    relative error of `epsilon`. The `pilot` only helps to set them.
    """

    def __init__(self, pilot: Summary, epsilon: float, delta: float) -> None:
        mean = math.exp(pilot.log_mean)
        self.epsilon, self.log_odds, self.count = epsilon, math.log(2 / delta), 0
        self._moments = pilot.count * np.array([1, mean, mean**2 * (1 + pilot.relative_variance)])
        self._total, self._staked, self._won = 0.0, np.zeros(2), np.zeros(2)

    def _next(self) -> tuple[float, float, Array]:
        """The centre, the variance, and the two stakes. No bet can lose over nine tenths."""
        mean, square = self._moments[1:] / self._moments[0]
        variance, gap = max(square - mean**2, 0.0), self.epsilon * mean
        return mean, variance, gap * np.array([1, -1]) / (variance + gap * np.array([mean, max(1 - mean, mean)]) / 0.9)

    @property
    def needed(self) -> float:
        """About how many values bring both bounds within `epsilon`."""
        mean, variance, stakes = self._next()
        return float(np.mean(self.log_odds / (abs(stakes) * self.epsilon * mean - stakes**2 * variance / 2)))

    def settle(self, ys: Array) -> None:
        centre, _, stakes = self._next()
        self._won += np.log1p(stakes[:, None] * (ys - centre)).sum(axis=1) + len(ys) * stakes * centre
        self._staked += len(ys) * stakes
        self._moments += len(ys), ys.sum(), np.square(ys).sum()
        self._total, self.count = self._total + float(ys.sum()), self.count + len(ys)

    @property
    def log_range(self) -> Array:
        """ln of the lower bound, the estimate and the upper bound."""
        low, high = (self._won - self.log_odds) / self._staked
        with np.errstate(divide="ignore"):
            return np.log(np.maximum([low, self._total / self.count, high], 0))
