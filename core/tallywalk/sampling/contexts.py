"""Finding the contexts that a pilot's particles starve.

A regime shows in the values of a variable, in the entries of a table, or in the joint values of hubs: variables that
more factors read than most.
"""

import math
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from tallywalk.lookahead.mean_field import PLAIN_STARTS, MeanField
from tallywalk.model import Model, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import owners, scopes
from tallywalk.paths.add_variables import AddVariables
from tallywalk.presolve.small_sums import MOST_ENTRIES
from tallywalk.sampling.draws import Pick
from tallywalk.sampling.pilot import Pilot
from tallywalk.solver.part import Part
from tallywalk.tuning import TUNING

DRAWS, STARVED = 200, 0.005  # so many unrelated draws starve a value that has 4% of Z once in 300 times
KINDS = 16  # of table


class Context(NamedTuple):
    """The states that pass all of `masks`. The particles gave it the share `seen`, and `reads` factors depend on it."""

    masks: Tables
    seen: float
    reads: int


def typical_states(part: Part, pilot: Pilot) -> Array:
    candidate, count = pilot.candidate, part.model.variable_count
    path = candidate.with_states(pilot.effort) if isinstance(candidate, AddVariables) else candidate.path(pilot.effort)
    variance = pilot.variance if pilot.settled else 0.0  # a replica is worth 1 / variance draws
    replicas = max(TUNING.pilot_replicas, math.ceil(DRAWS * variance))
    path = path.then(Pick(count, 2 * DRAWS / replicas, pilot.latest.log_mean - path.log_base))
    reading = pilot.fresh(path).extend(replicas, "cross-checking").reading("draws")
    return reading[1] if reading else np.zeros((0, count), np.uint16)


def degrees_of(model: Model) -> Array:
    return np.bincount(scopes(model)[1], minlength=model.variable_count)


def starved_contexts(part: Part, states: Array, degrees: Array) -> Iterator[Context]:
    """Mean field's, then all on hubs at once, then each by how many factors read it and so how much it can change."""
    sizes, starts, few = part.model.sizes, starts_of(part.model.sizes), STARVED * len(states)
    counts = np.zeros(starts[-1], np.int64)
    for state in states:
        counts[starts[:-1] + state] += 1
    possible = np.split(part.lifted.unary[: starts[-1]] > -np.inf, starts[1:-1])
    singles = np.unique(owners(sizes)[(counts <= few) & np.concatenate(possible)]).tolist()
    kinds, is_hub = _one_of_each_kind(part.model.tables.wide), degrees > np.median(degrees)
    reads = dict.fromkeys(kinds, 1) | _hub_scopes(part.model, is_hub) | {(v,): degrees[v] for v in singles}

    def context(scope: tuple[int, ...]) -> Context | None:
        seen = np.zeros(sizes[list(scope)], np.int64)
        np.add.at(seen, tuple(states[:, scope].T), 1)
        is_starved = (seen <= few) & reduce(np.logical_and.outer, [possible[v] for v in scope]) & kinds.get(scope, True)
        share = seen[is_starved].sum() / max(1, len(states))
        masks = Tables.of([(scope, np.where(is_starved, 0.0, -np.inf))])
        return Context(masks, share, reads[scope]) if is_starved.any() and 3 * share < 1 else None

    ranked = sorted(reads, key=lambda scope: (-reads[scope], len(scope)))
    on_hubs = [own for scope in ranked if is_hub[list(scope)].all() and (own := context(scope))]
    others = [own for scope in ranked if not is_hub[list(scope)].all() and (own := context(scope))]
    yield from _mean_field_context(part, states, is_hub, degrees)
    if len(together := [own for own in on_hubs if own.reads > 1] or [own for own in others if own.reads > 1]) > 1:
        yield Context(Tables.of(table for own in together for table in own.masks), 0.0, together[-1].reads)
    yield from on_hubs + others


def _mean_field_context(part: Part, states: Array, is_hub: Array, degrees: Array) -> Iterator[Context]:
    """Mean field underrates just what Hölder weights overrate, so its best optimum leans the other way.

    The context holds the hubs where that optimum and the particles differ, however common each value is alone.
    """
    if not is_hub.any() or not len(states):
        return
    field, hubs = MeanField(part.lifted, part.generator("leaning"), part.clock), np.flatnonzero(is_hub)
    law = max((optimum.law for optimum in islice(field.optima(), PLAIN_STARTS + 3)), key=field.table_bound)
    laws = np.split(law, starts_of(part.lifted.model.sizes)[1:-1])
    matches = (laws[hub][states[:, hub]] > 0.5 for hub in hubs)
    differing = {hub: own for hub, own in zip(hubs.tolist(), matches) if laws[hub].max() > 0.5 > own.mean()}
    if differing and 3 * (share := float(np.all(list(differing.values()), axis=0).mean())) < 1:
        masks = Tables.of(((hub,), np.where(laws[hub] > 0.5, 0.0, -np.inf)) for hub in differing)
        yield Context(masks, share, int(degrees[list(differing)].min()))


def _one_of_each_kind(tables: Tables) -> dict[tuple[int, ...], Array]:
    """The entries that some tables allow. A regime can be a relation between common values that are on no hub."""
    firsts = np.unique(tables.ids, return_index=True)[1][:KINDS]
    return {scope: array > -np.inf for scope, array in tables.select(firsts) if array.size <= MOST_ENTRIES}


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
