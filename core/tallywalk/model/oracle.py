"""A SAT solver whose work is counted. MapleSAT keeps to a budget of conflicts, which Glucose can overrun by seconds."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from tallywalk.budget import Budget
from tallywalk.model.factors import Array

CLAUSE_WORK, CALL_WORK = 2e3, 2e4
CONFLICT_WORK, CONFLICT_WORK_A_BOOLEAN, SOLUTION_WORK_A_BOOLEAN = 3e4, 2, 250
WORK_A_CALL = 5e7  # between looks at the clock


class Oracle:
    """Booleans are numbered from 1, and a clause lists them with their signs."""

    def __init__(self, clauses: Iterable[list[int]], budget: Budget) -> None:
        from pysat.solvers import Maplesat

        self._solver, waiting = Maplesat(), iter(clauses)
        while some := list(islice(waiting, 10_000)):
            budget.record(CLAUSE_WORK * (10 + len(some)))
            self.add(some)

    def add(self, clauses: list[list[int]]) -> None:
        self._solver.append_formula(clauses)

    def prefer(self, literals: Array) -> None:
        self._solver.set_phases(literals.tolist())

    def ask(self, assumed: Sequence[int], work: float, budget: Budget) -> bool | None:
        """Whether the clauses can hold with these literals; None if `work` is too little. What it learns is kept."""
        solver, until = self._solver, budget.spent + work
        conflict_work = CONFLICT_WORK + CONFLICT_WORK_A_BOOLEAN * solver.nof_vars()
        while (left := until - budget.spent) > 0:
            before = solver.accum_stats()["conflicts"]
            solver.conf_budget(1 + int(min(WORK_A_CALL, left) / conflict_work))
            answer = solver.solve_limited(assumed, expect_interrupt=True)
            found = SOLUTION_WORK_A_BOOLEAN * solver.nof_vars() * bool(answer)
            budget.record(CALL_WORK + found + conflict_work * (solver.accum_stats()["conflicts"] - before))
            if answer is not None:
                return bool(answer)
        return None

    def solution(self) -> Array:
        """The literal that holds, for each Boolean up to the last that it has met."""
        return np.array(self._solver.get_model(), np.int64)
