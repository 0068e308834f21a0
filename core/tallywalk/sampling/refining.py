"""What a main run reads besides Z: how good that is so far, and whether a witness reads the same."""

import math
from collections.abc import Generator, Hashable, Sequence
from dataclasses import replace

from tallywalk.model.factors import Array
from tallywalk.paths.add_variables import AddVariables
from tallywalk.paths.path import Action
from tallywalk.paths.readings import readers
from tallywalk.paths.replicas import Replicas
from tallywalk.sampling.averages import Moments, marginals, read_apart
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.race import Race
from tallywalk.sampling.tails import Tails
from tallywalk.sampling.witnesses import WitnessedRace
from tallywalk.solver.evidence import Evidence
from tallywalk.tuning import TUNING

MARGINAL_SHARE = 0.2  # of epsilon
UNREFINED = "{} still too uncertain"


class Refiner:
    def __init__(self, replicas: Replicas) -> None:
        self.replicas, self.query, self.stage = replicas, replicas.query, len(replicas.path.labels) - 1
        self.tails = Tails(replicas, self.stage)

    def read(self, estimate: Evidence) -> Generator[Evidence, None, tuple[Evidence, float]]:
        """The estimate with the readings, and the factor by which the worst of their intervals is too wide."""
        query, excesses = self.query, dict[str, float]()
        if query.marginals:
            chances, error = marginals(self.replicas, self.stage) or (None, math.inf)
            estimate = replace(estimate, marginals=chances, marginal_error=error)
            excesses["the marginals are"] = error / (MARGINAL_SHARE * query.epsilon)
        if query.observables and (moments := Moments.read(self.replicas, self.stage, query.observables)):
            estimate = replace(estimate, observables=moments.averages())
            excesses["the observables are"] = moments.half_width / query.epsilon
            if query.derived:
                # More samples would shrink the allowance for the unseen. A tilted count may cost as much as they would.
                for name in self.tails.uncounted(moments) if self._excess(moments, None) <= 2 else ():
                    if (excess := self._excess(moments, self.tails.reaches(moments), math.inf)) <= 2:
                        break
                    for turn in self.tails.count(moments, name, excess * self.replicas.count * self.replicas.work):
                        yield replace(estimate, forecast=turn.forecast, doubt="no tail is confirmed yet")
                reaches = self.tails.reaches(moments)
                estimate = replace(estimate, derived=moments.derived(query.derived, reaches))
                excesses["the derived values are"] = self._excess(moments, reaches)
        worst = max(excesses, key=excesses.__getitem__, default="")
        excess = excesses.get(worst, 0.0)
        return replace(estimate, doubt=UNREFINED.format(worst)) if excess > 1 else estimate, excess

    def _excess(self, moments: Moments, reaches: Array | None, endless: float = 0.0) -> float:
        """A value that may be 0 needs only its variances refined. With no bound on the unseen, the seen counts."""
        formulas, excesses = self.query.derived, [0.0]
        seen, allowed = (moments.derived(formulas, own) for own in (None, reaches))
        pairs = [(seen[name], allowed[name]) for name in formulas if not seen[name].low <= 0 <= seen[name].high]
        variances = {
            str(variance.reads): variance
            for name, formula in formulas.items()
            if seen[name].low <= 0 <= seen[name].high
            for variance in formula.variances
        }
        pairs += zip(*(moments.derived(variances, own).values() for own in (None, reaches)))
        if not all(math.isfinite(own.high - own.low) for own in seen.values()):
            return math.inf
        for plain, own in pairs:
            if not math.isfinite(own.high - own.low):
                own, excesses = plain, [*excesses, endless]
            if own.value:
                half_width = max(own.high - own.value, own.value - own.low) / abs(own.value)
                excesses.append(half_width * (1 + self.query.epsilon) / self.query.epsilon)
        return max(excesses)


def is_seconded(race: Race, leader: Pilot, replicas: Replicas) -> Generator[Evidence, None, bool]:
    """Whether a witness reads what the main run did."""
    query, stage = replicas.query, len(replicas.path.labels) - 1
    if not (actions := readers(query, replicas.part.model.sizes, stage)):
        return True
    return (yield from reads_alike(race, leader, replicas, actions, [("means", stage), ("marginals", stage)]))


def reads_alike(
    race: Race, leader: Pilot, replicas: Replicas, actions: Sequence[Action], names: Sequence[Hashable]
) -> Generator[Evidence, None, bool]:
    """A lost mode that is too light to show in Z can still move a mean. So the cheapest other witness reads too."""
    if not isinstance(race, WitnessedRace) or race.is_proved:
        return True
    others = [pilot for pilot in race.witnesses if race.kind(pilot) != race.kind(leader)]
    if not (witness := min(others, key=race.cost, default=None)):
        return True
    candidate, effort = witness.candidate, witness.effort
    path = candidate.with_states(effort) if isinstance(candidate, AddVariables) else candidate.path(effort)
    second = witness.fresh(path.then(*actions))
    count = max(TUNING.first_look, int(TUNING.pilot_share * replicas.count * replicas.work / second.work))
    yield Evidence(forecast=count * second.work)
    second.extend(count, "cross-checking")
    return not any(read_apart(replicas, second, name) for name in names)
