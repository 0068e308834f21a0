"""`--by`: Z at each total of a sum, from counts under the tilts exp(slope * total).

Each tilted count earns its trust as any other does, and reads a histogram. The histograms are pooled, each by the
samples that it should give a total (Ferrenberg and Swendsen 1989). Totals that no tilt favours get a window.
"""

import math
from collections.abc import Generator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tallywalk.compiler.grounding import Tally
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive
from tallywalk.exact.search import search_within
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.totals import possible_totals
from tallywalk.result import Level
from tallywalk.sampling.probe import Probe
from tallywalk.sampling.rivals import require_precision
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import reach
from tallywalk.tuning import TUNING

SPACING = 2.5  # standard deviations of the total, between neighbouring tilts
LEAST_SHARE = 0.003  # of some tilted count; a total with less gets a tilt or a window of its own
CENTRAL = 0.3  # of the likeliest total's share; beyond that, a steeper tilt is cheaper than more samples
WINDOWS = 16  # across all the totals; within one, ln Z is nearly straight
FEWEST_HITS = 100  # effective, before the spread of a total's estimates is believed


class Pooled(NamedTuple):
    """By total. `hits` counts effective samples, of which one unit of weight should get exp(`log_exposures`)."""

    log_zs: Array
    hits: Array
    log_exposures: Array
    variances: Array  # [probe, total]: what each adds to the variance of ln Z
    shares: Array  # [probe, total]: of each tilted count


def start(part: Part, query: Query) -> Turns:
    assert query.by
    require_precision(part, query)
    survey = Survey(part, query, query.by)
    for turn in survey.run():
        yield survey.evidence(turn.forecast)
    yield replace(survey.evidence(0.0), guarantee="empirical", doubt=None)


engine = Engine(start, "empirical", ("by",), "particles")


class Survey:
    """A total is `possible` until it is proved not to be."""

    def __init__(self, part: Part, query: Query, tally: Tally) -> None:
        self.part, self.query, self.tally, self.probes = part, query, tally, list[Probe]()
        self.possible = possible_totals(tally.terms)[0] & ~np.isnan(tally.values)
        self.totals, self.log_lightest = np.arange(len(self.possible)), _log_lightest(part.model)
        self.step = int(np.gcd.reduce(np.diff(np.flatnonzero(self.possible)))) or 1
        self._tried: list[tuple[int, int]] = []  # the gaps that have had a tilt

    def run(self) -> Turns:
        yield from self._open(0.0)
        for side in (1, -1):
            yield from self._climb(side)
        while True:
            pooled = self.pooled()
            is_covered = pooled.shares.max(axis=0) >= LEAST_SHARE
            excesses = np.where(self.possible & ~self._too_light(pooled), self._half_widths(pooled), 0)
            excesses /= math.log1p(self.query.epsilon)
            if excesses.max() <= 1:
                if (yield from self._are_seconded()):
                    return
            elif (excesses[is_covered] > 1).any():
                yield from self._refine(pooled, np.where(is_covered, excesses, 0))
            else:
                yield from self._fill(pooled, int(excesses.argmax()), is_covered)

    def _open(self, slope: float, window: tuple[int, int] | None = None) -> Turns:
        like = next((probe.part for probe in self.probes if probe.slope and not probe.window), None)
        probe = Probe(self.part, self.query, self.tally, slope, window, len(self.probes), None if window else like)
        yield from probe.begin()
        self.probes.append(probe)

    def _climb(self, side: int) -> Turns:
        """Steeper tilts, until every total beyond those seen is impossible, or too light to hold one state."""
        probe, change = self.probes[0], 1 / self.step
        while True:
            pooled = self.pooled()
            is_central = (pooled.shares >= CENTRAL * pooled.shares.max(axis=1, keepdims=True)).any(axis=0)
            edge = (side * self.totals)[is_central].max()
            if not (self.possible & (side * self.totals > edge) & ~self._too_light(pooled)).any():
                return
            if probe.spread < self.step / 2:  # the tilt has gone as far as it can, unless there is a barrier
                beyond = self.totals[side * self.totals > (side * self.totals)[pooled.hits > 0].max()]
                if not len(beyond) or self._is_refuted(int(beyond.min()), int(beyond.max())):
                    if not (self.possible & (side * self.totals > edge)).any():
                        return
            change = min(SPACING / max(probe.spread, 1e-9), 2 * change if probe.slope else change)
            yield from self._open(probe.slope + side * change)
            probe = self.probes[-1]

    def _fill(self, pooled: Pooled, total: int, is_covered: Array) -> Turns:
        """For the gap that holds `total`: the slope of the chord across it; then a proof, or windows from one end."""
        covered = np.flatnonzero(is_covered)
        place = int(covered.searchsorted(total))
        low = int(covered[place - 1]) + 1 if place else 0
        high = int(covered[place]) - 1 if place < len(covered) else len(self.totals) - 1
        if not any(first <= low and high <= last for first, last in self._tried):
            self._tried.append((low, high))
            yield from self._open(_slope(pooled, covered, place))
        elif pooled.hits[low : high + 1].any() or not self._is_refuted(low, high):
            missing = low + np.flatnonzero(self.possible[low : high + 1] & ~self._too_light(pooled)[low : high + 1])
            window = missing[: 1 + int(self.possible.sum()) // WINDOWS]
            if not self._is_refuted(*(ends := (int(window[0]), int(window[-1])))):
                yield from self._open(_slope(pooled, covered, place - 1), ends)

    def _is_refuted(self, low: int, high: int) -> bool:
        """Whether a short search proves that no state has a total in this window."""
        within, work = self.part.model.within(self.tally.terms, low, high), TUNING.rival_work
        work += TUNING.spare_share * self.query.budget.spent
        search = self.query.budget.attempt(work, partial(search_within, within, self.part.generator("gap", low)))
        if is_refuted := bool(search and search.exhausted):
            self.possible[low : high + 1] = False
        return is_refuted

    def _refine(self, pooled: Pooled, excesses: Array) -> Turns:
        """More replicas for the probe that does most for the worst total."""
        total = int(excesses.argmax())
        gains = pooled.variances[:, total] if pooled.hits[total] >= FEWEST_HITS else pooled.shares[:, total]
        probe = self.probes[int(np.argmax(gains / [probe.work for probe in self.probes]))]
        yield from probe.grow(min(1.0, max(0.2, excesses[total] ** 2 - 1)))

    def _are_seconded(self) -> Generator[Evidence, None, bool]:
        verdicts = []
        for probe in self.probes:
            verdicts.append((yield from probe.is_seconded()))
        return all(verdicts)

    def pooled(self) -> Pooled:
        samples = np.array([probe.samples for probe in self.probes])[:, None]
        log_rates = np.array([probe.log_rates for probe in self.probes])
        hits = (samples * [probe.shares for probe in self.probes]).sum(axis=0)
        log_exposures = np.logaddexp.reduce(np.log(samples) + log_rates, axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_zs = np.where(hits > 0, np.log(hits) - log_exposures, -np.inf)
            variances = np.nan_to_num((samples / hits) ** 2 * [probe.variances for probe in self.probes])
        return Pooled(log_zs, hits, log_exposures, variances, np.exp(log_rates + log_zs))

    def _half_widths(self, pooled: Pooled) -> Array:
        """Of ln Z at each total, all at once."""
        delta = 2 * self.query.delta / max(2, (pooled.hits > 0).sum())
        counts = np.array([probe.count for probe in self.probes])[:, None]
        variances = pooled.variances.sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):  # Satterthwaite's degrees of freedom
            freedoms = np.nan_to_num(variances**2 / (pooled.variances**2 / (counts - 1)).sum(axis=0), nan=1e3)
        reaches = {freedom: reach(freedom + 1, delta) for freedom in np.unique(freedoms.astype(int)).tolist()}
        half_widths = np.sqrt(variances) * [reaches[freedom] for freedom in freedoms.astype(int).tolist()]
        return np.where(pooled.hits >= FEWEST_HITS, half_widths + self.part.rounding, np.inf)

    def _too_light(self, pooled: Pooled) -> Array:
        """Unseen totals where even one state would have shown. Beyond those seen, it must outweigh a whole count."""
        seen = np.flatnonzero(pooled.hits > 0)
        is_between = (seen[0] < self.totals) & (self.totals < seen[-1])
        log_rates = np.max([probe.log_rates for probe in self.probes], axis=0) + self.log_lightest
        is_exposed = (log_rates >= math.log(LEAST_SHARE)) & (
            pooled.log_exposures + self.log_lightest >= math.log(math.log(len(self.totals) / TUNING.false_alarm))
        )
        return (pooled.hits == 0) & ((log_rates >= 0) | (is_between & is_exposed))

    def evidence(self, forecast: float) -> Evidence:
        if not self.probes:
            return Evidence(forecast=forecast, doubt="no tilted count is confirmed yet")
        pooled = self.pooled()
        half_widths, levels = self._half_widths(pooled), []
        values, numbers = np.unique(self.tally.levels[self.possible], return_inverse=True)
        with np.errstate(invalid="ignore"):
            ends = np.full((3, len(values)), -np.inf)
            for row, side in zip(ends, (0, -1, 1)):
                own = pooled.log_zs + np.where(side and pooled.hits > 0, side * half_widths, 0)
                np.logaddexp.at(row, numbers, own[self.possible])
        for value, (log_z, low, high) in zip(values.tolist(), ends.T.tolist()):
            levels.append(Level(value, log_z, low, high) if log_z > -math.inf else Level(value))
        is_open = self.possible & ~self._too_light(pooled) & (half_widths > math.log1p(self.query.epsilon))
        doubt = f"Z is still unknown or too uncertain at {is_open.sum():,} of {self.possible.sum():,} totals"
        return Evidence(forecast=forecast, by=tuple(levels), doubt=doubt)


def _slope(pooled: Pooled, covered: Array, place: int) -> float:
    """The tilt that would level the covered total at this place with the one before it."""
    right = covered[place := min(max(1, place), len(covered) - 1)]
    left = covered[max(0, place - 1)]
    return float(pooled.log_zs[left] - pooled.log_zs[right]) / max(1, int(right - left))


def _log_lightest(model: Model) -> float:
    """No valid state weighs less."""
    if not all(call.factor.is_constraint for call in model.compiled):
        return -math.inf
    if model.log_constant == -math.inf:
        raise Inconclusive("no state is valid")
    least = [array[array > -np.inf].min(initial=np.inf) for array in model.tables.arrays]
    sums = [own[own > -np.inf].min() for factor in model.sums if (own := factor.log_weights) is not None]
    return model.log_constant + float(np.array(least)[model.tables.ids].sum() + sum(sums))
