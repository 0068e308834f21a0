"""Exact answers that turn up on the way to an estimate."""

import math

from tallywalk.estimators.race import Race
from tallywalk.exact import Exact, count_exactly, find_state
from tallywalk.reductions.context import Context, generator

FIRST_BUDGET = 2e7
SEARCH_BUDGET = 3e8
LAST_BUDGET = 1e10  # once sampling has given up
SAMPLING_SHARE = 0.2  # of the cost of sampling, which an exact count may use up in trying


class Solved(Exception):
    def __init__(self, exact: Exact) -> None:
        self.exact = exact


class Shortcuts:
    """Tries exact methods on budgets that grow with the work of sampling, and raises `Solved` when one succeeds.

    With `only_zero`, a named method is running, and only a proof that there is nothing to sample may end it.
    """

    def __init__(self, context: Context, only_zero: bool, after_first: bool = False) -> None:
        self.context, self.only_zero, self._budget = context, only_zero, FIRST_BUDGET * after_first

    def attempt(self, budget: float = FIRST_BUDGET, solutions_rare: bool = False) -> None:
        if budget < 4 * self._budget:
            return
        self._budget, context = budget, self.context
        context.clock.check()
        if self.only_zero:
            search = find_state(context.model, generator(context.seed, "search"), budget, context.clock)
            if search.exhausted:
                raise Solved(Exact(-math.inf, "0", "a search that left no state untried", budget))
            self._budget = budget if search.state is None else math.inf
            return
        exact = count_exactly(context.model, budget, context.clock, solutions_rare or budget > SEARCH_BUDGET)
        if exact and not exact.lacks_digits:
            raise Solved(exact)

    def __call__(self, race: Race) -> None:
        if self.only_zero and race.saw_solution:
            return
        leader = race.leader()
        self.attempt(
            SAMPLING_SHARE * race.cost(leader) if leader else max(race.work / 2, FIRST_BUDGET), not race.saw_solution
        )
