"""The `particles` engine: race the candidates, replicate the winner until its interval is narrow, and challenge it.

The interval is looked at only after 32, 64, 128, ... replicas. Pilot runs never enter it.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import replace

from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive
from tallywalk.paths.burn_in import remembered_stage
from tallywalk.paths.choices import candidates
from tallywalk.paths.descent import Descents
from tallywalk.paths.replicas import Replicas
from tallywalk.sampling.draws import watching_likeness, with_draws
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.race import Race
from tallywalk.sampling.refining import Refiner, is_seconded
from tallywalk.sampling.rivals import Rivals, require_precision
from tallywalk.sampling.strata import trusted_race
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

BETHE = "Bethe's approximation, by belief propagation"
Finish = Callable[[Replicas, Evidence], Evidence]


def start(part: Part, query: Query) -> Turns:
    require_precision(part, query)
    part.clock.report("preparing")
    if query.reduction in ("auto", "add_variables") and not part.model.compiled:
        log_z, work = part.propagation.central.log_mass, part.propagation.work
        query.budget.record(work)
        yield Evidence(log_z=log_z if log_z > -math.inf else None, basis=BETHE, forecast=TUNING.quiet_starts * work)
    finish = with_draws if query.samples else lambda replicas, estimate: estimate
    if query.reduction == "auto":
        race = yield from trusted_race(part, query)
        yield from estimate_by(race, Rivals(part, query, race), finish)
    else:
        yield from estimate_by(Race(query, *candidates(part, query)), Rivals(part, query), finish)


engine = Engine(start, "empirical", ("z", "samples", "observables", "marginals"), "particles")


def estimate_by(race: Race, rivals: Rivals, finish: Finish) -> Turns:
    """`finish` adds to an answer whatever else is read from its replicas."""
    while leader := (yield from race.run()):
        if found := (yield from _main_run(race, leader, finish)):
            replicas, estimate = found
            if (yield from is_seconded(race, leader, replicas)):
                yield finish(replicas, (yield from rivals.challenge(estimate, replicas.path.forward, leader)))
            leader.refute()
    raise Inconclusive(race.evidence().doubt or "every path was refuted, unconfirmed or too large for memory")


def _main_run(race: Race, pilot: Pilot, finish: Finish) -> Generator[Evidence, None, tuple[Replicas, Evidence] | None]:
    """Replicas with narrow intervals, and what they say. None if they show that the pilot was wrong."""
    candidate, effort = pilot.candidate, _effort(race, pilot)
    replicas = pilot.fresh(watching_likeness(candidate, candidate.main_path(effort)))
    so_far, refiner = replace(race.evidence(pilot), plan=replicas.path.labels), Refiner(replicas)
    allowed, needed = math.log1p(candidate.query.epsilon), 0.0
    while True:
        more = max(TUNING.first_look, replicas.count)
        yield replace(so_far, forecast=more * replicas.work)
        replicas.extend(more, f"counting by {candidate.reduction}", needed)
        if isinstance(candidate, Descents) and (label := remembered_stage(replicas)):
            if (patience := 2 * candidate.patience) > TUNING.growth**2:
                raise Inconclusive(f"the chain does not mix: at '{label}' its samples still depend on their start")
            candidate.patience = patience
            return None
        if not (so_far := replicas.evidence(candidate.reduction, candidate.name)).interval:
            pilot.adopt(effort, replicas)
            return None
        so_far, unrefined = yield from refiner.read(so_far)
        if max(unrefined, excess := float(replicas.half_widths(candidate.query.delta)[-1]) / allowed) <= 1:
            return replicas, so_far
        so_far = finish(replicas, so_far) if candidate.query.curve else so_far  # its points, should time run out
        needed = 2 ** math.ceil(math.log2(replicas.count * excess**2))
        others = [race.cost(other) for other in race.ranking() if other.settled and other is not pilot]
        if (needed - replicas.count) * replicas.work > TUNING.growth * min(others, default=math.inf):
            pilot.adopt(effort, replicas)  # its pilot was calm by luck
            return None


def _effort(race: Race, pilot: Pilot) -> float:
    """Enough that the interval closes between the first two looks, unless that is more than a replica needs."""
    unit_variance = pilot.variance * pilot.effort
    enough = race.replicas_per_variance * unit_variance / (1.5 * TUNING.first_look)
    effort = max(pilot.effort, min(enough, max(TUNING.roomy_tiles, unit_variance / TUNING.calm_variance)))
    while not pilot.candidate.path(effort).fits:
        effort = max(pilot.effort, effort / 1.3)
    return effort
