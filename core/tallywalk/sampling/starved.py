"""Values that hardly any particle takes. A run says nothing of their weight, so they get runs of their own.

A look-ahead that overrates one regime starves the other, and every order and annealing can share the mistake.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import islice, product

import numpy as np

from tallywalk.model import Sum, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import owners, scopes
from tallywalk.paths.add_variables import AddVariables
from tallywalk.paths.mixture import Mixture
from tallywalk.presolve.small_sums import as_table
from tallywalk.sampling.draws import Pick
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.witnesses import WitnessedRace
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.part import Part
from tallywalk.tuning import TUNING

Values = tuple[Array, Array]  # some variables, and a value of each
DRAWS, STARVED, LOST = 200, 0.005, 0.04  # so many unrelated draws starve a value with the larger share once in 300
ALWAYS_TRIED = 3  # whatever they cost
COMBINATIONS = 40  # of the values of the first hubs
UNTRIED = "values that its particles never took have yet to be tried"


def lost_values(part: Part, race: WitnessedRace, winner: Pilot) -> Generator[Evidence, None, Values | None]:
    """Starved values that turn out to hold a share of Z that the particles should have shown, if any are found."""
    if race.is_proved:
        return None
    budget, log_lost = race.query.budget, winner.latest.log_mean + math.log(LOST)
    until = budget.spent + TUNING.pilot_share * (sum(pilot.work for pilot in race.pilots) + TUNING.rival_work)
    rough, so_far = replace(race.query.narrowed(()), epsilon=1.0), replace(race.evidence(), doubt=UNTRIED)
    for number, values in enumerate(_tries(part, _typical_states(part, race, winner))):
        if number >= ALWAYS_TRIED and budget.spent > until:
            break
        budget.record(TUNING.head_start / 10)
        if (held := part.narrowed(part.model.given(*values), number)).lifted.model.log_constant == -math.inf:
            continue
        trial = WitnessedRace(held, rough)
        for turn in trial.run():
            best = trial.best
            if trial.tried and (
                not best or best.settled or best.latest.log_mean + best.variance < log_lost or budget.spent > until
            ):
                break
            yield replace(so_far, forecast=turn.forecast)
        if trial.best and trial.best.latest.log_mean > log_lost:
            return values
    return None


def halves(part: Part, values: Values) -> list[Part]:
    """The states that have all these values, and the others."""
    model = part.model
    terms = Tables.of(((v,), 1 * (np.arange(model.sizes[v]) != value)) for v, value in zip(*values))
    misses = Sum(terms, 1, len(terms))
    if len(terms) == 1 or math.prod(model.sizes[values[0]].tolist()) <= TUNING.first_i_bound:
        others = replace(model, tables=model.tables + Tables.of([as_table(misses)]))
    else:
        others = replace(model, sums=(*model.sums, misses))
    return [part.narrowed(model.given(*values), "with"), part.narrowed(others, "without")]


def _typical_states(part: Part, race: WitnessedRace, winner: Pilot) -> Array:
    pilot = winner
    if isinstance(winner.candidate, Mixture):  # whose branches keep no states
        pilot = min(race.witnesses, key=lambda one: one.replica_work)
    candidate, count = pilot.candidate, part.model.variable_count
    path = candidate.with_states(pilot.effort) if isinstance(candidate, AddVariables) else candidate.path(pilot.effort)
    replicas = max(TUNING.pilot_replicas, math.ceil(DRAWS * pilot.variance))  # a replica is worth 1 / variance draws
    path = path.then(Pick(count, 2 * DRAWS / replicas, pilot.latest.log_mean - path.log_base))
    reading = pilot.fresh(path).extend(replicas, "cross-checking").reading("draws")
    return reading[1] if reading else np.zeros((0, count), np.uint16)


def _tries(part: Part, states: Array) -> Iterator[Values]:
    """The more factors read a variable, the more it can change, so the starved values of such hubs come first.

    A regime may need all of those at once, or a combination of values that are each common.
    """
    sizes, starts, few = part.model.sizes, starts_of(part.model.sizes), STARVED * len(states)
    degrees, counts = np.bincount(scopes(part.model)[1], minlength=len(sizes)), np.zeros(starts[-1], np.int64)
    for state in states:
        counts[starts[:-1] + state] += 1
    literals = np.flatnonzero((counts <= few) & (part.lifted.unary[: starts[-1]] > -np.inf))
    literals = literals[np.argsort(-degrees[owners(sizes)[literals]], kind="stable")]
    variables, is_hub = owners(sizes)[literals], degrees > np.median(degrees)
    values = literals - starts[variables]
    chosen = np.flatnonzero(is_hub[variables] | ~is_hub[variables].any())
    if len(together := chosen[np.unique(variables[chosen], return_index=True)[1]]) > 1:
        yield variables[together], values[together]
    singles = ((variables[[place]], values[[place]]) for place in range(len(literals)))
    yield from islice(singles, 1)
    hubs = np.argsort(-degrees, kind="stable")[: is_hub.sum()]
    hubs = hubs[np.cumsum(np.log(sizes[hubs])) <= math.log(COMBINATIONS)]
    for joint in product(*(np.flatnonzero(counts[starts[hub] : starts[hub + 1]] > few) for hub in hubs)):
        if len(hubs) > 1 and (states[:, hubs] == joint).all(axis=1).sum() <= few / COMBINATIONS:
            yield hubs, np.array(joint)
    yield from singles
