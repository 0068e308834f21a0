"""A projection that is not rare: draw the counted variables independently, and ask a SAT solver if the rest can follow.

Each is drawn by its own weights, and a trial also has to pass every other weight, taken as a share of its peak. Z is a
known constant times the chance of a success, and the successes are perfect samples.
"""

import math
from dataclasses import replace

import numpy as np

from tallywalk.certify.gamma_scheme import gamma_estimate, successes_needed
from tallywalk.contract.extension import Engine
from tallywalk.exact.normal_form import normal_form
from tallywalk.exact.projections import solver_for
from tallywalk.lookahead.slopes import profile
from tallywalk.model.factors import Array, spans
from tallywalk.model.simplify import unary_log_weights
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

BATCH = 64
METHOD = "draws that a SAT solver checks"


def start(part: Part, query: Query) -> Turns:
    if not len(part.model.hidden):
        return
    solver, budget, rng = (yield from solver_for(part, query)), query.budget, part.generator("checked draws")
    model, needed = solver.model, query.samples or successes_needed(query.epsilon, query.delta)
    shown = np.flatnonzero(~model.is_hidden)
    unary, firsts = unary_log_weights(model), solver.starts[shown]
    weights = model.tables.wide.weighted
    sums = [own for own in model.sums if own.log_weights is not None and not model.is_hidden[own.terms.variables].any()]
    log_peak = sum(array.max() for _, array in weights) + sum(profile(own)[1].max() for own in sums)
    weighing = replace(model, tables=weights, sums=tuple(sums), log_constant=-float(log_peak))
    trials, accepted = 0, list[Array]()
    while len(accepted) < needed:
        # Its forecast is the work to finish, so that where successes are rare the other engines go first.
        yield Evidence(forecast=budget.spent * (needed - len(accepted)) / (1 + len(accepted)) * (trials > 0))
        until = 2 * budget.spent + TUNING.head_start
        while len(accepted) < needed and budget.spent < until:
            budget.record(BATCH * 100.0 * (len(unary) + len(weights)))
            states = np.zeros((BATCH, model.variable_count), np.int64)
            for size in np.unique(model.sizes[shown]):
                own = shown[model.sizes[shown] == size]
                scores = unary[spans(solver.starts[own], model.sizes[own])].reshape(-1, size)
                states[:, own] = (scores + rng.gumbel(size=(BATCH, *scores.shape))).argmax(axis=2)
            for state, passes in zip(states, -rng.exponential(size=BATCH) < weighing.log_weights(states)):
                trials += len(accepted) < needed
                if passes and len(accepted) < needed and solver.solve(budget, solver.literals[firsts + state[shown]]):
                    accepted.append(solver.state()[: part.model.variable_count * bool(query.samples)])
    if query.samples:
        states = part.kept(normal_form)(budget).old_states(np.array(accepted))
        yield Evidence(query.guarantee, basis=f"perfect samples, by {METHOD}", states=states)
    log_c = math.fsum([*np.logaddexp.reduceat(unary, solver.starts[:-1])[shown], log_peak])
    yield replace(gamma_estimate(part, query, log_c, needed, trials, METHOD), guarantee=query.guarantee)


engine = Engine(start, "empirical", ("z", "samples"), projects=True)
