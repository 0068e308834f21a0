"""Independent draws from a Model's law: from a list of its states where that is quick, and otherwise by particles."""

from dataclasses import replace

import numpy as np

from tallywalk.analysis.listing import MOST_CELLS, list_states
from tallywalk.analysis.particle_draws import draw_by_particles
from tallywalk.analysis.starting import NO_STATE
from tallywalk.errors import Inconclusive
from tallywalk.estimators.race import Race
from tallywalk.estimators.runner import Runner
from tallywalk.estimators.statistics import normalised
from tallywalk.model import Proposal
from tallywalk.model.factors import Array
from tallywalk.model.simplify import components
from tallywalk.reductions.context import Context, generator
from tallywalk.wording import counted

MOST_LISTED = 20_000  # at the first attempt
LISTING_WORK = 3e7


def draw(context: Context, runner: Runner, n: int) -> tuple[Array, str]:
    """`states[n, variable]`, and in words what they are. Independent parts of the model are drawn apart."""
    parts = components(context.model) if context.model.variable_count else []
    if len(parts) <= 1:
        return _draw_part(context, runner, n)
    states, bases = np.zeros((n, context.model.variable_count), np.uint16), []
    seeds = generator(context.seed, "parts").integers(2**62, size=len(parts)).tolist()
    for (variables, model), seed in zip(parts, seeds):
        states[:, variables], basis = _draw_part(
            replace(context, model=model, seed=seed, proposal=Proposal()), runner, n
        )
        bases.append((not basis.startswith("perfect"), len(variables), basis))
    return states, f"{len(parts):,} independent parts were drawn apart; for the hardest, {max(bases)[2]}"


def _draw_part(context: Context, runner: Runner, n: int) -> tuple[Array, str]:
    listing = _Listing(context)
    try:
        listing.attempt(LISTING_WORK, MOST_LISTED)
        return draw_by_particles(context, runner, n, listing)
    except _Listed as listed:
        states = listed.states
    if not len(states):
        raise Inconclusive(NO_STATE)
    law = normalised(context.model.log_weights(states))
    chosen = generator(context.seed, "listed").choice(len(states), n, p=law)
    basis = f"perfect samples, from a list of the {counted(len(states), 'valid state')}"
    return states.astype(np.uint16)[chosen], basis


class _Listed(Exception):
    def __init__(self, states: Array) -> None:
        self.states = states


class _Listing:
    """Tries to list the valid states, with work that grows with that of sampling, and raises `_Listed` with them."""

    def __init__(self, context: Context) -> None:
        self.context, self.work = context, 0.0

    def attempt(self, work: float, most: int) -> None:
        self.work = work
        if (states := list_states(self.context.model, self.context.clock, most, work)) is not None:
            raise _Listed(states)

    def __call__(self, race: Race) -> None:
        work = race.cost(leader) if (leader := race.leader()) else race.work
        if work >= 4 * self.work:
            self.attempt(work, MOST_CELLS)
