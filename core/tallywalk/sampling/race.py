"""Choosing among candidate paths by successive halving: each place down the ranking may have half as much work.

Candidates are ranked by work times variance, which effort leaves about the same. The neighbours of the first two join
the field, and take their parent's place until they have run.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import replace

from tallywalk.budget import WORK_PER_SECOND
from tallywalk.paths.candidate import Candidate
from tallywalk.sampling.pilot import Pilot
from tallywalk.solver.evidence import Evidence, Trial
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import reach
from tallywalk.tuning import TUNING


class Race:
    """The `first` candidates always get a pilot run."""

    def __init__(self, query: Query, first: list[Candidate], others: list[Candidate]) -> None:
        self.pilots, self._first, self._followed = [Pilot(each) for each in first + others], len(first), set[Pilot]()
        self.replicas_per_variance = (reach(TUNING.first_look, query.delta) / math.log1p(query.epsilon)) ** 2

    @property
    def tried(self) -> list[Pilot]:
        return [pilot for pilot in self.pilots if pilot.effort]

    def cost(self, pilot: Pilot) -> float:
        """The work that a main run would take."""
        return max(TUNING.first_look, self.replicas_per_variance * pilot.variance) * pilot.replica_work

    def run(self) -> Generator[Evidence, None, Pilot | None]:
        """Pilot until more would not pay. Returns the best settled pilot, if there is one."""
        sunk = 0.0
        while True:
            if not (waiting := [one for one in self.pilots[: self._first] if not one.effort and not one.exhausted]):
                ranking = self.ranking()
                leader = next((pilot for pilot in ranking if pilot.settled), None)
                behind = ranking[ranking.index(leader) + 1 :] if leader else []
                for pilot in ranking[2:]:
                    if pilot is not leader:
                        pilot.candidate.release()
                allowance = TUNING.pilot_share * self.cost(leader) if leader else math.inf
                spent = sum(one.work for one in self.pilots)
                sunk = sunk if leader else spent  # what it took to find a leader is no reason to stop at the first
                options = self.options(lambda _: True, allowance - spent + sunk)
                if not (waiting := [pilot for pilot in options if pilot not in behind and not pilot.is_measured]):
                    return leader
            yield replace(self.evidence(), forecast=waiting[0].next_work)
            self.advance(waiting[0])

    def advance(self, pilot: Pilot, count: int = 0) -> None:
        pilot.advance(count)
        self._set_aside_the_low()

    def ranking(self) -> list[Pilot]:
        """A wild path shows its variance less by its spread than by how low it typically is."""
        reference = max((pilot.typical_log_z - math.sqrt(pilot.variance) for pilot in self.tried), default=-math.inf)

        def score(pilot: Pilot) -> tuple[float, float]:
            shortfall = reference - pilot.typical_log_z if reference > -math.inf and not pilot.settled else 0.0
            variance = max(pilot.variance, 2 * shortfall)
            return max(variance, variance**1.5) * pilot.replica_work, pilot.replica_work

        return sorted((pilot for pilot in self.tried if pilot.candidate.may_answer), key=score)

    def _set_aside_the_low(self) -> None:
        """What a path misses makes it low and leaves it calm."""
        settled = [pilot for pilot in self.pilots if pilot.settled]
        reaches = {pilot: TUNING.clear_gap * pilot.latest.error + TUNING.negligible for pilot in settled}
        floors = [bound.log_bound for pilot in self.tried for bound in pilot.candidate.bounds if bound.side == "lower"]
        floor = max([*floors, *(pilot.latest.log_mean - reaches[pilot] for pilot in settled)], default=-math.inf)
        for pilot in settled:
            if pilot.latest.log_mean + reaches[pilot] < floor:
                pilot.refute()

    def options(self, wanted: Callable[[Pilot], bool], allowance: float = math.inf) -> list[Pilot]:
        """The pilots that are `wanted` and that their place among those affords, the most deserving first."""
        ranking = list(filter(wanted, self.ranking()))
        for pilot in ranking[:2]:
            if allowance > 0 and pilot not in self._followed:
                self._followed.add(pilot)
                near = {candidate.name: candidate for candidate in pilot.candidate.neighbours()}
                self.pilots += [Pilot(near[name], pilot) for name in near if all(name != p.name for p in self.pilots)]
        places = {pilot: place for place, pilot in enumerate(ranking)}
        prices = {
            pilot: pilot.next_work * 2 ** places.get(pilot, places.get(pilot.parent or pilot, 0))
            for pilot in filter(wanted, self.pilots)
            if pilot.candidate.may_answer and not pilot.exhausted
        }
        return sorted((pilot for pilot in prices if prices[pilot] <= allowance), key=prices.__getitem__)

    @property
    def best(self) -> Pilot | None:
        """Estimates err low, so the best so far is the one that is highest for certain."""
        living = [pilot for pilot in self.tried if pilot.estimate.log_z is not None]
        return max(living, key=lambda one: (one.settled, one.latest.log_mean - 2 * one.latest.error), default=None)

    def evidence(self, chosen: Pilot | None = None) -> Evidence:
        estimate = best.estimate if (best := self.best) else Evidence()
        return replace(
            estimate,
            interval=estimate.interval if best and best.settled else None,
            bounds=tuple(bound for pilot in self.tried for bound in pilot.candidate.bounds),
            doubt="no solution seen" if self.tried and all(p.log_zs.max() == -math.inf for p in self.tried) else None,
            trials=tuple(self._trial(pilot, chosen) for pilot in self.pilots),
        )

    def _trial(self, pilot: Pilot, chosen: Pilot | None) -> Trial:
        verdicts = {
            "chosen": pilot is chosen,
            "refuted: below another path": pilot.refutations,
            "less efficient": pilot.settled,
            "too large": pilot.exhausted,
            "not tried": not pilot.effort,
            "too noisy so far": pilot.variance < math.inf,
        }
        verdict = next((words for words, holds in verdicts.items() if holds), "too few solutions seen")
        return Trial(pilot.name, pilot.variance, self.cost(pilot) / WORK_PER_SECOND, verdict)
