"""The tables and Sums of a model in normal form as clauses, for a solver that learns from its conflicts."""

import numpy as np

from tallywalk.budget import Budget
from tallywalk.exact.layers import Layer, layers_of
from tallywalk.model import Model
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.network import tables_with_zeros

CLAUSE_WORK, CLAUSE_BYTES = 2e3, 250
CONFLICT_WORK, CONFLICT_WORK_A_BOOLEAN = 3e4, 2
WORK_A_CALL = 5e7


class Solver:
    """A Boolean for each literal and for each state between the layers of a Sum.

    MapleSAT keeps to a budget of conflicts, which Glucose can overrun by seconds.
    """

    def __init__(self, model: Model, rng: np.random.Generator, budget: Budget) -> None:
        tables, ranks = tables_with_zeros(model.tables), np.arange(model.variable_count)
        budget.spend(5e3 * sum(len(factor.terms) for factor in model.sums))
        chains = [layers_of(factor, ranks) for factor in model.sums]
        zeros = np.array([np.isinf(array).sum() for array in tables.arrays], np.int64)[tables.ids].sum()
        edges = sum((layer.before + 8) * len(set(layer.shifts.tolist())) for chain in chains for layer in chain)
        clauses = float(zeros) + edges + 3 * model.sizes.sum() + 3 * len(tables)
        budget.require(CLAUSE_WORK * clauses, CLAUSE_BYTES * clauses)
        from pysat.solvers import Maplesat

        self.solver, self.budget, self.starts = Maplesat(), budget, starts_of(model.sizes)
        self.literals = rng.permutation(int(self.starts[-1])) + 1
        pairs = self.starts[:-1][model.sizes == 2]
        self.literals[pairs + 1] = -self.literals[pairs]
        self.booleans = len(self.literals)
        for variable in np.flatnonzero(model.sizes != 2).tolist():
            self._add_exactly_one(self._literals_of(variable).tolist())
        forbidden = {id(array): np.argwhere(array == -np.inf) for array in tables.arrays}
        for scope, array in tables:
            self._add((-self.literals[self.starts[list(scope)] + forbidden[id(array)]]).tolist())
        for chain in chains:
            self._add_chain(chain)
        phases = np.where(rng.random(len(pairs)) < 0.5, 1, -1) * self.literals[pairs]
        self.solver.set_phases(phases.tolist())

    def _literals_of(self, variable: int) -> Array:
        return self.literals[self.starts[variable] : self.starts[variable + 1]]

    def _fresh(self, count: int) -> list[int]:
        self.booleans += count
        return list(range(self.booleans - count + 1, self.booleans + 1))

    def _add(self, clauses: list[list[int]]) -> None:
        for first in range(0, len(clauses), 10_000):
            self.budget.record(CLAUSE_WORK * (10 + len(clauses[first : first + 10_000])))
            self.solver.append_formula(clauses[first : first + 10_000])

    def _add_exactly_one(self, literals: list[int]) -> None:
        seen = self._fresh(len(literals))  # whether this or an earlier value holds
        clauses = [literals, *([-literal, flag] for literal, flag in zip(literals, seen))]
        for earlier, flag, literal in zip(seen, seen[1:], literals[1:]):
            clauses += [-earlier, flag], [-earlier, -literal]
        self._add(clauses)

    def _add_chain(self, chain: list[Layer]) -> None:
        """A state and a value imply the next state. The values that shift alike share their clauses."""
        states = self._fresh(1)
        self._add([states])
        at_most = chain[-1].log_weights is None and all(layer.least <= layer.shifts.min() for layer in chain)
        for layer in chain:
            following, literals = self._fresh(layer.after), self._literals_of(layer.variable)
            successors, log_weights = layer.table()
            clauses = []
            for shift, value in zip(*np.unique(layer.shifts, return_index=True)):
                members = literals[layer.shifts == shift].tolist()
                # Under an upper bound alone, the least shift may be taken for granted: a higher state implies more.
                if at_most and shift == layer.shifts.min():
                    unless = []
                elif len(members) == 1:
                    unless = [-members[0]]
                else:
                    unless = [-self._fresh(1)[0]]
                    clauses += [[-member, -unless[0]] for member in members]
                for state, successor, log_weight in zip(states, successors[:, value].tolist(), log_weights[:, value]):
                    clauses.append([-state, *unless, *([following[successor]] if log_weight > -np.inf else [])])
            self._add(clauses)
            states = following

    def solve(self, budget: Budget) -> bool:
        """Whether the clauses can hold. After TooCostly, another call goes on from where this one stopped."""
        conflict_work = CONFLICT_WORK + CONFLICT_WORK_A_BOOLEAN * self.booleans
        while True:
            budget.require(10 * conflict_work)
            before = self.solver.accum_stats()["conflicts"]
            self.solver.conf_budget(int(min(WORK_A_CALL, budget.left) / conflict_work))
            answer = self.solver.solve_limited(expect_interrupt=True)
            budget.record(conflict_work * (10 + self.solver.accum_stats()["conflicts"] - before))
            if answer is not None:
                return bool(answer)

    def state(self) -> Array:
        """The solution that `solve` found."""
        truths = np.zeros(self.booleans + 1, bool)
        truths[[literal for literal in self.solver.get_model() if literal > 0]] = True
        return np.flatnonzero(truths[np.abs(self.literals)] == (self.literals > 0)) - self.starts[:-1]
