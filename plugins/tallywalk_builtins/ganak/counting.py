"""A part as a weighted, projected formula, and Ganak's count of that as evidence.

Ganak's cache knows a component by a 64-bit hash alone, so its count can be wrong by chance. It is therefore certified,
and not exact. It holds weights in MPFR, but returns a float, in which a small Z is 0.0 and a large one infinite.
"""

import math
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from tallywalk import Check, Evidence, Inconclusive, Part, Query
from tallywalk.budget import Budget
from tallywalk.exact.normal_form import normal_form, reading_work
from tallywalk.exact.satisfiability import CLAUSE_BYTES, Encoding
from tallywalk.model import Model
from tallywalk.model.factors import Array, is_weighted
from tallywalk.model.flat import owners
from tallywalk.model.network import has_zeros
from tallywalk.model.oracle import CLAUSE_WORK
from tallywalk.model.simplify import unary_log_weights
from tallywalk.solver.evidence import attempts
from tallywalk.tuning import TUNING
from tallywalk_builtins.ganak.process import START_WORK, run

REACH = 600.0  # a float holds exp(-REACH) to exp(REACH) at full precision
BASIS = "Ganak, a model counter that knows components by their 64-bit hashes"


def start(part: Part, query: Query) -> Iterator[Evidence]:
    if part.model.is_free or not has_zeros(part.model):  # with nothing to propagate, it cannot beat elimination
        return
    tables = part.model.tables.wide
    suits = (part.is_formula or len(part.model.hidden)) and 2 * len(tables.weighted) <= len(tables)
    share = 1 / TUNING.known_share if suits else TUNING.spare_share
    yield Evidence(forecast=START_WORK + reading_work(part.model), share=share)
    if not find_spec("pyganak"):
        raise Inconclusive("pyganak is not installed")
    building = attempts(query, lambda budget: Formula(part.kept(normal_form)(budget).model, budget), share=share)
    formula, seed = (yield from building), int(part.generator("Ganak").integers(2**62))
    log_scale = (
        min(formula.log_most, query.log_bounds()[1] - formula.log_constant) - REACH if formula.log_weights else 0.0
    )
    for attempt in range(1, 2**10):
        count, risk = yield from run(formula.job(log_scale) | {"seed": seed}, query, share)
        if risk > query.delta / 2**attempt:
            raise Inconclusive("Ganak compared so many hashes that two may have been equal by chance")
        whole = None if formula.log_weights else int(count, 16)
        if whole or (whole is None and float.fromhex(count) > math.exp(-REACH)):
            log_z = math.log(whole or float.fromhex(count)) + log_scale + formula.log_constant
            bounds = Check("Ganak", "lower", log_z, risk=risk), Check("Ganak", "upper", log_z, risk=risk)
            digits = None if formula.log_constant else whole
            yield Evidence("certified", log_z, (log_z, log_z), bounds, BASIS, digits)
            return
        if whole == 0 or (log_scale := log_scale - 2 * REACH) + REACH < formula.log_least:
            break
    raise Inconclusive("Ganak found no valid state, which is for the search to prove")


class Formula(Encoding):
    """Z is exp(log_constant) times the weighted count over the `counted` Booleans.

    Unless it is 0, that count lies between exp(log_least) and exp(log_most).
    """

    def __init__(self, model: Model, budget: Budget) -> None:
        if model.compiled or any(is_weighted(factor.log_weights) for factor in model.sums):
            raise Inconclusive("clauses cannot hold a plugin's factor, or a weight on a sum")
        super().__init__(model, budget)
        self.counted = np.unique(np.abs(self.literals[~model.is_hidden[owners(model.sizes)]])).tolist()
        self.log_weights: dict[int, float] = {}
        self.log_constant = self.log_least = 0.0
        self.log_most = float(np.log(model.sizes).sum())
        for literals, own in zip(
            *(np.split(each, self.starts[1:-1]) for each in (self.literals, unary_log_weights(model)))
        ):
            self.log_weights |= {
                literal: weight for literal, weight in zip(literals.tolist(), self._relative(own)) if weight
            }
        for scope, array in model.tables.wide.weighted:
            budget.require(
                CLAUSE_WORK * array.size * array.ndim, CLAUSE_BYTES * (len(self.clauses) + array.size * array.ndim)
            )
            self._add_weights(scope, self._relative(array))

    def _relative(self, log_weights: Array) -> Array:
        """To the largest, and 0 where the clauses rule a value out."""
        self.log_constant += (peak := float(log_weights.max()))
        relative = np.where(log_weights > -np.inf, log_weights - peak, 0.0)
        if not relative.min() >= -REACH:
            raise Inconclusive("its weights are too far apart for the floats that Ganak takes")
        self.log_least += float(relative.min())
        return relative

    def _add_weights(self, scope: tuple[int, ...], relative: Array) -> None:
        """A Boolean for each entry that has a weight, which holds just when the variables have those values."""
        for values in np.argwhere(relative):
            (flag,), literals = self._fresh(1), self.literals[self.starts[list(scope)] + values].tolist()
            self._add([[flag, *(-literal for literal in literals)], *([-flag, literal] for literal in literals)])
            self.log_weights[flag] = float(relative[tuple(values)])
            self.counted.append(flag)

    def job(self, log_scale: float) -> dict[str, Any]:
        """For the count divided by exp(log_scale). Booleans that always hold carry that factor, a piece each."""
        pieces = math.ceil(abs(log_scale) / REACH)
        extra = list(range(self.booleans + 1, self.booleans + pieces + 1))
        log_weights = self.log_weights | dict.fromkeys(extra, -log_scale / max(1, pieces))
        weights = [
            (own, math.exp(log_weights.get(own, 0.0))) for one in {*map(abs, log_weights)} for own in (one, -one)
        ]
        clauses = [*self.clauses, *([flag] for flag in extra)]
        return {
            "booleans": self.booleans + pieces,
            "clauses": clauses,
            "counted": self.counted + extra,
            "weights": weights,
        }
