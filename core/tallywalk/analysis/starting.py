"""What `sample`, `optimize` and `diagnose` begin with: a Job, a valid state, and a population that holds it."""

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.population import Population, Shape
from tallywalk.chains.target import Target
from tallywalk.clock import Clock, Progress, Stopped
from tallywalk.compiler.spec import Spec
from tallywalk.counting import Ground, open_job
from tallywalk.errors import Inconclusive
from tallywalk.estimators.job import Job
from tallywalk.exact import find_state
from tallywalk.model.factors import Array
from tallywalk.options import CountOptions
from tallywalk.reductions.context import Context, generator

NO_STATE = "it is proved that no state has positive weight (Z = 0)"
SEARCH_WORK = 1e15  # in effect, until time runs out


@contextmanager
def opened(spec: Spec, ground: Ground, options: CountOptions, progress: Progress | None) -> Iterator[Job]:
    """Within it, running out of time raises `Inconclusive`."""
    clock = Clock(options.time_limit, progress)
    try:
        with open_job(spec, ground(clock), options, clock) as job:
            yield job
    except Stopped as stop:
        raise Inconclusive(str(stop)) from None


@contextmanager
def started(
    spec: Spec, ground: Ground, seed: int | None, time_limit: float, jobs: int | None, progress: Progress | None
) -> Iterator[Job]:
    """As `opened`, for a command that needs a valid state. The spec's reduction is for `count` alone."""
    options = CountOptions(seed=seed, time_limit=time_limit, jobs=jobs, reduction="auto")
    with opened(spec, ground, options, progress) as job:
        if job.context.model.log_constant == -math.inf:
            raise Inconclusive(NO_STATE)
        yield job


def first_state(job: Job) -> Array:
    """`state.initial`, or else a state found by search."""
    if job.grounded.initial is not None:
        return job.grounded.initial
    context = job.context
    context.clock.report("searching for a valid state")
    search = find_state(context.model, generator(context.seed, "start"), SEARCH_WORK, context.clock)
    if search.state is None:
        raise Inconclusive(NO_STATE if search.exhausted else "no valid state was found")
    return search.state


def other_states(context: Context, count: int, work: float, *purpose: Hashable) -> list[Array]:
    """Up to `count` valid states, from searches of at most `work` each."""
    rng, states = generator(context.seed, "starts", *purpose), list[Array]()
    while len(states) < count and (state := find_state(context.model, rng, work, context.clock).state) is not None:
        states.append(state)
    return states


def population_at(target: Target, states: Array, tiles: int, rng: np.random.Generator, clock: Clock) -> Population:
    """Ready to move. `states` is one state, or one for each particle."""
    population = Population(Shape.of(target.model), tiles, rng, clock)
    population.load(states)
    population.refresh_totals(target)
    return population


def first_lanes(population: Population) -> Array:
    """One particle of each tile, as [tile, variable]. These are independent chains under any scan."""
    return population.particles.x[:, : population.shape.rows, 0].copy()


def moves_in_step(chain: Chain) -> int:
    """A step is one move under random scan, and one sweep under systematic scan."""
    return max(1, chain.sweep) if chain.proposal.scan == "systematic" else 1
