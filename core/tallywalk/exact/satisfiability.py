"""The tables and Sums of a model in normal form as clauses, for a solver that learns from its conflicts."""

from itertools import combinations

import numpy as np

from tallywalk.budget import Budget, TooCostly
from tallywalk.exact.layers import Layer, layers_of
from tallywalk.model import Model
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.network import tables_with_zeros
from tallywalk.model.oracle import CLAUSE_WORK, Oracle
from tallywalk.model.patterns import must_differ, zero_boxes

CLAUSE_BYTES, AXIS_WORK = 250, 3e4
FEW_VALUES = 6  # that exclude each other in pairs, with no Booleans to help


class Encoding:
    """A Boolean for each literal and for each state between the layers of a Sum.

    The assignments of `literals` that extend to a solution are just the valid states. A two-valued variable's are one
    Boolean and its negation. With `rng`, they are numbered at random.
    """

    def __init__(self, model: Model, budget: Budget, rng: np.random.Generator | None = None) -> None:
        tables, ranks = tables_with_zeros(model.tables), np.arange(model.variable_count)
        budget.spend(5e3 * sum(len(factor.terms) for factor in model.sums))
        chains = [layers_of(factor, ranks) for factor in model.sums]
        zeros = np.array([np.isinf(array).sum() for array in tables.arrays], np.int64)[tables.ids].sum()
        edges = sum((layer.before + 8) * len(set(layer.shifts.tolist())) for chain in chains for layer in chain)
        clauses = float(zeros) + edges + 3 * model.sizes.sum() + 3 * len(tables)
        budget.require(CLAUSE_WORK * clauses, CLAUSE_BYTES * clauses)
        self.model, self.budget, self.starts, self.clauses = model, budget, starts_of(model.sizes), list[list[int]]()
        is_own = np.ones(self.starts[-1], bool)
        is_own[pairs := self.starts[:-1][model.sizes == 2]] = False
        self.booleans, self.literals = int(is_own.sum()), np.zeros(len(is_own), np.int64)
        self.literals[is_own] = 1 + (rng.permutation(self.booleans) if rng else np.arange(self.booleans))
        self.literals[pairs] = -self.literals[pairs + 1]
        for variable in np.flatnonzero(model.sizes != 2).tolist():
            self._add_exactly_one(self._literals_of(variable).tolist())
        literals, starts = self.literals.tolist(), self.starts.tolist()
        patterns = {id(array): self._pattern(array) for array in tables.arrays}
        for scope, array in tables:
            own = patterns[id(array)]
            self._add([[sign * literals[starts[scope[axis]] + value] for axis, value, sign in each] for each in own])
        for chain in chains:
            self._add_chain(chain)

    def _pattern(self, array: Array) -> list[list[tuple[int, int, int]]]:
        """A clause for each box of zeros, as (axis, value, sign): some variable lies outside the box."""
        if must_differ(array) and np.isinf(array).sum() == min(array.shape):
            return [[(0, value, -1), (1, value, -1)] for value in range(min(array.shape))]
        clauses = []
        for box in zero_boxes(array):
            self.budget.spend(array.ndim * AXIS_WORK + array.size)
            sides = ((mask, -1) if mask.sum() == 1 < len(mask) else (~mask, 1) for mask in box)
            clauses.append([(k, int(at), sign) for k, (mask, sign) in enumerate(sides) for at in np.flatnonzero(mask)])
        return clauses

    def _literals_of(self, variable: int) -> Array:
        return self.literals[self.starts[variable] : self.starts[variable + 1]]

    def _fresh(self, count: int) -> list[int]:
        self.booleans += count
        return list(range(self.booleans - count + 1, self.booleans + 1))

    def _add(self, clauses: list[list[int]]) -> None:
        self.budget.record(CLAUSE_WORK * (1 + len(clauses)))
        self.clauses += clauses

    def _add_exactly_one(self, literals: list[int]) -> None:
        if len(literals) <= FEW_VALUES:
            self._add([literals, *([-one, -other] for one, other in combinations(literals, 2))])
            return
        seen = [literals[0], *self._fresh(len(literals) - 1)]  # whether this or an earlier value holds
        clauses = [literals]
        for earlier, flag, literal in zip(seen, seen[1:], literals[1:]):
            clauses += [-earlier, flag], [-literal, flag], [-flag, earlier, literal], [-earlier, -literal]
        self._add(clauses)

    def _add_chain(self, chain: list[Layer]) -> None:
        """A state and a value imply the next state. The values that shift alike share their clauses."""
        states = self._fresh(1)
        self.clauses.append(states)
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


class Solver(Encoding):
    def __init__(self, model: Model, rng: np.random.Generator, budget: Budget) -> None:
        super().__init__(model, budget, rng)
        self.oracle, self.clauses = Oracle(self.clauses, budget), []
        seconds = self.literals[self.starts[:-1][model.sizes == 2]]
        self.oracle.prefer(np.where(rng.random(len(seconds)) < 0.5, 1, -1) * seconds)

    def solve(self, budget: Budget, assumed: Array | None = None) -> bool:
        """Whether the clauses can hold. After TooCostly, another call goes on from where this one stopped."""
        if (answer := self.oracle.ask([] if assumed is None else assumed.tolist(), budget.left, budget)) is None:
            raise TooCostly
        return answer

    def state(self) -> Array:
        """The solution that `solve` found."""
        truths, found = np.zeros(self.booleans + 1, bool), self.oracle.solution()
        truths[found[found > 0]] = True
        return np.flatnonzero(truths[np.abs(self.literals)] == (self.literals > 0)) - self.starts[:-1]
