"""Cross-checks on an empirical answer. One reduction cannot reveal a mode that it never visits; these can.

Missing a mode makes an estimate too small, so a rival refutes an answer only by being provably higher.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from tallywalk.estimators.pilot import Pilot
from tallywalk.estimators.race import Race
from tallywalk.estimators.runner import Runner
from tallywalk.estimators.statistics import lower_confidence_bound
from tallywalk.exact import count_exactly, find_state
from tallywalk.lookahead.buckets import eliminate
from tallywalk.lookahead.mean_field import MeanField
from tallywalk.reductions.add_variables import FIRST_CAP
from tallywalk.reductions.anneal import Anneal, ShortAnneal
from tallywalk.reductions.context import Context, generator
from tallywalk.reductions.routes import unconstrained
from tallywalk.result import Check

FALSE_ALARM = 0.001  # the chance that any rival's lower bound is above Z
RIVAL_SHARE = 0.1  # of the answer's own work
RIVAL_WORK = 3e8  # at least, where an answer is more in doubt than usual
RUGGED_CARE = 5
FEWEST_STAGES = 4
SEARCH_WORK = 2e6
MOST_EVIDENCE = 1024  # replicas of one rival


def rounding_error(context: Context) -> float:
    """An allowance, in ln Z, for float32 arithmetic in the kernels: errors that repeat, and errors that cancel."""
    model = context.model
    return 1.5e-8 * float((model.sizes + 1).sum()) + 2e-6 * math.sqrt(1 + model.variable_count + model.factor_count)


class CrossCheck:
    """`race` is the answer's own, if it had one. Its pilots serve as rivals, and others are run as needed."""

    def __init__(self, context: Context, runner: Runner, reduction: str, race: Race | None = None) -> None:
        self.context, self.runner, self.reduction, self.race = unconstrained(context), runner, reduction, race
        self.others: list[Pilot] = []
        self.bounds: list[Check] = []  # those that hold for certain

    @property
    def rivals(self) -> list[Pilot]:
        return [pilot for pilot in [*(self.race.pilots if self.race else ()), *self.others] if len(pilot.log_zs)]

    @property
    def steps(self) -> int:
        return sum(pilot.steps for pilot in self.rivals)

    def find_bounds(self) -> None:
        if self.bounds:
            return
        context, target = self.context, self.context.lifted
        log_lower = context.landscape.log_lower_bound
        if log_lower == -math.inf:
            rng = generator(context.seed, "mean field")
            if (state := find_state(target.model, rng, SEARCH_WORK, context.clock).state) is not None:
                log_lower = MeanField(target, rng, context.clock).from_state(state).log_bound
        self.bounds.append(Check("mean field", "lower", log_lower))
        if not target.model.compiled:  # nothing bounds a plugin's weights
            self.bounds.append(Check("weighted mini-buckets", "upper", self._log_upper_bound))

    @cached_property
    def _log_upper_bound(self) -> float:
        """Each Sum is replaced by its largest weight."""
        context = self.context
        if context.log_upper_bounds:
            return min(context.log_upper_bounds)
        buckets = min((context.buckets(name, FIRST_CAP) for name in context.orders), key=lambda some: some.splits)
        beliefs = replace(context.landscape.central, log_tilts=np.zeros(len(context.lifted.unary)))
        return eliminate(context.lifted, buckets, beliefs, 1.0, context.clock).log_constant

    def against_bounds(self, log_low: float, log_high: float) -> tuple[Check, ...]:
        self.find_bounds()
        slack = rounding_error(self.context)
        reached = {"lower": lambda bound: bound <= log_high + slack, "upper": lambda bound: bound >= log_low - slack}
        return tuple(replace(bound, passed=reached[bound.side](bound.log_bound)) for bound in self.bounds)

    def run(self, log_low: float, log_high: float, work: float, own: Pilot | None = None) -> tuple[Check, ...]:
        """Check the interval of an answer that took `work`."""
        self.context.clock.report("cross-checking")
        self._run_second_reduction(own.route.reduction if own else self.reduction, work)
        checks, slack = list(self.against_bounds(log_low, log_high)), rounding_error(self.context)
        rivals = [pilot for pilot in self.rivals if pilot is not own]
        alpha = FALSE_ALARM / max(1, len(rivals))
        for reduction in dict.fromkeys(pilot.route.reduction for pilot in rivals):
            family = [pilot for pilot in rivals if pilot.route.reduction == reduction]
            strongest = max(family, key=lambda pilot: pilot.latest.log_mean - min(3 * pilot.latest.error, 2.0))
            if all(check.passed for check in checks):
                self._settle_doubt(strongest, log_high + slack, alpha, max(work, RIVAL_WORK))
            log_bound = lower_confidence_bound(strongest.log_zs, alpha, 0.01)
            checks.append(Check(strongest.name, "lower", log_bound, log_bound <= log_high + slack))
        return tuple(checks)

    def _run_second_reduction(self, reduction: str, work: float) -> None:
        context = self.context
        if self.reduction != "auto" and not self.others:
            budget = max(RIVAL_WORK, RIVAL_SHARE * work)
            if reduction != "add_variables" or self.race is None or self.race.context.variable_order is not None:
                race = Race(context, self.runner, "add_variables", 0.01, 0.05)
                race.run(budget)
                self.others += race.tried
            if exact := count_exactly(context.model, budget / 4, context.clock):
                self.find_bounds()
                self.bounds += [Check(exact.method, "lower", exact.log_z), Check(exact.method, "upper", exact.log_z)]
        if all(pilot.route.reduction == reduction for pilot in self.rivals):
            # Look-ahead on tables comes with tight bounds. On other factors only a second opinion can expose it.
            budget = max(RIVAL_SHARE * work, RIVAL_WORK if context.model.sums or context.model.compiled else 0)
            budget *= RUGGED_CARE if context.model.sums and context.landscape.rugged else 1
            route = Anneal(context, single_site=True)  # block moves take long to compile
            setup, replica = route.first_work
            if setup + 2 * replica > budget:
                route = ShortAnneal(context, max(FEWEST_STAGES, int(budget / 2 / route.stage_work)))
            self.others.append(pilot := Pilot(route, context, self.runner))
            pilot.advance(8 if setup + 8 * replica < budget else 2)

    def _settle_doubt(self, rival: Pilot, log_high: float, alpha: float, budget: float) -> None:
        """While a rival looks higher than the answer, give it more replicas, until it proves that or falls back."""
        limit = rival.work + 2 * budget
        while rival.latest.log_mean - min(rival.latest.error, 0.5) > log_high and len(rival.log_zs) < MOST_EVIDENCE:
            if rival.work > limit or lower_confidence_bound(rival.log_zs, alpha, 0.01) > log_high:
                return
            rival.extend(1 << (len(rival.log_zs).bit_length() - 1))


def failure(checks: tuple[Check, ...]) -> str | None:
    """In words, the first check that refuted the answer."""
    for check in checks:
        if not check.passed:
            relation = "at least" if check.side == "lower" else "at most"
            return f"cross-check disagreed: by {check.name}, ln Z is {relation} {check.log_bound:.3f}"
    return None
