"""The `naive` estimator: plain Monte Carlo over the whole product space.

Each variable is drawn alone, by its own weights if it has any. The other factors, scaled to a peak of 1, give a score
in [0, 1]. Scores of 0 and 1 get the interval of Clopper and Pearson (1934), and others the empirical Bernstein bound
(Maurer and Pontil 2009). Seeing no solution only bounds Z from above.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.errors import Inconclusive
from tallywalk.estimators.checks import rounding_error
from tallywalk.estimators.job import Job
from tallywalk.ladder_estimators.checked import CheckedEstimator
from tallywalk.ladder_estimators.fresh import GROUPS, Draw, Tally, observed_averages, split
from tallywalk.ladders.burn_in import BurnIn, plan_burn_in
from tallywalk.ladders.level_ladder import all_at_once
from tallywalk.result import Result, Stage

GROUP_WORK = 5e7
PILOT_WORK = 1e9
PILOT_HITS = 100.0  # in scores of 1
MARGIN = 1.3  # on the samples that the pilot suggests


def count_naively(job: Job) -> Result:
    return NaiveEstimator(job).estimate()


class NaiveEstimator(CheckedEstimator):
    name = "naive"

    def __init__(self, job: Job) -> None:
        super().__init__(job, None)
        self.given = job.spec.estimator.options.get("samples") if job.spec.estimator.kind == self.name else None
        self.tallies: list[Tally] = []
        self._streams = 0

    @cached_property
    def start(self) -> BurnIn:
        return plan_burn_in(all_at_once(self.context), 0, self.context, None)

    @cached_property
    def sample_work(self) -> float:
        return self.start.work + self.context.target.measure_work + 15

    @cached_property
    def counts_hits(self) -> bool:
        """Whether every score is 0 or 1, as far as can be told before sampling."""
        model, target = self.context.model, self.context.target
        sums = [factor.log_weights for factor in model.sums if factor.log_weights is not None]
        tables = model.tables.select(target.ranked[target.ranked < len(model.tables)]).arrays
        return all(len(np.unique(array[array > -np.inf])) <= 1 for array in (*tables, *sums))

    def attempt(self, number: int) -> Result:
        """Each run has its size fixed beforehand. Where that size is a guess, run i gets delta / 2 ** i."""
        if self.given:
            self._sample(self.given)
            return self._judged(self.job.delta)
        delta, count = self.job.delta / 2, GROUPS * LANES
        while not number:
            self._sample(count)
            if self._totals()[1] >= PILOT_HITS or (count := 4 * count) * self.sample_work > PILOT_WORK:
                break
        while True:
            needed = self._needed(delta)
            if not self._hits or self.is_hopeless(needed * self.sample_work):
                return self._judged(delta)
            self._sample(max(GROUPS * LANES, math.ceil(MARGIN * needed)))
            if (result := self._judged(delta)).status == "ok":
                return result
            delta /= 2

    def unfinished(self) -> Result | None:
        return self._result(self.job.delta) if self.tallies else None

    def _sample(self, count: int) -> None:
        self.tallies, self._streams, job = [], self._streams + 1, self.job
        stream = self.context.seed, self.name, self._streams
        draw = Draw(self.start, 1, self.context.device, stream, job.observables)
        groups = split(count, min(max(GROUPS, int(count * self.sample_work / GROUP_WORK)), 2**16))
        for tally in job.runner.map(draw, groups, groups[0][1] * self.sample_work):
            if tally.largest > 0:
                raise Inconclusive("naive cannot bound the weights of a plugin's factor; use the estimator particles")
            self.tallies.append(tally)
            self.steps += tally.steps
            self.context.clock.report("sampling the product space", len(self.tallies) / len(groups))
        self.work += count * self.sample_work

    @property
    def _hits(self) -> int:
        return sum(tally.hits for tally in self.tallies)

    def _totals(self) -> tuple[int, float, float]:
        """The number of scores, their sum, and the sum of their squares."""
        total = math.fsum(math.exp(tally.log_sum) for tally in self.tallies)
        squares = math.fsum(math.exp(tally.log_squares) for tally in self.tallies)
        return sum(tally.count for tally in self.tallies), total, squares

    def _interval(self, count: float, mean: float, square: float, delta: float) -> tuple[float, float]:
        """For the mean score, from the means of the scores and of their squares."""
        from scipy.special import betaincinv

        if not mean or (self.counts_hits and math.isclose(mean, square)):
            hits = round(count * mean)
            low = float(betaincinv(hits, count - hits + 1, delta / 2)) if hits else 0.0
            return low, float(betaincinv(hits + 1, count - hits, 1 - delta / 2)) if hits < count else 1.0
        surprise = math.log(4 / delta) / max(count - 1, 1e-9)
        reach = math.sqrt(2 * max(square - mean**2, 0.0) * surprise) + 7 * surprise / 3
        return max(mean - reach, 0.0), min(mean + reach, 1.0)

    def _is_narrow(self, mean: float, low: float, high: float) -> bool:
        return mean > 0 and mean / (1 + self.job.epsilon) <= low and high <= mean / (1 - self.job.epsilon)

    def _needed(self, delta: float) -> float:
        """About the samples for a narrow interval, if scores go on as they have. With no hit yet, a low guess."""
        count, total, squares = self._totals()
        mean, square = (total / count, squares / count) if total else (1 / count, 1 / count)
        needed = 1 / max(mean, 1e-200)
        while needed < 1e200 and not self._is_narrow(mean, *self._interval(round(needed), mean, square, delta)):
            needed *= 1.1 if needed < 1e15 else 1e200
        return needed if needed < 1e200 else 1 / max(mean * self.job.epsilon, 1e-200)

    def _judged(self, delta: float) -> Result:
        count, total, squares = self._totals()
        result = self._result(delta)
        if self._is_narrow(total / count, *self._interval(count, total / count, squares / count, delta)):
            return result
        seen = "the interval is wider than epsilon" if self._hits else "no solution seen"
        needed = f"{'about' if self._hits else 'more than'} {self._needed(delta):.1g}"
        reason = f"{seen} in {count:,} samples; plain Monte Carlo needs {needed} here, so try the estimator particles"
        return replace(result, status="inconclusive", reason=reason)

    def _result(self, delta: float) -> Result:
        count, total, squares = self._totals()
        ladder, slack = self.start.ladder, rounding_error(self.context)
        low, high = self._interval(count, total / count, squares / count, delta)
        log_high = ladder.log_base + math.log(high) + slack
        if not low:
            return Result("inconclusive", log_z_high=None if self.context.model.compiled else log_high)
        method = "Clopper and Pearson" if self.counts_hits and math.isclose(total, squares) else "empirical Bernstein"
        return Result(
            "ok",
            "empirical",
            ladder.log_base + math.log(total / count),
            ladder.log_base + math.log(low) - slack,
            log_high,
            basis=f"{self._hits:,} valid states in {count:,} independent samples; the interval by {method}",
            observables=observed_averages(list(self.job.observables), self.tallies, self.job.delta),
            stages=tuple(map(Stage, ladder.labels, (ladder.log_base, math.log(total / count)))),
        )
