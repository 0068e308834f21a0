"""Cutting the totals of Sums into windows, and bounding the weight within each box of windows.

For any slopes θ, a Sum's weight at the total s is at most exp(θ s) times its largest ratio to that within its window.
So a box weighs at most those ratios times Z of the tables tilted by θ, which mini-buckets bound (Chernoff's method).
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from tallywalk.chains.links import peak_of
from tallywalk.lookahead.mini_buckets import ENTRY_WORK, eliminate
from tallywalk.lookahead.slopes import Tilting, profile
from tallywalk.model import Sum
from tallywalk.model.factors import Array
from tallywalk.model.patterns import is_global
from tallywalk.solver.part import Part
from tallywalk.tuning import TUNING

Box = tuple[Sum, ...]  # the Sums that are cut, each kept to a window
SLOPES = np.outer([1, -1], 2.0 ** np.arange(-6, 10)).ravel()  # for each unit of a Sum's largest term


class Layer(NamedTuple):
    """A step in covering a part: maybe a stratum and a bound on its ln Z, and a bound on all that is still to come."""

    stratum: Part | None
    log_bound: float
    log_rest: float
    work: float


def barrier(factor: Sum) -> float:
    """How far its log weight dips below its concave envelope. Such a dip can part two phases."""
    totals, log_weights = profile(factor)
    if len(totals) < 3:
        return 0.0
    from scipy.optimize import isotonic_regression

    steps = np.diff(totals)
    slopes = isotonic_regression(np.diff(log_weights) / steps, weights=steps, increasing=False).x
    return float((log_weights[0] + np.cumsum(slopes * steps) - log_weights[1:]).max())


def sums_to_cut(part: Part) -> list[int]:
    """Those whose weight can make phases, and the wide ones whose look-ahead is blurred."""
    model = part.model
    if not model.sums or (part.propagation.is_exact and not part.blurs_sums):
        return []
    wide = {number for number, factor in enumerate(model.sums) if is_global(factor, model) and part.blurs_sums}
    if len(wide) > TUNING.few_sums:
        wide = {number for number in wide if _width(model.sums[number]) >= TUNING.strata}
    return [number for number, factor in enumerate(model.sums) if number in wide or barrier(factor) > TUNING.barrier]


def _width(factor: Sum) -> int:
    return factor.high - factor.low + 1


class Windows:
    def __init__(self, part: Part, numbers: list[int]) -> None:
        self.part, self.numbers = part, numbers
        self.whole: Box = tuple(part.model.sums[number] for number in numbers)
        self.tilting = Tilting(part.lifted, [part.lifted.model.sums[number] for number in numbers])
        self.units = self.tilting.units
        self.log_peaks = sum(peak_of(profile(factor)[1]) for factor in self.whole)  # a Target moves these out
        trees = (part.tree(order, TUNING.first_i_bound) for order in part.orders.values())
        self.tree = min(trees, key=lambda tree: tree.splits)
        axes = np.diag(1 / self.units)[: TUNING.few_sums * bool(len(self.tree.buckets))]
        self.slopes = np.vstack([np.zeros(len(numbers)), *(np.outer(SLOPES, axis) for axis in axes)])
        self.log_tilted = np.array([self._log_tilted(slopes) for slopes in self.slopes])

    def _stratum(self, box: Box, number: int) -> tuple[Part, float]:
        """The part within the box, and a bound on its ln Z from slopes that are fitted to the tables too."""
        log_bound, slopes = self.bound(box)
        if len(self.tree.buckets) and len(box) <= TUNING.few_sums and math.isfinite(log_bound):
            from scipy.optimize import minimize

            profiles, steps = list(map(profile, box)), np.diag(0.3 * np.abs(slopes) + 0.01 / self.units)
            options = {"maxfev": 20 * len(box), "fatol": 0.1, "xatol": math.inf}
            best = minimize(
                lambda own: self._log_tilted(own) + self._log_ratios(profiles, own[None])[0],
                slopes,
                method="Nelder-Mead",
                options=options | {"initial_simplex": np.vstack([slopes, slopes + steps])},
            )
            log_bound, slopes = float(best.fun), best.x
        cut, model = dict(zip(self.numbers, box)), self.part.model
        model = replace(model, sums=tuple(cut.get(k, own) for k, own in enumerate(model.sums)))
        return self.part.stratum(model, number, dict(zip(self.numbers, slopes.tolist()))), log_bound

    def layers(self) -> Iterator[Layer]:
        """The box with the highest bound is cut, or taken as a stratum, first."""
        numbers = count()
        queue = [(-self.bound(self.whole)[0], next(numbers), self.whole)]
        while queue:
            negated, number, box = heapq.heappop(queue)
            for half in (halves := self._halves(box)):
                if (log_bound := min(self.bound(half)[0], -negated)) > -math.inf:
                    heapq.heappush(queue, (-log_bound, next(numbers), half))
            stratum, log_bound = (None, -math.inf) if halves else self._stratum(box, number)
            work, self.tilting.work = self.tilting.work, 0.0
            yield Layer(stratum, log_bound, float(np.logaddexp.reduce([-entry[0] for entry in queue])), work)

    def _halves(self, box: Box) -> list[Box]:
        """Cut at the worst barrier, or else the widest window, until the box is a small share of the whole."""
        barriers, shares = list(map(barrier, box)), [_width(own) / _width(all) for own, all in zip(box, self.whole)]
        if max(barriers) > TUNING.barrier:
            k = int(np.argmax(barriers))
        elif math.prod(shares) > 1.5 / TUNING.strata and max(map(_width, box)) > 1:
            k = int(np.argmax([share * (_width(own) > 1) for share, own in zip(shares, box)]))
        else:
            return []
        low, middle, high = box[k].low, (box[k].low + box[k].high) // 2, box[k].high
        return [(*box[:k], box[k].within(*ends), *box[k + 1 :]) for ends in ((low, middle), (middle + 1, high))]

    def bound(self, box: Box) -> tuple[float, Array]:
        """On ln Z within the box, with the slopes that give it."""
        profiles = list(map(profile, box))
        if not all(len(totals) for totals, _ in profiles):
            return -math.inf, self.slopes[0]
        best = self.tilting.best_slopes(profiles, 30, 1e-2 / self.part.lifted.model.variable_count)
        slopes = np.vstack([best, self.slopes])
        bounds = np.append(self._log_tilted(best), self.log_tilted) + self._log_ratios(profiles, slopes)
        return float(bounds.min()), slopes[bounds.argmin()]

    def _log_ratios(self, profiles: list[tuple[Array, Array]], slopes: Array) -> Array:
        """For each row of slopes. Steep ones make for larger errors of rounding."""
        ratios = [
            [(weights - slope * totals).max() for slope in own] for own, (totals, weights) in zip(slopes.T, profiles)
        ]
        return np.sum(ratios, axis=0) - self.log_peaks + self.part.rounding * (1 + np.abs(slopes) @ self.units)

    def _log_tilted(self, slopes: Array) -> float:
        if not self.part.model.is_bounded:
            return math.inf
        self.tilting.work += 3e5 + ENTRY_WORK * self.tree.entries
        tilted = replace(self.part.propagation.prior, log_tilts=slopes @ self.tilting.increments)
        return eliminate(self.part.lifted, self.tree, tilted, 1.0, self.part.clock).log_constant
