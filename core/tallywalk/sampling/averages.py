"""Means under the target, with intervals, from what replicas read.

A share ln(2 / delta) / (effective samples) of the weight escapes every sample with chance delta / 2. So an interval is
Student's for the rest, and lets that share hold any value in the observable's range.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tallywalk.compiler.grounding import Formula
from tallywalk.model.factors import Array
from tallywalk.paths.replicas import Replicas
from tallywalk.result import Average, Derived
from tallywalk.solver.query import Observables
from tallywalk.solver.statistics import normalised, reach
from tallywalk.tuning import TUNING

GROUPS = 64  # of replicas, for the jackknife


class Means(NamedTuple):
    """Replicas count by their `shares` of Z, which makes each mean a ratio of unbiased estimates."""

    shares: Array
    values: Array  # [replica, feature]
    means: Array
    errors: Array  # standard

    @staticmethod
    def read(replicas: Replicas, name: Hashable) -> "Means | None":
        if not (reading := replicas.reading(name)) or (reading[0] > -np.inf).sum() < 2:
            return None
        shares, values = normalised(reading[0]), reading[1]
        means = shares @ values
        return Means(shares, values, means, np.sqrt(shares**2 @ (values - means) ** 2 / (1 - 1 / len(shares))))

    def kinship(self, own: Array) -> float:
        """1 / the effective samples: the fewest that each replica's `own` weights, or the spread of Z, suggest."""
        count = len(self.shares)
        return max(float(self.shares**2 @ own), (count * float(self.shares @ self.shares) - 1) / (count - 1))


@dataclass(frozen=True, eq=False)
class Moments:
    """Of the observables at one stage. Arrays are by observable."""

    observables: Observables
    first: Means
    within: Array  # [replica, observable]: each replica's own variance
    variances: Array
    kinships: Array
    delta: float

    @staticmethod
    def read(replicas: Replicas, stage: int, observables: Observables) -> "Moments | None":
        first, second = Means.read(replicas, ("means", stage)), replicas.reading(("variances", stage))
        if not (first and second and (own := replicas.reading(("kinship", stage)))):
            return None
        variances = first.shares @ (second[1] + (first.values - first.means) ** 2)
        is_spread = variances > np.square(1e-12 * first.means)  # or else it is only rounding
        by_means = np.divide(first.errors**2, variances, out=np.zeros(len(variances)), where=is_spread)
        kinships = np.maximum(by_means, first.kinship(own[1]))
        return Moments(observables, first, second[1] * is_spread, variances * is_spread, kinships, replicas.query.delta)

    @property
    def unseen(self) -> Array:
        return np.minimum(1, math.log(2 / self.delta) * self.kinships)

    @property
    def half_width(self) -> float:
        """The widest of Student's intervals, in standard deviations."""
        return reach(len(self.first.shares), self.delta) * math.sqrt(self.kinships.max())

    @property
    def ranges(self) -> Array:
        """[side, observable]"""
        return np.array([(each.least, each.most) for each in self.observables.values()]).T

    def averages(self) -> dict[str, Average]:
        means, (least, most), unseen = self.first.means, self.ranges, self.unseen
        errors = self.first.errors * reach(len(self.first.shares), self.delta)
        lows = np.clip((1 - unseen) * np.maximum(least, means - errors) + unseen * least, least, means)
        highs = np.clip((1 - unseen) * np.minimum(most, means + errors) + unseen * most, None, most)
        rows = np.column_stack([means, lows, np.maximum(highs, means), self.variances]).tolist()
        return {name: Average(*row) for name, row in zip(self.observables, rows)}

    def derived(self, formulas: Mapping[str, Formula], reaches: Array | None) -> dict[str, Derived]:
        """By the jackknife. The unseen share may lie up to `reaches[observable]` from the mean, or with None, at it."""
        means, left_out = np.clip(self.first.means, *self.ranges), self._left_out()
        whole, groups = np.column_stack([means, self.variances]).ravel(), len(left_out)
        limits = np.zeros(len(means)) if reaches is None else reaches
        gaps = np.clip(self.ranges - means, -limits, limits)
        shifts = np.stack([self.unseen * gaps, np.outer([0, 1], self.unseen * (gaps**2).max(axis=0))], axis=2)
        found = {}
        for name, formula in formulas.items():
            moved = np.tile(whole, (2, len(formula.reads), 1))
            moved[:, np.arange(len(formula.reads)), formula.reads] += shifts.reshape(2, -1)[:, formula.reads]
            values = formula(np.vstack([whole, left_out, *moved]))
            value, changes = float(values[0]), values[1 + groups :].reshape(2, -1) - values[0]
            with np.errstate(invalid="ignore", over="ignore"):
                error = values[1 : 1 + groups].std() * math.sqrt(groups - 1) * reach(groups, self.delta)
            below, above = (
                np.nan_to_num(np.hypot(error, (side * changes).max(axis=0, initial=0).sum()), nan=np.inf, posinf=np.inf)
                for side in (-1, 1)
            )
            divisors = (
                self.derived({str(k): each for k, each in enumerate(formula.divisors)}, None).values()
                if formula.divisors
                else ()
            )
            if any(divisor.low <= 0 <= divisor.high for divisor in divisors):
                below = above = np.inf
            found[name] = Derived(value, float(value - below), float(value + above))
        return found

    def _left_out(self) -> Array:
        """[group, moment]: every mean and variance, without each group of replicas."""
        shares, deviations = self.first.shares, self.first.values - self.first.means
        groups = min(GROUPS, len(shares))
        kept = shares * (np.arange(len(shares)) % groups != np.arange(groups)[:, None])
        kept /= np.maximum(kept.sum(axis=1, keepdims=True), 1e-300)
        shifts, squares = kept @ deviations, kept @ (self.within + deviations**2)
        means, variances = np.clip(self.first.means + shifts, *self.ranges), np.maximum(squares - shifts**2, 0)
        return np.stack([means, variances * (self.variances > 0)], axis=2).reshape(groups, -1)


def read_apart(first: Replicas, second: Replicas, name: Hashable) -> bool:
    """Whether two runs differ beyond chance in some mean."""
    if not ((ours := Means.read(first, name)) and (theirs := Means.read(second, name))):
        return False
    # Neither run says anything of a value that is rarer than one of its replicas.
    slack = (np.ptp(ours.values, axis=0) + np.ptp(theirs.values, axis=0)) / min(first.count, second.count)
    errors = -NormalDist().inv_cdf(TUNING.false_alarm / (2 * len(ours.means)))
    allowed = errors * (np.hypot(ours.errors, theirs.errors) + slack) + 1e-6 * np.abs(ours.means)
    return bool((np.abs(ours.means - theirs.means) > allowed).any())


def marginals(replicas: Replicas, stage: int) -> tuple[Array, float] | None:
    """The chance of each literal, and an error that all are within, but for a chance of delta."""
    found, own = Means.read(replicas, ("marginals", stage)), replicas.reading(("kinship of marginals", stage))
    if not (found and own):
        return None
    sizes = replicas.part.model.sizes
    delta = replicas.query.delta / max(1, int(np.where(sizes > 2, sizes, sizes - 1).sum()))
    unseen = math.log(2 / delta) * found.kinship(own[1])
    return np.clip(found.means, 0, 1), max(unseen, float(found.errors.max()) * reach(len(found.shares), 2 * delta))
