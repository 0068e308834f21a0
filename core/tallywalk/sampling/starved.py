"""Contexts that hardly any particle visits. A run says nothing of their weight, so they get runs of their own.

A look-ahead that overrates one regime starves the other, and every order and annealing can share the mistake. A regime
shows in the values of a variable, or in the joint values of the hubs that factors read together.
"""

import math
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from tallywalk.model import Model, Sum, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import owners, scopes
from tallywalk.paths.add_variables import AddVariables
from tallywalk.paths.mixture import Mixture
from tallywalk.presolve.small_sums import MOST_ENTRIES, as_table
from tallywalk.presolve.summing import scope_of
from tallywalk.sampling.draws import Pick
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.witnesses import WitnessedRace
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.part import Part
from tallywalk.tuning import TUNING

DRAWS, STARVED, LOST = 200, 0.005, 0.04  # so many unrelated draws starve a value with the larger share once in 300
ALWAYS_TRIED = 3  # whatever they cost
UNTRIED = "values that its particles never took have yet to be tried"


class Context(NamedTuple):
    """The states that pass all of `masks`. The particles gave it the share `seen`, and `reads` factors depend on it."""

    masks: Tables
    seen: float
    reads: int


def lost_context(part: Part, race: WitnessedRace, winner: Pilot) -> Generator[Evidence, None, Tables | None]:
    """If starved contexts hold more of Z than the particles could have missed by chance, the heaviest's masks."""
    if race.is_proved:
        return None
    keeps_states = not isinstance(winner.candidate, Mixture)
    pilot = winner if keeps_states else min(race.witnesses, key=lambda one: one.replica_work)
    found, query = dict[Tables, float](), race.query
    until = query.budget.spent + TUNING.pilot_share * (sum(one.work for one in race.pilots) + TUNING.rival_work)
    for masks, excess in _trials(part, pilot, winner.latest.log_mean, until):
        if excess > 0:
            found[masks] = excess
        if sum(found.values()) > min(LOST, query.epsilon):
            return max(found, key=found.__getitem__)
        yield replace(race.evidence(), doubt=UNTRIED)
    return None


def halves(part: Part, masks: Tables) -> list[Part]:
    """The states that pass all the masks, and the others."""
    model = part.model
    misses = Sum(replace(masks, arrays=tuple(1 * np.isinf(array) for array in masks.arrays)), 1, len(masks))
    if len(masks) == 1 or math.prod(model.sizes[scope_of(masks)].tolist()) <= TUNING.first_i_bound:
        others = replace(model, tables=model.tables + Tables.of([as_table(misses)]))
    else:
        others = replace(model, sums=(*model.sums, misses))
    return [part.narrowed(replace(model, tables=model.tables + masks), "with"), part.narrowed(others, "without")]


def _trials(part: Part, pilot: Pilot, log_z: float, until: float, depth: int = 0) -> Iterator[tuple[Tables, float]]:
    """Each starved context, and the share of Z by which it passes what was seen of it, with room for chance.

    A trial can starve a regime in its turn, so one on hubs is itself put to the test.
    """
    query, degrees = replace(pilot.candidate.query.narrowed(()), epsilon=1.0), _degrees(part.model)
    for number, context in enumerate(_starved(part, _typical_states(part, pilot), degrees)):
        is_on_hubs = context.reads > np.median(degrees)
        if (number >= ALWAYS_TRIED and query.budget.spent > until) or (depth and not is_on_hubs):
            return
        query.budget.record(TUNING.head_start / 10)
        held = part.narrowed(replace(part.model, tables=part.model.tables + context.masks), number)
        if held.lifted.model.log_constant == -math.inf:
            continue
        trial, allowed = WitnessedRace(held, query), 2 * STARVED + 3 * context.seen
        for _ in trial.run():
            best = trial.best
            is_open = best and not best.settled and best.latest.log_mean + best.variance > log_z + math.log(allowed)
            if trial.tried and (not is_open or query.budget.spent > until):
                break
        if best := trial.best:
            yield context.masks, math.exp(min(best.latest.log_mean - log_z, 0.0)) - allowed
            if is_on_hubs and depth < 2 and number < ALWAYS_TRIED and not trial.is_proved:
                inner = islice(_trials(held, best, log_z, until, depth + 1), ALWAYS_TRIED - depth - 1)
                yield from ((context.masks + masks, excess) for masks, excess in inner)


def _typical_states(part: Part, pilot: Pilot) -> Array:
    candidate, count = pilot.candidate, part.model.variable_count
    path = candidate.with_states(pilot.effort) if isinstance(candidate, AddVariables) else candidate.path(pilot.effort)
    variance = pilot.variance if pilot.settled else 0.0  # a replica is worth 1 / variance draws
    replicas = max(TUNING.pilot_replicas, math.ceil(DRAWS * variance))
    path = path.then(Pick(count, 2 * DRAWS / replicas, pilot.latest.log_mean - path.log_base))
    reading = pilot.fresh(path).extend(replicas, "cross-checking").reading("draws")
    return reading[1] if reading else np.zeros((0, count), np.uint16)


def _degrees(model: Model) -> Array:
    return np.bincount(scopes(model)[1], minlength=model.variable_count)


def _starved(part: Part, states: Array, degrees: Array) -> Iterator[Context]:
    """First all those on hubs at once. Then each, by how many factors read it, since that is how much it can change."""
    sizes, starts, few = part.model.sizes, starts_of(part.model.sizes), STARVED * len(states)
    counts = np.zeros(starts[-1], np.int64)
    for state in states:
        counts[starts[:-1] + state] += 1
    possible = np.split(part.lifted.unary[: starts[-1]] > -np.inf, starts[1:-1])
    singles = np.unique(owners(sizes)[(counts <= few) & np.concatenate(possible)]).tolist()
    reads = _hub_scopes(part.model, is_hub := degrees > np.median(degrees)) | {(v,): degrees[v] for v in singles}

    def context(scope: tuple[int, ...]) -> Context | None:
        seen = np.zeros(sizes[list(scope)], np.int64)
        np.add.at(seen, tuple(states[:, scope].T), 1)
        is_starved = (seen <= few) & reduce(np.logical_and.outer, [possible[v] for v in scope])
        share = seen[is_starved].sum() / max(1, len(states))
        masks = Tables.of([(scope, np.where(is_starved, 0.0, -np.inf))])
        return Context(masks, share, reads[scope]) if is_starved.any() and 3 * share < 1 else None

    ranked = sorted(reads, key=lambda scope: (-reads[scope], len(scope)))
    on_hubs = [own for scope in ranked if is_hub[scope[0]] and (own := context(scope))]
    others = [own for scope in ranked if not is_hub[scope[0]] and (own := context(scope))]
    if len(together := on_hubs or others) > 1:
        yield Context(Tables.of(table for own in together for table in own.masks), 0.0, together[-1].reads)
    yield from on_hubs + others


def _hub_scopes(model: Model, is_hub: Array) -> dict[tuple[int, ...], int]:
    """The sets of hubs that factors read together with other variables, and how many factors do."""
    starts, variables = scopes(model)
    hubs = np.diff(starts_of(is_hub[variables])[starts])
    mixed = np.flatnonzero((hubs > 1) & (hubs < np.diff(starts)))
    read = (variables[starts[factor] : starts[factor + 1]] for factor in mixed)
    found = Counter(tuple(np.unique(own[is_hub[own]]).tolist()) for own in read)
    return {
        scope: n for scope, n in found.items() if n > 1 and math.prod(model.sizes[list(scope)].tolist()) <= MOST_ENTRIES
    }
