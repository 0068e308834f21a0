"""Simplifying clauses: backbones, variables that stand for the values of one, and those that are defined or hidden.

Resolution removes a variable and keeps just the assignments of the rest that some value of it extends. That leaves Z as
it is if the variable is hidden, or if it has no weight and the others define it (Lagniez, Lonca and Marquis 2016).
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tallywalk.budget import Budget
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.flat import scopes
from tallywalk.model.restriction import EMPTY
from tallywalk.presolve.entailment import backbone, defined_by_the_rest
from tallywalk.presolve.formula import Clause, take_clauses, with_clauses
from tallywalk.presolve.rewriting import Rewritten
from tallywalk.tuning import TUNING

CLAUSE_WORK, COMPARISON_WORK = 2e4, 150.0
MOST_PAIRS = 400  # of clauses to resolve on one variable; past this the formula nearly always grows
LONG = 8  # literals; a longer resolvent is no table


def simplify_clauses(model: Model, budget: Budget) -> Rewritten | None:
    if not (taken := take_clauses(model)):
        return None
    clauses, rest = taken
    budget.record(CLAUSE_WORK * len(clauses))
    if (fixed := backbone(clauses, budget)) is None:
        return Rewritten(EMPTY.model)
    negated, (_, read) = {-literal for literal in fixed}, scopes(replace(rest, tables=rest.tables.wide))
    formula = Formula((clause - negated for clause in clauses if clause.isdisjoint(fixed)), model.hidden, budget)
    tied = set((read + 1).tolist())
    groups = formula.one_hot_groups(tied)
    frozen = tied.union((rest.tables.variables + 1).tolist(), *(map(abs, group) for group in groups), map(abs, fixed))
    formula.eliminate(frozen)
    if shown := defined_by_the_rest(formula.clauses, formula.hidden, budget):
        unsure = formula.hidden - shown
        formula.hidden = unsure.union(*(own for group in groups if (own := set(map(abs, group))) & unsure))
        formula.eliminate(frozen)
    rest = replace(rest, hidden=np.array(sorted(formula.hidden), np.int64) - 1)
    left = [*formula.clauses, *(frozenset([literal]) for literal in fixed)]
    written, steps = with_clauses(rest, left, [variable - 1 for variable, _ in formula.steps], groups), formula.steps

    def way_back(states: Array, rng: np.random.Generator) -> Array:
        states = written.way_back(states, rng)
        for variable, needing in reversed(steps):
            states[:, variable - 1] = 0
            for literals in map(np.array, map(list, needing)):
                states[(states[:, abs(literals) - 1] != (literals > 0)).all(axis=1), variable - 1] = 1
        return states

    return Rewritten(written.model, way_back, len(clauses) > len(rest.tables.wide) + len(rest.sums))


class Formula:
    """Variables go by their positive literals. Each of `steps` has one that is gone, and the clauses that had that."""

    def __init__(self, clauses: Iterable[Clause], hidden: Array, budget: Budget) -> None:
        self.hidden, self.budget, self.clauses = set((hidden + 1).tolist()), budget, set[Clause]()
        self.steps: list[tuple[int, list[Clause]]] = []
        self._holding: dict[int, set[Clause]] = defaultdict(set)
        for clause in clauses:
            self._add(clause)

    def _add(self, clause: Clause) -> None:
        self.clauses.add(clause)
        for literal in clause:
            self._holding[literal].add(clause)

    def _remove(self, clause: Clause) -> None:
        self.clauses.remove(clause)
        for literal in clause:
            self._holding[literal].remove(clause)

    def one_hot_groups(self, tied: set[int]) -> list[list[int]]:
        """Clauses whose literals exclude each other in pairs, with no variable in two of them or among the `tied`."""
        groups, used = [], set(tied)
        for clause in sorted((own for own in self.clauses if len(own) > 2), key=len, reverse=True):
            pairs = (frozenset((-a, -b)) for a in clause for b in clause if a < b)
            if all(pair in self.clauses for pair in pairs) and used.isdisjoint(variables := set(map(abs, clause))):
                if variables <= self.hidden or variables.isdisjoint(self.hidden):
                    groups.append(sorted(clause, key=abs))
                    used |= variables
        return groups

    def eliminate(self, frozen: set[int]) -> None:
        """In rounds, those in the fewest clauses first, while any goes without adding to the clauses."""
        waiting, until = set(map(abs, self._holding)), self.budget.spent + TUNING.cheap_work / 2
        while waiting:
            pairs = {v: len(self._holding[v]) * len(self._holding[-v]) for v in waiting - frozen}
            waiting = set()
            for variable in sorted(pairs, key=pairs.__getitem__):
                if self.budget.spent > until:
                    return
                waiting |= self._resolve_on(variable)

    def _resolve_on(self, variable: int) -> set[int]:
        """Returns the variables whose clauses changed."""
        ups, downs = list(self._holding[variable]), list(self._holding[-variable])
        own, both = ups + downs, {variable, -variable}
        if not own or len(ups) * len(downs) > MOST_PAIRS or not ((ups and downs) or variable in self.hidden):
            return set()
        usable = [clause for clause in own if variable in self.hidden or self.hidden.isdisjoint(map(abs, clause))]
        gate = self._gate([(clause - both, clause) for clause in usable]) if ups and downs else None
        if gate is None and variable not in self.hidden:
            return set()
        self.budget.record(CLAUSE_WORK + 10 * COMPARISON_WORK * len(ups) * len(downs))
        # Where a gate defines the variable, the resolvents between its other clauses follow from the rest.
        merged = ((up | down) - both for up in ups for down in downs if not gate or up in gate or down in gate)
        resolvents = {clause for clause in merged if not any(-literal in clause for literal in clause)}
        if len(resolvents) > len(own) or max(map(len, resolvents), default=1) > max(LONG, *map(len, own)):
            return set()
        if frozenset() in resolvents:  # Z = 0, which is for propagation to find
            return set()
        for clause in own:
            self._remove(clause)
        for clause in sorted(resolvents, key=len, reverse=True):
            rarest = min((self._holding[literal] for literal in clause), key=len)
            self.budget.record(CLAUSE_WORK / 4 + COMPARISON_WORK * len(rarest))
            if not any(other <= clause for other in rarest):
                for weaker in [other for other in rarest if clause < other]:
                    self._remove(weaker)
                self._add(clause)
        self.steps.append((variable, ups))
        return {abs(literal) for clause in own for literal in clause}

    def _gate(self, pairs: list[tuple[Clause, Clause]]) -> set[Clause] | None:
        """Of (remainder, clause), some clauses whose remainders cannot all hold. Those never allow both values."""

        def refute(pairs: list[tuple[Clause, Clause]], budget: Budget) -> set[Clause] | None:
            budget.spend(2 * COMPARISON_WORK * (10 + len(pairs)))
            if not pairs:
                return None
            shortest, source = min(pairs, key=lambda pair: len(pair[0]))
            used, tried = {source}, set[int]()
            for literal in shortest:
                false = tried | {-literal}
                left = [(rest - false, own) for rest, own in pairs if not any(-one in rest for one in false)]
                if (core := refute(left, budget)) is None:
                    return None
                used, tried = used | core, tried | {literal}
            return used

        return self.budget.attempt(10 * CLAUSE_WORK, lambda budget: refute(pairs, budget))
