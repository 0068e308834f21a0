"""`sample`: independent draws, certified draws, or one run of the declared chain."""

from dataclasses import replace

import numpy as np

from tallywalk import limits
from tallywalk.analysis.starting import NO_STATE, first_lanes, first_state, moves_in_step
from tallywalk.analysis.states import Samples
from tallywalk.chains.chain import Chain
from tallywalk.chains.moves import declared
from tallywalk.chains.population import population_at
from tallywalk.errors import Inconclusive, SpecError
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.options import DELTA, EPSILON, require_fraction, require_whole
from tallywalk.solver.answer import basis_of, reason_of
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.turns import Solver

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


def draw(model: Model, query: Query, n: int) -> tuple[Array, str]:
    """`states[n, variable]` from the solver, and in words what they are."""
    solver = Solver(model, replace(query, samples=n, observables={})).solve()
    if any(task.is_empty for task in solver.tasks):
        raise Inconclusive(NO_STATE)
    if any(task.open_questions for task in solver.tasks):
        raise Inconclusive(reason_of(solver))
    drawn = {task: task.answers["samples"] for task in solver.tasks}
    hardest = max(
        drawn, key=lambda task: (not str(drawn[task].basis).startswith("perfect"), not task.part.model.is_free)
    )
    return solver.split.states(n, [np.asarray(each.states) for each in drawn.values()]), str(
        basis_of(solver, drawn[hardest])
    )


def _trajectory(whole: Part, query: Query, n: int) -> tuple[Array, str]:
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
