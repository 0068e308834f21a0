"""What `sample`, `optimize` and `diagnose` begin with: a Query, and valid states."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tallywalk.chains.chain import Chain
from tallywalk.chains.population import Population
from tallywalk.clock import Clock, Progress, Stopped
from tallywalk.compiler.spec import Spec
from tallywalk.counting import Ground, open_query
from tallywalk.errors import Inconclusive
from tallywalk.exact import find_state
from tallywalk.model.factors import Array
from tallywalk.options import CountOptions
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query

NO_STATE = "it is proved that no state has positive weight (Z = 0)"


@contextmanager
def opened(
    spec: Spec, ground: Ground, options: CountOptions, progress: Progress | None
) -> Iterator[tuple[Part, Query]]:
    """The whole model as one Part. Within this, running out of time raises `Inconclusive`."""
    clock = Clock(options.time_limit, progress)
    try:
        with open_query(spec, grounded := ground(clock), options, clock) as query:
            yield Part(grounded.model, query.seed, clock), query
    except Stopped as stop:
        raise Inconclusive(str(stop)) from None


@contextmanager
def started(spec: Spec, ground: Ground, progress: Progress | None, **options: object) -> Iterator[tuple[Part, Query]]:
    """As `opened`, for a command that needs a valid state. The spec's reduction and estimator are for `count` alone."""
    with opened(spec, ground, CountOptions(reduction="auto", **options), progress) as (whole, query):  # type: ignore[arg-type]
        if whole.model.log_constant == -math.inf:
            raise Inconclusive(NO_STATE)
        yield whole, replace(query, estimator=None)


def first_state(whole: Part, query: Query) -> Array:
    """`state.initial`, or else a state found by a search that only the clock can end."""
    if query.initial is not None:
        return query.initial
    whole.clock.report("searching for a valid state")
    if (search := find_state(whole.model, whole.generator("start"), 1e15, whole.clock)).state is None:
        raise Inconclusive(NO_STATE if search.exhausted else "no valid state was found")
    return search.state


def other_states(whole: Part, count: int, work: float) -> list[Array]:
    """Up to `count` valid states, from searches of at most `work` each."""
    rng, states = whole.generator("starts"), list[Array]()
    while len(states) < count and (state := find_state(whole.model, rng, work, whole.clock).state) is not None:
        states.append(state)
    return states


def first_lanes(population: Population) -> Array:
    """One particle of each tile, as [tile, variable]. These are independent chains under any scan."""
    return population.particles.x[:, : population.shape.rows, 0].copy()


def moves_in_step(chain: Chain) -> int:
    """A step is one move under random scan, and one sweep under systematic scan."""
    return max(1, chain.sweep) if chain.proposal.scan == "systematic" else 1
