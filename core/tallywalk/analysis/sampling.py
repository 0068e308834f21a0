"""`sample`: independent draws, certified draws, or one run of the declared chain."""

import numpy as np

from tallywalk import limits
from tallywalk.analysis.draws import draw
from tallywalk.analysis.starting import first_lanes, first_state, moves_in_step, population_at
from tallywalk.analysis.states import Samples
from tallywalk.chains.chain import Chain
from tallywalk.chains.moves import declared
from tallywalk.errors import SpecError
from tallywalk.estimators.job import Job
from tallywalk.model.factors import Array
from tallywalk.options import require_fraction, require_whole
from tallywalk.reductions.context import generator

REPORT_EVERY = 1024


def sample(job: Job, n: int, certify: bool, tv: float | None, trajectory: bool) -> Samples:
    """Only a theorem can promise a distance, so `tv` implies `certify`."""
    require_whole("the number of samples", 0 if n is None else n, 1)
    require_fraction("tv", tv)
    context, n, certify = job.context, int(n), certify or tv is not None
    if certify and trajectory:
        raise SpecError("a trajectory cannot be certified", hint="Its states depend on one another, and on the start.")
    if n * max(1, context.model.variable_count) > limits.SAMPLED_VALUES:
        cause = f"samples times variables would pass the limit of {limits.SAMPLED_VALUES:,}"
        raise SpecError(cause, hint="Draw several smaller batches, each with a seed of its own.")
    if trajectory:
        states, basis = _trajectory(job, n)
    elif certify:
        from tallywalk.certify import sample_certified

        states, basis = sample_certified(context, job.runner, n, tv)
    else:
        states, basis = draw(context, job.runner, n)
    return Samples(context.model, states, f"{basis}; seed {context.seed}", context.seed)


def _trajectory(job: Job, n: int) -> tuple[Array, str]:
    context = job.context
    chain = Chain(context.target, declared(context.model, context.proposal))
    population = population_at(chain.target, first_state(job), 1, generator(context.seed, "trajectory"), context.clock)
    states = np.zeros((n, context.model.variable_count), np.uint16)
    for step in range(n):
        if step % REPORT_EVERY == 0:
            context.clock.report("walking", step / n)
        states[step] = first_lanes(population)[0]
        population.move(chain, chain.target.full, moves_in_step(chain))
    unit = "sweep" if chain.proposal.scan == "systematic" else "move"
    return states, f"consecutive states of the {chain.name} chain, one {unit} apart, which are not independent"
