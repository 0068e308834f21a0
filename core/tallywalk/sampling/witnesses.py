"""A race whose winner must be confirmed. That nothing refutes an estimate is no evidence that it missed nothing.

Belief propagation seeks modes, so all that rests on it can lose the same one. A witness owes it nothing: annealing, or
Hölder weights in some order. It must settle, and not fall below any other run.
"""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from tallywalk.bounds.dobrushin import influence_bound
from tallywalk.lookahead.sharing import are_margins
from tallywalk.paths.add_variables import AddVariables
from tallywalk.paths.anneal import Anneal
from tallywalk.paths.choices import candidates
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.race import Race
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

UNCONFIRMED = "no independent method has confirmed the estimate"


class WitnessedRace(Race):
    """It `needs` so many kinds of witness, or else one whose own bound shows that it sees everything."""

    def __init__(self, part: Part, query: Query) -> None:
        charged, (first, others) = part.propagation.work, candidates(part, query)
        query.budget.record(part.propagation.work - charged)  # the search for modes
        self.query, weighted, model = query, first[0], part.model
        assert isinstance(weighted, AddVariables)
        uncut = [number for number in range(len(model.sums)) if number not in (part.slopes or ())]
        self.is_convex = not part.unruly_sums
        is_plain = bool(model.sums) and self.is_convex and not part.blurs_sums
        self.trusts_sums = not model.sums or (is_plain and are_margins(part.lifted.model, uncut))
        self.needs = self._needs(part, bool(weighted.tree.splits or model.compiled), uncut)
        # Annealing leaves one-variable weights as they are, so it never visits what they make rare.
        self.trusts_annealing = not part.is_stratum and bool(np.isin(part.target.unary, (0, -np.inf)).all())
        plain = replace(weighted, believes=self.trusts_sums, sum_power=float(self.trusts_sums or not part.slopes))
        if part.slopes and not self.trusts_sums:
            first = [plain, *first]
        known, orders = (
            {candidate.name for candidate in first},
            (replace(plain, order_name=name) for name in plain.orders),
        )
        super().__init__(query, first, [*others, *(one for one in orders if one.name not in known)])

    def _needs(self, part: Part, is_split: bool, uncut: list[int]) -> float:
        if is_split:  # under Dobrushin's condition correlations decay, so there is one phase
            influence = influence_bound(part.model)
            return 0 if influence is not None and influence < 1 else 2
        if self.trusts_sums:
            return 0 if not part.model.sums or part.slopes or part.propagation.is_exact else 2
        return 2 if uncut else math.inf  # by slopes alone every order has the same law, so two add nothing

    def kind(self, pilot: Pilot) -> str | None:
        """Witnesses of one kind could fail together. None for a path that is no witness."""
        path = pilot.candidate
        if not isinstance(path, AddVariables):
            return "anneal" if isinstance(path, Anneal) and self.is_convex and self.needs < math.inf else None
        on_tables, on_sums = (
            path.exponent or not path.tree.splits,
            not path.believes or (self.is_convex and not path.sum_power),
        )
        return path.order_name if on_tables and (on_sums or self.trusts_sums) else None

    @property
    def witnesses(self) -> dict[str, Pilot]:
        return {kind: pilot for pilot in self.pilots if pilot.is_precise and (kind := self.kind(pilot))}

    @property
    def is_proved(self) -> bool:
        """Whether something more than agreement shows that little is missed."""
        return not self.needs or self.query.is_pinned or any(self.kind(one) and _sees_all(one) for one in self.pilots)

    @property
    def is_confirmed(self) -> bool:
        witnesses = self.witnesses
        return self.is_proved or len(witnesses) >= self.needs or (self.trusts_annealing and "anneal" in witnesses)

    def run(self) -> Generator[Evidence, None, Pilot | None]:
        while (leader := (yield from super().run())) and not self.is_confirmed:
            if not (waiting := self.options(self._could_confirm)):
                return None
            yield replace(self.evidence(), forecast=waiting[0].next_work, doubt=UNCONFIRMED)
            self.advance(waiting[0])
        return leader

    def _could_confirm(self, pilot: Pilot) -> bool:
        if self.needs == math.inf:  # only the slopes alone give a bound
            return isinstance(pilot.candidate, AddVariables) and not pilot.candidate.sum_power
        return self.kind(pilot) not in (None, *self.witnesses)


def _sees_all(pilot: Pilot) -> bool:
    """Under Hölder weights with a bound U, a share s of Z has a chance of at least s Z / U at every stage."""
    log_upper = min((bound.log_bound for bound in pilot.candidate.bounds if bound.side == "upper"), default=math.inf)
    return pilot.is_precise and log_upper - pilot.latest.log_mean <= math.log(TUNING.negligible * pilot.particles)
