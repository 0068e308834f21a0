"""`sample`: independent draws, certified draws, or one run of the declared chain."""

from dataclasses import replace

import numpy as np

from tallywalk import limits
from tallywalk.analysis.starting import draw, first_lanes, first_state, moves_in_step, require_no_hidden
from tallywalk.analysis.states import Samples
from tallywalk.chains.chain import Chain
from tallywalk.chains.moves import declared
from tallywalk.chains.population import population_at
from tallywalk.errors import SpecError
from tallywalk.model.factors import Array
from tallywalk.options import DELTA, EPSILON, require_fraction, require_whole
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query

REPORT_EVERY = 1024


def sample(whole: Part, query: Query, n: int, certify: bool, tv: float | None, trajectory: bool) -> Samples:
    """Only a theorem can promise a distance, so `tv` implies `certify`."""
    require_whole("the number of samples", 0 if n is None else n, 1)
    require_fraction("tv", tv)
    n, certify = int(n), certify or tv is not None
    if certify and trajectory:
        raise SpecError("a trajectory cannot be certified", hint="Its states depend on one another, and on the start.")
    if n * max(1, whole.model.variable_count) > limits.SAMPLED_VALUES:
        cause = f"samples times variables would pass the limit of {limits.SAMPLED_VALUES:,}"
        raise SpecError(cause, hint="Draw several smaller batches, each with a seed of its own.")
    query = replace(
        query, epsilon=EPSILON, delta=DELTA, tv=tv or query.tv, guarantee="certified" if certify else "empirical"
    )
    states, basis = _trajectory(whole, query, n) if trajectory else draw(whole.model, query, n)
    return Samples(whole.model, states, f"{basis}; seed {query.seed}", query.seed)


def _trajectory(whole: Part, query: Query, n: int) -> tuple[Array, str]:
    require_no_hidden(whole.model)
    chain = Chain(whole.target, declared(whole.model, query.proposal))
    population = population_at(chain.target, first_state(whole, query), 1, whole.generator("trajectory"), whole.clock)
    states = np.zeros((n, whole.model.variable_count), np.uint16)
    for step in range(n):
        if step % REPORT_EVERY == 0:
            whole.clock.report("walking", step / n)
        states[step] = first_lanes(population)[0]
        population.move(chain, chain.target.full, moves_in_step(chain))
    unit = "sweep" if chain.proposal.scan == "systematic" else "move"
    return states, f"consecutive states of the {chain.name} chain, one {unit} apart, which are not independent"
