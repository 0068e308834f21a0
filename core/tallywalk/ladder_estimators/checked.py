"""What the estimators on Ladders share: attempts, their cross-checks, and what to say when they are stopped."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace

from tallywalk.clock import Stopped
from tallywalk.errors import Inconclusive
from tallywalk.estimators.checks import FALSE_ALARM, RIVAL_WORK, CrossCheck, failure, rounding_error
from tallywalk.estimators.forward import count_forward
from tallywalk.estimators.job import Job
from tallywalk.estimators.pilot import Pilot
from tallywalk.estimators.results import BELOW_ROUNDING, bounded, exact_result, unchecked
from tallywalk.estimators.runner import available_cores
from tallywalk.estimators.shortcuts import Shortcuts, Solved
from tallywalk.estimators.statistics import student_quantile
from tallywalk.result import Check, Result

ATTEMPTS = 4
HOPELESS = 3  # times the time limit, since counted work is only a rough guide to time
NEAR_MISS = 2.0  # widths of the interval. A 95% interval misses now and then, and deserves another try.


class CheckedEstimator(ABC):
    """`steps` and `work` add up what the attempts have done, and `chain` names the one that they run."""

    name: str

    def __init__(self, job: Job, reduction: str | None) -> None:
        self.job, self.context, self.reduction = job, job.context, reduction
        self.cross_check = CrossCheck(job.context, job.runner, reduction or self.name)
        self.steps, self.work = 0, 0.0
        self.chain: str | None = None

    @abstractmethod
    def attempt(self, number: int) -> Result:
        """An answer from fresh samples, not yet checked. May raise Inconclusive."""

    def unfinished(self) -> Result | None:
        """What the current attempt has found so far."""
        return None

    def excess(self, result: Result) -> float:
        """The interval's reach, where epsilon allows 1."""
        return ((result.log_z_high or 0.0) - (result.log_z or 0.0)) / math.log1p(self.job.epsilon)

    def is_hopeless(self, work: float) -> bool:
        """Whether it would outlast the time limit by far, even on every core."""
        return work > HOPELESS * 1e9 * self.context.clock.time_limit * available_cores()

    def estimate(self) -> Result:
        try:
            result = self._estimate()
        except Solved as solved:
            result = exact_result(solved.exact)
        except Inconclusive as doubt:
            result = self._bounds_only(str(doubt))
        except (Stopped, KeyboardInterrupt) as stop:
            result = self._stopped(self.context.clock.halt(stop))
        chain = self.chain or (self.context.proposal.chain if self.reduction else None)
        steps = self.steps + self.cross_check.steps
        return replace(result, chain=chain, reduction=self.reduction, estimator=self.name, steps=steps)

    def _estimate(self) -> Result:
        context = self.context
        if not context.model.variable_count or context.model.log_constant == -math.inf:
            return count_forward(self.job)
        Shortcuts(context, only_zero=True).attempt()
        if rounding_error(context) > math.log1p(self.job.epsilon):
            raise Inconclusive(BELOW_ROUNDING)
        context.clock.report("preparing")
        self.cross_check.find_bounds()
        for number in range(ATTEMPTS):
            result = self.attempt(number)
            low, high = result.interval
            if result.guarantee != "empirical" or low is None or high is None:
                return result
            checks = self.cross_check.run(low, high, self.work)
            checks += tuple(self._disputes(low, high) if not failure(checks) else ())
            misses = [max(low - check.log_bound, check.log_bound - high) for check in checks if not check.passed]
            if not misses:
                return replace(result, checks=checks)
            if max(misses) > NEAR_MISS * (high - low):
                break
        return bounded(failure(checks) or "", checks, tuple(self.cross_check.bounds), 0)

    def _disputes(self, low: float, high: float) -> list[Check]:
        """An inverted ratio or an unmixed chain can err either way, so a calm rival may also dispute from below."""
        slack = rounding_error(self.context)
        rivals = [rival for rival in self.cross_check.rivals if rival.settled and rival.latest.count >= 8]
        checks = []
        for rival in rivals:
            alpha, limit = FALSE_ALARM / len(rivals), rival.work + max(self.work, RIVAL_WORK)
            while rival.work < limit and _error(rival) < _gap(rival, low, high) - slack < _reach(rival, alpha):
                rival.extend(1 << (rival.latest.count.bit_length() - 1))
            mean, reach = rival.latest.log_mean, _reach(rival, alpha) + slack
            if mean + reach < low:
                checks.append(Check(f"the interval of {rival.name}", "upper", mean + reach, False))
            elif mean - reach > high:
                checks.append(Check(f"the interval of {rival.name}", "lower", mean - reach, False))
        return checks

    def _stopped(self, reason: str) -> Result:
        known = None
        with suppress(Inconclusive):
            known = self.unfinished()
        return unchecked(known, reason, tuple(self.cross_check.bounds)) if known else self._bounds_only(reason)

    def _bounds_only(self, reason: str) -> Result:
        bounds = tuple(self.cross_check.bounds)
        return bounded(reason, bounds, bounds, 0)


def _gap(rival: Pilot, low: float, high: float) -> float:
    return max(low - rival.latest.log_mean, rival.latest.log_mean - high)


def _error(rival: Pilot) -> float:
    """A few replicas often look calm by chance, so the pilot's own variance sets a floor."""
    return math.sqrt(max(rival.variance, rival.latest.relative_variance) / rival.latest.count)


def _reach(rival: Pilot, alpha: float) -> float:
    return _error(rival) * student_quantile(rival.latest.count - 1, 1 - alpha / 2)
