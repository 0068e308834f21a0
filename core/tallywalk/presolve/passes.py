"""The passes, in order. Each does what it can on a budget, so a large model is never held up for long."""

from functools import partial

import numpy as np

from tallywalk.budget import Budget
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.restriction import restrict
from tallywalk.presolve.cliques import cliques_as_sums
from tallywalk.presolve.definitions import simplify_clauses
from tallywalk.presolve.rewriting import WayBack
from tallywalk.presolve.small_sums import tabulate_small_sums
from tallywalk.presolve.summing import sum_out
from tallywalk.presolve.unused import set_aside_unused


class Presolved:
    """`model` is restricted. Unless `may_sum`, its valid states correspond one to one with those that are counted."""

    def __init__(self, model: Model, budget: Budget, may_sum: bool) -> None:
        self.model, self._budget, self.is_rewritten, self.is_formula = model, budget, False, False
        self._ways_back: list[tuple[int, WayBack]] = []
        if may_sum and (aside := set_aside_unused(model)):
            self._ways_back.append((model.variable_count, aside.way_back))
            self.model = aside.model
        self._restrict()
        for method in (tabulate_small_sums, simplify_clauses, partial(sum_out, may_sum=may_sum), cliques_as_sums):
            if rewritten := method(self.model, budget):
                self._ways_back.append((self.model.variable_count, rewritten.way_back))
                self.model, self.is_rewritten = rewritten.model, True
                self.is_formula |= rewritten.is_formula
                self._restrict()

    def _restrict(self) -> None:
        restricted, count = restrict(self.model, self._budget.clock, thorough=False), self.model.variable_count
        self._ways_back.append((count, lambda states, _: restricted.old_states(states)))
        self.model = restricted.model

    def old_states(self, states: Array, rng: np.random.Generator) -> Array:
        for count, way_back in reversed(self._ways_back):
            states = way_back(states, rng)[:, :count]
        return states
