"""Finding one state of positive weight, or proving that there is none.

Short backtracking runs come first, since one dive solves most models. Then come arguments by counting, and then a SAT
solver and longer runs take turns.
"""

from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from tallywalk.budget import Budget
from tallywalk.clock import Clock
from tallywalk.contract.extension import Engine
from tallywalk.exact.backtracking import HIGHEST, LOWEST, RANDOM, WINDOW, Backtracking
from tallywalk.exact.normal_form import lifted, normal_form
from tallywalk.exact.refutation import has_crowded_clique, is_refuted
from tallywalk.exact.satisfiability import Solver
from tallywalk.lookahead.mean_field import MeanField
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.network import has_zeros
from tallywalk.model.ordering import sweep_order
from tallywalk.model.restriction import EMPTY
from tallywalk.result import Check
from tallywalk.solver.evidence import Evidence, Turns, attempts
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query

FIRST_FAILURES = 50
FIRST_WORK = 2e7


@dataclass(frozen=True, eq=False)
class Search:
    """`state` holds each variable's position in its domain. `exhausted` means it is proved that Z = 0."""

    state: Array | None = None
    exhausted: bool = False


def start(part: Part, query: Query) -> Turns:
    """A proof that Z = 0, or else a lower bound from the states around a valid one."""
    if has_zeros(part.model):
        rng = part.generator("search")
        search = yield from attempts(query, partial(search_within, part.model, rng), decisive=True)
        if (state := search.state) is None:
            yield Evidence(bounds=(Check("search", "upper", -np.inf),))
        elif len(part.model.hidden):
            log_weight = float(part.model.log_weights(state[None])[0])
            yield Evidence(bounds=(Check("one valid state", "lower", log_weight - part.rounding),))
        else:
            log_bound = MeanField(part.target, rng, part.clock).from_state(state).log_bound - part.rounding
            yield Evidence(bounds=(Check("the states around a valid one", "lower", log_bound),))


engine = Engine(start, projects=True)


def find_state(model: Model, rng: np.random.Generator, budget: float, clock: Clock) -> Search:
    """A random valid state, though not a uniform one. Given enough `budget`, it ends with a state or a proof."""
    return Budget(budget, clock).attempt(budget, partial(search_within, model, rng)) or Search()


def search_within(model: Model, rng: np.random.Generator, budget: Budget) -> Search:
    """As `find_state`, but raises TooCostly rather than return neither."""
    if model.log_constant == -np.inf:
        return Search(exhausted=True)
    variable_count, model = model.variable_count, lifted(model, budget)
    runs = Restarts(model, rng)
    search = runs.run(budget, 1) or runs.run(budget, len(runs.STYLES), FIRST_WORK)
    if search is None:
        search = _search_hard(model, runs, rng, budget)
    return search if search.state is None else Search(search.state[:variable_count])


def _search_hard(model: Model, runs: "Restarts", rng: np.random.Generator, budget: Budget) -> Search:
    if budget.attempt(budget.left / 4, partial(has_crowded_clique, model)):
        return Search(exhausted=True)
    form, solver = budget.attempt(budget.left / 4, partial(normal_form, model)), None
    if form is not None:
        if form is EMPTY or budget.attempt(budget.left / 2, partial(is_refuted, form.model)):
            return Search(exhausted=True)
        solver = budget.attempt(budget.left / 3, partial(Solver, form.model, rng))
    while True:
        turn = max(FIRST_WORK, budget.spent / 2)
        if solver is not None and form is not None:
            satisfiable = budget.attempt(2 * turn, solver.solve)
            if satisfiable is False:
                return Search(exhausted=True)
            if satisfiable:
                state = form.old_states(solver.state()).astype(np.int64)
                if (runs.search.plugins.log_weights(state[None]) > -np.inf).all():
                    return Search(state)
                solver = None
        search = runs.run(budget, 2**62, turn)
        if search is not None:
            return search


class Restarts:
    """Backtracking runs in several styles, each allowed a few more failures than the last."""

    # The order, the value tried first, and how far along the order the next variable may be. Always taking an end of
    # the domain is the greedy algorithm, which finds spanning trees and matchings where random values thrash.
    STYLES = (
        ("declared", RANDOM, WINDOW),
        ("shuffled", LOWEST, WINDOW),
        ("sweep", RANDOM, 1),
        ("shuffled", HIGHEST, WINDOW),
        ("declared", HIGHEST, 1),
        ("sweep", HIGHEST, 1),
        ("declared", LOWEST, 1),
        ("shuffled", RANDOM, WINDOW),
    )

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.model, self.rng, self.search = model, rng, Backtracking(model, 1)
        self.numbers = count()
        self.orders = {"declared": np.arange(model.variable_count)}

    def run(self, budget: Budget, most_runs: int, work: float = np.inf) -> Search | None:
        """Up to `most_runs` runs; but after one of each style, none is begun once `work` is spent."""
        began, search = budget.spent, self.search
        for _, number in zip(range(most_runs), self.numbers):
            order, policy, window = self.STYLES[number % len(self.STYLES)]
            failures = int((FIRST_FAILURES + self.model.variable_count) * 1.5 ** (number // len(self.STYLES)))
            search.restart(self._order(order, budget), policy, window, int(self.rng.integers(2**62)))
            while search.failures < failures and not search.finished:
                for state in search.advance(budget, failures):
                    return Search(state)
            if search.finished:
                return Search(exhausted=True)
            if budget.spent - began > work and number >= len(self.STYLES):
                break
        return None

    def _order(self, name: str, budget: Budget) -> Array:
        budget.spend(3e4 + 30 * self.model.variable_count)
        if name == "shuffled":
            return self.rng.permutation(self.model.variable_count)
        if name not in self.orders:
            budget.spend(5e5 + 500 * len(self.model.tables.variables))
            self.orders[name] = sweep_order(self.model)
        return self.orders[name]
