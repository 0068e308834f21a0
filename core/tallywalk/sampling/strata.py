"""Where Sums can make phases, the space is covered by construction: Z is added up over windows of their totals.

Agreement is worth little there, because look-ahead and annealing lose the same phase. Each stratum that could matter
has a witnessed race of its own, and the path that answers deals its particles among their winners.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tallywalk.bounds.windows import Layer
from tallywalk.errors import Inconclusive
from tallywalk.exact.search import search_within
from tallywalk.paths.candidate import Candidate
from tallywalk.paths.mixture import branching
from tallywalk.paths.path import Path
from tallywalk.result import Check
from tallywalk.sampling.cases import covering
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.race import Race
from tallywalk.sampling.starved import halves, log_starved, lost_context
from tallywalk.sampling.witnesses import WitnessedRace
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import normalised
from tallywalk.tuning import TUNING

MOST_VALUES = 3.5e6  # in the domains of all strata together, since each keeps its own model and paths
BOUND = "mini-buckets in each stratum"
UNSETTLED = "a stratum that could matter has no confirmed estimate"


def trusted_race(part: Part, query: Query) -> Generator[Evidence, None, Race]:
    """The race of `auto`, whose winner has earned the right to answer."""
    if (layers := covering(part, query)) is None:
        winner = yield from (race := WitnessedRace(part, query)).run()
        if not winner or not (masks := (yield from lost_context(part, race, winner))):
            return race
        layers = (Layer(half, math.inf, rest, 0.0) for half, rest in zip(halves(part, masks), (math.inf, -math.inf)))
    strata, log_upper = yield from _survey(layers, part, query)
    pilots = [pilot for stratum in strata if (pilot := stratum.winner or stratum.race.best)]
    return Race(query, [Strata(part, query, pilots, log_upper)] if pilots else [], [])


class Stratum:
    """`log_doubt` is the most that it might weigh, until it has a winner. If that lost a regime, `halves` take over."""

    def __init__(self, part: Part, log_bound: float, query: Query) -> None:
        self.race, self.log_bound, self._may_be_empty = WitnessedRace(part, query), log_bound, True
        self._search = partial(search_within, part.model, part.generator("search"))
        self.winner: Pilot | None = None
        self.halves: list[Part] = []
        self._log_starved: float | None = None
        self._turns = self._run(part)
        self.forecast = next(self._turns).forecast
        self.advance()

    def _run(self, part: Part) -> Generator[Evidence, None, Pilot | None]:
        if (winner := (yield from self.race.run())) and (masks := (yield from lost_context(part, self.race, winner))):
            self.halves = [half for half in halves(part, masks) if half.lifted.model.log_constant > -math.inf]
        return winner if self.halves or not winner else (yield from self.race.backed(winner))

    def advance(self) -> None:
        try:
            self.forecast = next(self._turns).forecast
        except StopIteration as end:
            self.winner, self.forecast = end.value, math.inf
        best = self.winner or self.race.best
        self.log_z = best.latest.log_mean if best else -math.inf
        if not best and self._may_be_empty:  # dead particles prove nothing, but a complete search does
            work = TUNING.head_start + sum(pilot.work for pilot in self.race.pilots)
            if search := self.race.query.budget.attempt(work, self._search):
                self._may_be_empty, self.log_bound = False, -math.inf if search.state is None else self.log_bound
        # A run's ln Z is typically low by half its variance, which is itself measured low.
        shortfall = min((pilot.variance for pilot in self.race.tried), default=math.inf) + TUNING.mode_margin / 2
        if best and self._log_starved is None and self.log_z + shortfall < self.log_bound and not self.winner:
            self._log_starved = log_starved(best.candidate.part, self.race, best)
        log_seen = max(self.log_z, -math.inf if self._log_starved is None else self._log_starved)
        log_most = min(self.log_bound, log_seen + shortfall if best else math.inf)
        self.log_doubt = -math.inf if self.winner else log_most


def _survey(
    layers: Iterator[Layer], part: Part, query: Query
) -> Generator[Evidence, None, tuple[list[Stratum], float]]:
    """Work on whatever could hide the most, until all that is unconfirmed is a tenth of epsilon."""
    strata, log_rest = list[Stratum](), math.inf
    rough = replace(query, epsilon=1.0, log_bounds=Query.log_bounds)
    while True:
        log_z = float(np.logaddexp.reduce([stratum.log_z for stratum in strata]))
        log_upper = float(np.logaddexp.reduce([log_rest, *(stratum.log_bound for stratum in strata)]))
        log_slight = log_z + math.log(query.epsilon / 10)
        worst = max(strata, key=lambda stratum: stratum.log_doubt, default=None)
        if worst and log_rest <= min(worst.log_doubt, log_slight - math.log(2)):
            forecast = worst.forecast
        else:
            worst, forecast = None, 0.0
        yield Evidence(
            log_z=log_z if log_z > -math.inf else None,
            bounds=(Check(BOUND, "upper", log_upper),),
            basis=f"pilots in {len(strata):,} strata",
            forecast=forecast if forecast < math.inf else 0.0,
            doubt=UNSETTLED,
        )
        if np.logaddexp.reduce([log_rest, *(stratum.log_doubt for stratum in strata)]) <= log_slight:
            return strata, log_upper
        if forecast == math.inf or len(strata) * part.model.sizes.sum() > MOST_VALUES:
            raise Inconclusive(UNSETTLED)
        if worst:
            worst.advance()
            if worst.halves:
                strata = [
                    *(own for own in strata if own is not worst),
                    *(Stratum(half, worst.log_bound, rough) for half in worst.halves),
                ]
            continue
        stratum, log_bound, log_rest, work = next(layers)
        query.budget.record(work)
        if stratum and stratum.lifted.model.log_constant > -math.inf:
            strata.append(Stratum(stratum, log_bound, rough))


@dataclass(eq=False)
class Strata(Candidate):
    """A stratum's tiles go by the root of its share of Z, which keeps the light ones in view."""

    pilots: list[Pilot]
    log_upper: float

    def __post_init__(self) -> None:
        self.log_masses = np.array([pilot.latest.log_mean for pilot in self.pilots])
        self.heaviest = self.pilots[int(self.log_masses.argmax())].candidate
        self.reduction = self.heaviest.reduction

    @property
    def detail(self) -> str:
        return f"strata: {len(self.pilots):,}; in the heaviest, {self.heaviest.detail}"

    @property
    def bounds(self) -> tuple[Check, ...]:
        return (Check(BOUND, "upper", self.log_upper),)

    def path(self, effort: float) -> Path:
        paths = [pilot.candidate.path(pilot.effort) for pilot in self.pilots]
        tiles = np.sqrt(np.exp(self.log_masses - self.log_masses.max())) * [path.segments[0].tiles for path in paths]
        log_base, labels = float(self.log_masses.max()), ["the heaviest stratum", f"{len(paths):,} strata"]
        path = branching(self.part, self.query, paths, normalised(np.log(tiles + 1e-6)), log_base, labels)
        return path.with_tiles(effort * tiles.sum())
