"""A race whose winner must be confirmed. That nothing refutes an estimate is no evidence that it missed nothing.

Belief propagation seeks modes, so all that rests on it can lose the same one. A witness owes it nothing: annealing, or
Hölder weights in two different orders. It must settle, and not fall below any other run.
"""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from tallywalk.bounds.dobrushin import influence_bound
from tallywalk.bounds.windows import is_global
from tallywalk.model.flat import joined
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
    def __init__(self, part: Part, query: Query) -> None:
        first, others = candidates(part, query)
        self.query, weighted, model = query, first[0], part.model
        assert isinstance(weighted, AddVariables)
        # Sums alone make no phases where they are cut, or span the model, or meet only in pairs, as margins do.
        uncut = [factor for number, factor in enumerate(model.sums) if number not in (part.slopes or ())]
        in_pairs = np.bincount(joined(factor.terms.variables for factor in uncut)).max(initial=0) <= 2
        is_plain = in_pairs or any(is_global(factor, model) for factor in uncut)
        self.trusts_sums = not model.sums or (is_plain and not part.is_tied)
        # With exact look-ahead on tables, a proposal that beliefs cannot have bent has nothing to miss.
        is_exact = not model.sums or part.propagation.is_exact or (bool(part.slopes) and is_plain)
        self.needed = (0 if self.trusts_sums else 1) if is_exact and not (weighted.tree.splits or model.compiled) else 2
        if self.needed and (influence := influence_bound(model)) is not None and influence < 1:
            self.needed = 0  # correlations provably decay, so there is one phase
        plain = replace(weighted, believes=self.trusts_sums, sum_power=float(self.trusts_sums or not part.slopes))
        if part.slopes and not self.trusts_sums:
            first = [plain, *first]
        witnesses = (replace(plain, order_name=name) for name in plain.orders)
        known = {candidate.name for candidate in first}
        super().__init__(query, first, [*others, *(one for one in witnesses if one.name not in known)])

    def kind(self, pilot: Pilot) -> str | None:
        """Witnesses of one kind could fail together. None for a path that is no witness."""
        path = pilot.candidate
        if not isinstance(path, AddVariables):
            return "anneal" if isinstance(path, Anneal) else None
        on_tables, on_sums = path.exponent or not path.tree.splits, not (path.believes and path.sum_power)
        return path.order_name if on_tables and (on_sums or self.trusts_sums) else None

    @property
    def witnesses(self) -> dict[str, Pilot]:
        return {kind: pilot for pilot in self.pilots if pilot.is_precise and (kind := self.kind(pilot))}

    @property
    def is_confirmed(self) -> bool:
        witnesses = self.witnesses
        is_proved = self.query.is_pinned or any(self.kind(one) and _sees_all(one) for one in self.pilots)
        return is_proved or "anneal" in witnesses or len(witnesses) >= self.needed

    def run(self) -> Generator[Evidence, None, Pilot | None]:
        while (leader := (yield from super().run())) and not self.is_confirmed:
            spent = (None, *self.witnesses)
            if not (waiting := self.options(lambda pilot: self.kind(pilot) not in spent)):  # noqa: B023
                return None
            yield replace(self.evidence(), forecast=waiting[0].next_work, doubt=UNCONFIRMED)
            self.advance(waiting[0])
        return leader


def _sees_all(pilot: Pilot) -> bool:
    """Under Hölder weights with a bound U, a share s of Z has a chance of at least s Z / U at every stage."""
    log_upper = min((bound.log_bound for bound in pilot.candidate.bounds if bound.side == "upper"), default=math.inf)
    return pilot.is_precise and log_upper - pilot.latest.log_mean <= math.log(TUNING.negligible * pilot.particles)
