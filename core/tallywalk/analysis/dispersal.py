"""Valid states that lie far apart, as starts for chains that are to be compared."""

from dataclasses import replace

import numpy as np

from tallywalk.analysis.starting import other_states
from tallywalk.estimators.race import Race
from tallywalk.estimators.runner import Runner
from tallywalk.model import Proposal
from tallywalk.model.factors import Array
from tallywalk.reductions.context import Context, generator

ORDERED = 3
TYPICAL = 6
RACE_WORK = 1e9
SEARCH_WORK = 5e7


def dispersed_states(context: Context, runner: Runner, first: Array, count: int) -> Array:
    """`first`, ordered states, states typical of the target, and searched ones, as far as each kind can be had.

    The typical ones come from a counting route, which can reach a mode that no search or chain would.
    """
    model = context.model
    ends = np.unique(np.linspace(0, model.sizes.max() - 1, ORDERED).astype(np.int64))
    ordered = np.minimum(ends[:, None], model.sizes - 1)
    states = [first, *ordered[model.log_weights(ordered) > -np.inf], *_typical_states(context, runner)]
    states += other_states(context, count - len(states), SEARCH_WORK)
    return np.array(states)[np.arange(count) % len(states)]


def _typical_states(context: Context, runner: Runner) -> list[Array]:
    context = replace(context, keep_states=True, proposal=Proposal())
    race = Race(context, runner, "auto", 0.5, 0.05)
    pilot = race.run(RACE_WORK) or max(race.tried, key=lambda pilot: pilot.latest.log_mean, default=None)
    if pilot is None:
        return []
    states, schedule = [], pilot.route.schedule(pilot.effort)
    for number in range(TYPICAL):
        rng = generator(context.seed, "typical", number)
        walk = schedule.walk(rng, context.clock, context.device)
        states += list(walk.population.pick(np.array([int(walk.alive)]), np.arange(context.model.variable_count), rng))
    return states
