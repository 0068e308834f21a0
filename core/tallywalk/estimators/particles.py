"""The `particles` estimator: race the routes, replicate the winner until its interval is narrow, and cross-check.

The interval is looked at only after 32, 64, 128, ... replicas. Pilot runs never enter it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.clock import Stopped
from tallywalk.estimators.blind_spots import CROWDED_TOLERANCE, measured_masses, neglected_values, unvisited_modes
from tallywalk.estimators.checks import CrossCheck, failure, rounding_error
from tallywalk.estimators.observables import Observables, Observe, averages
from tallywalk.estimators.pilot import FIRST_LOOK, SETTLED_VARIANCE, Pilot
from tallywalk.estimators.race import Race
from tallywalk.estimators.results import BELOW_ROUNDING, bounded, stages_of, unchecked
from tallywalk.estimators.runner import Replicas, Runner, replicate
from tallywalk.estimators.statistics import Summary, log_mean, summarise
from tallywalk.model.factors import Array
from tallywalk.reductions.context import Context
from tallywalk.reductions.mixture import Visits, Witnesses
from tallywalk.reductions.schedule import Schedule
from tallywalk.result import Check, Result

AIMED_REPLICAS = 48
ROOMY_EFFORT = 16  # past this a population leaves the cache, so replicas are added instead
CALM_VARIANCE = 0.1
PILOT_ERRORS = 10  # standard errors; only a gross conflict with a bound ends a route at its pilot
MISJUDGED = 4  # times the cost that the pilot foresaw


@dataclass
class Attempt:
    """The main run of one route."""

    pilot: Pilot
    schedule: Schedule
    batches: list[Replicas]
    checks: tuple[Check, ...] = ()

    @property
    def log_zs(self) -> Array:
        return np.concatenate([batch.log_zs for batch in self.batches])


class ParticleEstimator:
    """`meanwhile` is called between pilot runs, and may raise to end the run with something better."""

    def __init__(
        self,
        context: Context,
        runner: Runner,
        reduction: str,
        epsilon: float,
        delta: float,
        observables: Observables | None = None,
        meanwhile: Callable[[Race], None] = lambda race: None,
    ) -> None:
        self.context, self.runner, self.reduction, self.epsilon, self.delta = context, runner, reduction, epsilon, delta
        self.observables, self.meanwhile = observables or {}, meanwhile
        self.race: Race | None = None
        self.cross_check: CrossCheck | None = None
        self.attempts: list[Attempt] = []
        self.refutation: tuple[Check, ...] = ()  # the latest

    def estimate(self) -> Result:
        try:
            return self._estimate()
        except (Stopped, KeyboardInterrupt) as stop:
            return self._inconclusive(self.context.clock.halt(stop))

    def _estimate(self) -> Result:
        if rounding_error(self.context) > 0.7 * math.log1p(self.epsilon):
            return Result("inconclusive", reason=BELOW_ROUNDING)
        self.context.clock.report("preparing")
        self.race = race = Race(self.context, self.runner, self.reduction, self.epsilon, self.delta)
        self.cross_check = CrossCheck(self.context, self.runner, self.reduction, race)
        while pilot := race.run(meanwhile=self.meanwhile):
            reach = PILOT_ERRORS * pilot.latest.error + self.epsilon
            checks = self.cross_check.against_bounds(pilot.latest.log_mean - reach, pilot.latest.log_mean + reach)
            if failure(checks):
                self._refute(pilot, checks)
            elif self._replicate(race, pilot, self.cross_check):
                result = self._result(self.attempts[-1])
                # A phase that no route was built for may be missing from any of them, so none is tried after this.
                self.refutation = (
                    neglected_values(self.context, result.log_z or 0.0) if pilot.route.follows_beliefs else ()
                )
                return self._inconclusive("") if self.refutation else result
        return self._inconclusive("no route became reliable within the limit on memory")

    def _replicate(self, race: Race, pilot: Pilot, cross_check: CrossCheck) -> bool:
        """Whether the main run ended with a narrow interval that passed its checks."""
        effort, schedule = self._tune(race, pilot)
        attempt = Attempt(pilot, schedule, [])
        self.attempts.append(attempt)
        stream, done, look, needed = pilot.stream(), 0, FIRST_LOOK, float(FIRST_LOOK)
        while True:
            for batch in replicate(self.runner, attempt.schedule, self.context.device, stream, done, look):
                attempt.batches.append(batch)
                done += len(batch.trace)
                self.context.clock.report(f"counting by {pilot.route.reduction}", done / max(look, needed))
            summary = summarise(attempt.log_zs)
            if summary.relative_variance > 1:
                pilot.adopt(effort, attempt.schedule, Replicas.join(attempt.batches))
                return False
            half_width = self._half_width(summary)
            if half_width <= math.log1p(self.epsilon):
                break
            needed = 2 ** math.ceil(math.log2(look * (half_width / math.log1p(self.epsilon)) ** 2))
            misled = needed * pilot.work_of(schedule) > MISJUDGED * race.cost(pilot)
            if misled and needed >= 8 * look and sum(other.pilot is pilot for other in self.attempts) == 1:
                pilot.adopt(effort, schedule, Replicas.join(attempt.batches))  # another route may now be cheaper
                return False
            look *= 2
        work = done * pilot.work_of(attempt.schedule)
        attempt.checks = cross_check.run(summary.log_mean - half_width, summary.log_mean + half_width, work, pilot)
        if self._must_show_modes(pilot) and (log_masses := measured_masses(cross_check.rivals)) is not None:
            replicas = Replicas.join(attempt.batches)
            tolerance = self.epsilon / 2 if self.context.landscape.complete else CROWDED_TOLERANCE
            attempt.checks += unvisited_modes(log_masses, replicas.readings[0], replicas.log_zs, tolerance)
        if failure(attempt.checks):
            self._refute(pilot, attempt.checks)
        return not failure(attempt.checks)

    def _half_width(self, summary: Summary) -> float:
        return summary.half_width(self.delta) + rounding_error(self.context)

    def _refute(self, pilot: Pilot, checks: tuple[Check, ...]) -> None:
        self.refutation = checks
        pilot.refute(max(abs(check.log_bound - pilot.latest.log_mean) for check in checks if not check.passed))

    def _tune(self, race: Race, pilot: Pilot) -> tuple[float, Schedule]:
        unit_variance = pilot.variance * pilot.effort
        effort = min(
            race.replicas_per_variance * unit_variance / AIMED_REPLICAS,
            max(ROOMY_EFFORT, unit_variance / CALM_VARIANCE),
        )
        effort = max(effort, pilot.effort, pilot.route.least_effort, unit_variance / SETTLED_VARIANCE)
        while not (schedule := pilot.route.schedule(effort)).fits:
            effort = max(pilot.effort, effort / 1.3)
        if self._must_show_modes(pilot):
            schedule = replace(schedule, legs=(*schedule.legs, Visits(Witnesses.of(self.context.landscape, schedule))))
        if self.observables:
            schedule = replace(
                schedule, legs=(*schedule.legs, Observe(self.observables, self.context.model.variable_count))
            )
        return effort, schedule

    def _must_show_modes(self, pilot: Pilot) -> bool:
        landscape, count = self.context.landscape, self.context.model.variable_count
        return len(landscape.modes) > 1 and not pilot.route.covers_modes and landscape.witnesses.max() < count

    def _result(self, attempt: Attempt) -> Result:
        replicas, route = Replicas.join(attempt.batches), attempt.pilot.route
        summary = summarise(replicas.log_zs)
        half_width = self._half_width(summary)
        found = (
            averages(list(self.observables), replicas.readings[-1], replicas.log_zs, self.delta)
            if self.observables
            else {}
        )
        size = attempt.schedule.tiles * LANES
        return Result(
            "ok",
            "empirical",
            summary.log_mean,
            summary.log_mean - half_width,
            summary.log_mean + half_width,
            basis=f"{summary.count} independent replicas of {size:,} particles; {attempt.pilot.name}",
            observables=found,
            stages=stages_of(attempt.schedule.labels, log_mean(replicas.trace)),
            checks=attempt.checks,
            chain=attempt.schedule.chain,
            reduction=route.reduction,
            steps=self._steps,
        )

    @property
    def _steps(self) -> int:
        main = sum(batch.steps for attempt in self.attempts for batch in attempt.batches)
        return main + (self.cross_check.steps if self.cross_check else 0)

    def _inconclusive(self, reason: str) -> Result:
        """What is known: an unchecked estimate if there is one, and otherwise the bounds that hold for certain."""
        bounds = tuple(self.cross_check.bounds) if self.cross_check else ()
        refuted = self.refutation
        last = self.attempts[-1] if self.attempts else None
        if last and not refuted and len(last.batches) > 1 and summarise(last.log_zs).relative_variance <= 1:
            return unchecked(self._result(last), reason, bounds)
        if self.race and self.race.tried and not self.race.saw_solution:
            reason = f"no solution seen ({reason})"
        return bounded(failure(refuted) or reason, refuted or bounds, bounds, self._steps)
