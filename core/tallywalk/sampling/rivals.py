"""Second opinions. One reduction cannot reveal a mode that it never visits, but another may.

What a forward path misses makes it too low. So a rival's replicas prove a lower bound, and no more, unless the answer
itself could err either way.
"""

import math
from collections.abc import Generator, Sequence
from dataclasses import replace

from tallywalk.chains.moves import each_variable
from tallywalk.errors import Inconclusive
from tallywalk.model import Proposal
from tallywalk.paths.anneal import Anneal
from tallywalk.paths.choices import FORWARD, candidates
from tallywalk.result import Check
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.race import Race
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import lower_confidence_bound, student_quantile
from tallywalk.tuning import TUNING


def require_precision(part: Part, query: Query) -> None:
    if part.rounding > 0.7 * math.log1p(query.epsilon):
        raise Inconclusive("epsilon is below the rounding error of sampling a model this large")


class Rivals:
    """The pilots of the answer's own race, if it had one, and others that are run as needed."""

    def __init__(self, part: Part, query: Query, raced: Sequence[Pilot] = ()) -> None:
        self.part, self.query, self._raced, self._others = part, query, raced, list[Pilot]()

    @property
    def pilots(self) -> list[Pilot]:
        return [one for one in (*self._raced, *self._others) if one.effort and one.candidate.reduction in FORWARD]

    def challenge(
        self, estimate: Evidence, forward: bool, own: Pilot | None = None
    ) -> Generator[Evidence, None, Evidence]:
        """The estimate as an answer, with the bounds that the strongest rival of each reduction can prove."""
        work, (low, high) = self.query.budget.spent, estimate.interval or (0.0, 0.0)
        yield estimate
        self.part.clock.report("cross-checking")
        self._find_another_reduction(own, work)
        rivals = [pilot for pilot in self.pilots if pilot is not own]
        alpha, bounds = TUNING.false_alarm / max(1, len(rivals)), [b for one in rivals for b in one.candidate.bounds]
        for reduction in dict.fromkeys(pilot.candidate.reduction for pilot in rivals):
            family = (pilot for pilot in rivals if pilot.candidate.reduction == reduction)
            rival = max(family, key=lambda pilot: pilot.latest.log_mean - min(3 * pilot.latest.error, 2.0))
            limit = rival.work + 2 * max(work, TUNING.rival_work)
            while True:  # while it seems to disagree, it runs on until it proves that or falls back
                least, most = _range(rival, alpha, forward, self.part.rounding)
                mean, doubt = rival.latest.log_mean, min(rival.latest.error, 0.5)
                seems = mean - doubt > high or (most < math.inf and mean + doubt < low)
                if not seems or least > high or most < low or rival.work > limit:
                    break
                rival.extend()
            bounds += Check(rival.name, "lower", least, risk=alpha), Check(rival.name, "upper", most, risk=alpha)
        return replace(estimate, guarantee="empirical", bounds=(*estimate.bounds, *bounds))

    def _find_another_reduction(self, own: Pilot | None, work: float) -> None:
        part, query, share = self.part, self.query, 2 * TUNING.spare_share * work
        if not self._others and not (
            own and query.reduction in ("auto", "add_variables") and query.variable_order is None
        ):
            free = replace(query.unconstrained("add_variables"), epsilon=TUNING.negligible)
            race = Race(free, *candidates(part, free))
            for _ in race.run(max(TUNING.rival_work, share)):
                pass
            self._others += race.tried
        if own and all(pilot.candidate.reduction == own.candidate.reduction for pilot in self.pilots):
            # Look-ahead on tables comes with tight bounds. On other factors only a second opinion can expose it.
            budget = max(share, TUNING.rival_work * bool(part.model.sums or part.model.compiled))
            single_sites = Proposal(moves=(each_variable(part.model),))  # block moves take long to compile
            pilot = Pilot(Anneal(part, replace(query.unconstrained("anneal"), proposal=single_sites)))
            setup, replica = pilot.candidate.first_work
            if setup + 2 * replica <= budget:
                pilot.advance(TUNING.pilot_replicas if pilot.next_work <= budget else 2)
                self._others.append(pilot)


def _range(rival: Pilot, alpha: float, forward: bool, rounding: float) -> tuple[float, float]:
    """Where the rival puts ln Z. Against an answer that is not `forward`, a settled one speaks for both sides."""
    least, most, latest = lower_confidence_bound(rival.log_zs, alpha, 0.01), math.inf, rival.latest
    if not forward and rival.settled and latest.count >= TUNING.pilot_replicas:
        error = math.sqrt(max(rival.variance, latest.relative_variance) / latest.count)
        reach = error * student_quantile(latest.count - 1, 1 - alpha / 2)
        least, most = max(least, latest.log_mean - reach), latest.log_mean + reach
    return least - rounding, most + rounding
