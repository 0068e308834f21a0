"""Contexts that hardly any particle visits. A run says nothing of their weight, so they get runs of their own.

A look-ahead that overrates one regime starves the other, and every order and annealing can share the mistake.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from tallywalk.errors import Inconclusive
from tallywalk.model import Sum, Tables
from tallywalk.model.factors import Array
from tallywalk.paths.add_variables import AddVariables
from tallywalk.paths.mixture import Mixture
from tallywalk.presolve.small_sums import as_table
from tallywalk.presolve.summing import scope_of
from tallywalk.sampling.contexts import STARVED, Context, degrees_of, starved_contexts, typical_states
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.warming import log_heavier
from tallywalk.sampling.witnesses import WitnessedRace
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import log_mean, refutes
from tallywalk.tuning import TUNING

LOST = 0.04  # a share of Z that the particles should have shown
ALWAYS_TRIED, NEIGHBOURS = 4, 8  # contexts, whatever they cost; and those beside one that proves heavy
UNTRIED = "values that its particles never took have yet to be tried"
SPREAD = "its particles miss a phase that many variables make together"
ORDERED = "a cold start finds a phase that its particles miss"


def lost_context(part: Part, race: WitnessedRace, winner: Pilot) -> Generator[Evidence, None, Tables | None]:
    """If starved contexts hold more of Z than the particles could have missed by chance, the heaviest's masks."""
    if race.is_proved:
        return None
    keeps_states = not isinstance(winner.candidate, Mixture)
    pilot = winner if keeps_states else min(race.witnesses, key=lambda one: one.replica_work)
    found, query, log_z = dict[Tables, float](), race.query, winner.latest.log_mean
    states, work = (
        typical_states(part, pilot),
        TUNING.pilot_share * (sum(p.work for p in race.pilots) + TUNING.rival_work),
    )
    for context, log_mass in _trials(pilot, states, log_z, query.budget.spent + work):
        if (excess := math.exp(min(log_mass - log_z, 0.0)) - _allowed(context)) > 0:
            found[context.masks] = excess
        if sum(found.values()) > min(LOST, query.epsilon):
            masks = max(found, key=found.__getitem__)
            if _log_fringe(part, query, masks) > np.logaddexp(log_z, log_mass) + math.log(min(LOST, query.epsilon) / 2):
                raise Inconclusive(SPREAD)
            return masks
        yield replace(race.evidence(), doubt=UNTRIED)
    yield from _cold_start(race, states, log_z, work)
    return None


def _cold_start(race: WitnessedRace, states: Array, log_z: float, work: float) -> Turns:
    """Runs go on while they suggest a lost phase. One that ends in another phase may be far too low."""
    guide, log_masses, log_lost = (
        race.pilots[0].candidate,
        [],
        log_z + math.log(min(LOST, race.query.epsilon) + 2 * STARVED),
    )
    assert isinstance(guide, AddVariables)
    for log_mass, is_apart in log_heavier(guide, states, work):
        log_masses.append(log_mass)
        is_near = is_apart and log_mass > log_lost - TUNING.mode_margin / 2
        if is_near or refutes(np.array(log_masses), log_lost, TUNING.false_alarm):
            raise Inconclusive(ORDERED)
        if log_mean(np.array(log_masses)) < log_lost - TUNING.clear_gap / len(log_masses):
            return
        yield replace(race.evidence(), doubt=ORDERED)


def log_starved(part: Part, race: WitnessedRace, pilot: Pilot) -> float:
    """The most that a context on hubs is found to weigh. A low pilot shows that a stratum is light only with this."""
    first, degrees = race.pilots[0].candidate, degrees_of(part.model)
    if race.is_proved or not (
        isinstance(first, AddVariables) and first.tree.splits and degrees.max() > np.median(degrees)
    ):
        return -math.inf
    trials = _trials(pilot, typical_states(part, pilot), pilot.latest.log_mean, 0.0, 1)
    return max((log_mass for _, log_mass in trials), default=-math.inf)


def halves(part: Part, masks: Tables) -> list[Part]:
    """The states that pass all the masks, and the others."""
    model = part.model
    misses = Sum(replace(masks, arrays=tuple(1 * np.isinf(array) for array in masks.arrays)), 1, len(masks))
    if len(masks) == 1 or math.prod(model.sizes[scope_of(masks)].tolist()) <= TUNING.first_i_bound:
        others = replace(model, tables=model.tables + Tables.of([as_table(misses)]))
    else:
        others = replace(model, sums=(*model.sums, misses))
    return [part.narrowed(replace(model, tables=model.tables + masks), "with"), part.narrowed(others, "without")]


def _allowed(context: Context) -> float:
    """The share of Z that it could have by chance, given what was seen."""
    return 2 * STARVED + 3 * context.seen


def _trials(pilot: Pilot, states: Array, log_z: float, until: float, depth: int = 0) -> Iterator[tuple[Context, float]]:
    """Each starved context, with its ln Z. A trial can starve a regime in its turn, so one on hubs is itself tried."""
    part, query = pilot.candidate.part, pilot.candidate.query
    degrees, tried = degrees_of(part.model), 0
    for context in starved_contexts(part, states, degrees):
        is_on_hubs, is_extra = context.reads > np.median(degrees), tried + depth >= ALWAYS_TRIED
        if (depth and (is_extra or not is_on_hubs)) or (is_extra and query.budget.spent > until):
            return
        trial = _race_within(part, query, context.masks, log_z + math.log(_allowed(context)), until)
        if trial and (best := trial.best):
            yield context, best.latest.log_mean
            if is_on_hubs and depth + tried < 2 and not trial.is_proved:
                for inner, log_mass in _trials(
                    best, typical_states(best.candidate.part, best), log_z, until, depth + 1
                ):
                    yield inner._replace(masks=context.masks + inner.masks, seen=context.seen * inner.seen), log_mass
        tried += bool(trial)


def _race_within(part: Part, query: Query, masks: Tables, log_least: float, until: float) -> WitnessedRace | None:
    """Run on while it is unsettled and might reach `log_least`. None if propagation rules the masks out."""
    query.budget.record(TUNING.head_start / 10)
    held = part.narrowed(replace(part.model, tables=part.model.tables + masks), masks.variables.tobytes())
    if held.lifted.model.log_constant == -math.inf:
        return None
    for _ in (trial := WitnessedRace(held, replace(query.narrowed(()), epsilon=1.0))).run():
        best = trial.best
        is_open = best and not best.settled and best.latest.log_mean + best.variance > log_least
        if trial.tried and (not is_open or query.budget.spent > until):
            break
    return trial


def _log_fringe(part: Part, query: Query, masks: Tables) -> float:
    """About the weight of the states that fail just one of many masks. A split would leave those starved."""
    if len(masks) <= 2:
        return -math.inf
    log_masses = []
    for place in (places := np.unique(np.linspace(0, len(masks) - 1, NEIGHBOURS).astype(int))):
        flipped = (
            (scope, np.where(np.isinf(own), 0.0, -np.inf) if k == place else own)
            for k, (scope, own) in enumerate(masks)
        )
        if (trial := _race_within(part, query, Tables.of(flipped), math.inf, 0.0)) and trial.best:
            log_masses.append(trial.best.latest.log_mean)
    return float(np.logaddexp.reduce(log_masses)) + math.log(len(masks) / len(places))
