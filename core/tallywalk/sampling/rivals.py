"""Second opinions. One reduction cannot reveal a mode that it never visits, but another may.

What a forward path misses makes it too low. So a rival's replicas prove a lower bound, and no more, unless the answer
itself could err either way.
"""

import math
from collections.abc import Generator
from dataclasses import replace

from tallywalk.chains.device import CPU
from tallywalk.errors import Inconclusive
from tallywalk.result import Check
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.race import Race
from tallywalk.sampling.strata import trusted_race
from tallywalk.sampling.witnesses import UNCONFIRMED
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import log_mean, lower_confidence_bound, student_quantile
from tallywalk.tuning import TUNING

DISPUTED = "another path stays above the estimate"


def require_precision(part: Part, query: Query) -> None:
    if part.rounding > 0.7 * math.log1p(query.epsilon):
        raise Inconclusive("epsilon is below the rounding error of sampling a model this large")


class Rivals:
    """The pilots of `auto`. Unless that is the answer's own `race`, it is run now, and must find a winner."""

    def __init__(self, part: Part, query: Query, race: Race | None = None) -> None:
        self.part, self.query, self.race = part, query, race

    def challenge(
        self, estimate: Evidence, forward: bool, own: Pilot | None = None
    ) -> Generator[Evidence, None, Evidence]:
        """The estimate as an answer, with the bounds that its settled rivals and its strongest one can prove."""
        work, (low, high) = self.query.budget.spent, estimate.interval or (0.0, 0.0)
        yield estimate
        self.part.clock.report("cross-checking")
        for turn in () if self.race or self.query.is_pinned else self._second_opinion():
            yield replace(estimate, forecast=turn.forecast, doubt=UNCONFIRMED)
        pilots = [pilot for pilot in (self.race.tried if self.race else ()) if pilot is not own]
        highest = sorted(pilots, key=lambda pilot: pilot.latest.log_mean - min(3 * pilot.latest.error, 2.0))[-1:]
        rivals = [pilot for pilot in pilots if pilot.is_precise or pilot in highest or _stays_high(pilot, high)]
        alpha, bounds = TUNING.false_alarm / max(1, len(pilots)), [b for one in pilots for b in one.candidate.bounds]
        for rival in rivals:
            limit = rival.work + 2 * max(work * rival.settled, TUNING.rival_work)  # a wild one is often high by luck
            while True:  # while it seems to disagree, it runs on until it proves that or falls back
                least, most = _range(rival, alpha, forward, self.part.rounding)
                mean, doubt = rival.latest.log_mean, min(rival.latest.error, 0.5)
                seems = mean - doubt > high or (most < math.inf and mean + doubt < low)
                if least > high or most < low or not (_stays_high(rival, high) or (seems and rival.work <= limit)):
                    break
                yield replace(estimate, forecast=rival.latest.count * rival.replica_work, doubt=DISPUTED)
                rival.extend()
            bounds += Check(rival.name, "lower", least, risk=alpha), Check(rival.name, "upper", most, risk=alpha)
        return replace(estimate, guarantee="empirical", bounds=(*estimate.bounds, *bounds))

    def _second_opinion(self) -> Turns:
        free = replace(self.query.unconstrained("auto"), device=CPU)
        self.race, _ = yield from precise_pilot(self.part, free)


def precise_pilot(part: Part, query: Query) -> Generator[Evidence, None, tuple[Race, Pilot]]:
    """The race of `auto`, as far as a confirmed winner that is as precise as a witness."""
    race = yield from trusted_race(part, query)
    if not (winner := (yield from race.run())):
        raise Inconclusive(UNCONFIRMED)
    while not (winner.is_precise or winner.exhausted):
        yield Evidence(forecast=winner.next_work)
        winner.advance()
    return race, winner


def _stays_high(pilot: Pilot, high: float) -> bool:
    """A path that was calm and then flared has seen weight that calm paths lack. It is never dropped while high."""
    return bool(len(pilot.calm_log_zs) and log_mean(pilot.calm_log_zs) > high + TUNING.witness_error)


def _range(rival: Pilot, alpha: float, forward: bool, rounding: float) -> tuple[float, float]:
    """Where the rival puts ln Z. A settled one bounds it above too, against an answer that is not `forward`."""
    least, most, latest = lower_confidence_bound(rival.log_zs, alpha, 0.01), math.inf, rival.latest
    if rival.settled and latest.count >= TUNING.pilot_replicas:
        error = math.sqrt(max(rival.variance, latest.relative_variance) / latest.count)
        reach = error * student_quantile(latest.count - 1, 1 - alpha / 2)
        least, most = max(least, latest.log_mean - reach), math.inf if forward else latest.log_mean + reach
    return least - rounding, most + rounding
