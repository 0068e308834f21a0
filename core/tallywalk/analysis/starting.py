"""Valid states for `sample`, `optimize` and `diagnose` to begin with: the spec's, searched for, or drawn."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from tallywalk.budget import Budget
from tallywalk.chains.chain import Chain
from tallywalk.chains.population import Population
from tallywalk.errors import Inconclusive, SpecError
from tallywalk.exact import find_state
from tallywalk.model import Model, Proposal
from tallywalk.model.factors import Array
from tallywalk.solver.answer import basis_of, reason_of
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.turns import Solver
from tallywalk.tuning import TUNING

NO_STATE = "it is proved that no state has positive weight (Z = 0)"
ORDERED, TYPICAL = 3, 6  # of the starts that lie far apart
FEW_TYPICAL, MOST_TYPICAL = 64, 1024  # samples to compare runs with; fewer could show little
TYPICAL_VALUES = 2**22
SEARCH_WORK = 5e7


def require_no_hidden(model: Model) -> None:
    if len(model.hidden):
        hint = "Leave out `count_over` to study the chain on all the variables."
        raise SpecError("a chain moves hidden variables too, so its law is not the projected one", hint=hint)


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


def draw(model: Model, query: Query, n: int) -> tuple[Array, str]:
    """`states[n, variable]` from the solver, and in words what they are."""
    solver = Solver(model, replace(query.narrowed(()), samples=n)).solve()
    if any(task.is_empty for task in solver.tasks):
        raise Inconclusive(NO_STATE)
    if any(task.open_questions for task in solver.tasks):
        raise Inconclusive(reason_of(solver))
    drawn = {task: task.answers["samples"] for task in solver.tasks}
    hardest = max(
        drawn, key=lambda task: (not str(drawn[task].basis).startswith("perfect"), not task.part.model.is_free)
    )
    states = solver.split.states(n, [np.asarray(each.states) for each in drawn.values()])
    return states, str(basis_of(solver, drawn[hardest]))


def typical_states(whole: Part, query: Query) -> Array:
    """As many of the solver's samples as are cheap, and perhaps none. They can reach a mode that no chain would."""
    model, work = whole.model, 2 * TUNING.cheap_work
    loose, states = replace(query, epsilon=0.5, proposal=Proposal()), np.zeros((0, model.variable_count), np.int64)
    with suppress(Inconclusive):
        states, basis = draw(model, replace(loose, budget=(trial := Budget(work, whole.clock))), TYPICAL)
        # The trial ran a first look of replicas, and a further draw takes at most two more.
        affordable = MOST_TYPICAL if basis.startswith("perfect") else TUNING.first_look / 2 * work / (1 + trial.spent)
        if (count := int(min(affordable, MOST_TYPICAL, TYPICAL_VALUES / max(1, model.variable_count)))) >= FEW_TYPICAL:
            states = draw(model, replace(loose, budget=Budget(2 * work, whole.clock)), count)[0]
    return states


def dispersed_states(whole: Part, first: Array, typical: Array, count: int) -> Array:
    """`first`, ordered states, states typical of the target, and searched ones, as far as each kind can be had."""
    model = whole.model
    ends = np.unique(np.linspace(0, model.sizes.max() - 1, ORDERED).astype(np.int64))
    ordered = np.minimum(ends[:, None], model.sizes - 1)
    states = [first, *ordered[model.log_weights(ordered) > -np.inf], *typical[:TYPICAL]]
    states += other_states(whole, count - len(states), SEARCH_WORK)
    return np.array(states)[np.arange(count) % len(states)]


def first_lanes(population: Population) -> Array:
    """One particle of each tile, as [tile, variable]. These are independent chains under any scan."""
    return population.particles.x[:, : population.shape.rows, 0].copy()


def moves_in_step(chain: Chain) -> int:
    """A step is one move under random scan, and one sweep under systematic scan."""
    return max(1, chain.sweep) if chain.proposal.scan == "systematic" else 1
