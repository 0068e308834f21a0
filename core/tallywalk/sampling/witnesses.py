"""A race whose winner must be confirmed. That nothing refutes an estimate is no evidence that it missed nothing.

Belief propagation seeks modes, so all that rests on it can lose the same one. A witness owes it nothing: annealing, or
Hölder weights in some order. It must settle, and not fall below any other run.
"""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from tallywalk.model.network import tables_with_zeros
from tallywalk.model.uniqueness import has_one_phase
from tallywalk.paths.add_variables import AddVariables
from tallywalk.paths.anneal import Anneal
from tallywalk.paths.choices import candidates
from tallywalk.paths.readings import Marginals
from tallywalk.sampling.averages import read_apart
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
        self.is_convex, self.needs = not part.unruly_sums, _needs(part, bool(weighted.tree.splits or model.compiled))
        # Annealing leaves one-variable weights as they are, so it never visits what they make rare.
        self.trusts_annealing = not part.is_stratum and bool(np.isin(part.target.unary, (0, -np.inf)).all())
        by_slopes = bool(part.slopes) and not part.has_margins
        plain = replace(weighted, believes=not (model.sums and self.needs), sum_power=float(not by_slopes))
        first = [plain, *first] if by_slopes else first
        self._plain = plain
        self._ends_agree: bool | None = None
        known = {candidate.name for candidate in first}
        orders = (replace(plain, order_name=name) for name in plain.orders)
        super().__init__(query, first, [*others, *(one for one in orders if one.name not in known)])

    def kind(self, pilot: Pilot) -> str | None:
        """Witnesses of one kind could fail together. None for a path that is no witness."""
        path = pilot.candidate
        if not isinstance(path, AddVariables):
            return "anneal" if isinstance(path, Anneal) and self.is_convex and self.needs < math.inf else None
        on_sums = not (path.part.model.sums and path.believes) or (self.is_convex and not path.sum_power)
        return path.order_name if on_sums and (path.exponent or not path.tree.splits) else None

    @property
    def witnesses(self) -> list[Pilot]:
        return [pilot for pilot in self.pilots if pilot.is_precise and self.kind(pilot)]

    @property
    def is_proved(self) -> bool:
        """Whether something more than agreement shows that little is missed."""
        return not self.needs or self.query.is_pinned or any(map(_sees_all, self.witnesses))

    @property
    def is_confirmed(self) -> bool:
        kinds = set(map(self.kind, self.witnesses))
        agree = len(kinds) >= self.needs and any(map(_covers_mass, self.witnesses))
        return self.is_proved or agree or (self.trusts_annealing and "anneal" in kinds)

    def run(self) -> Generator[Evidence, None, Pilot | None]:
        while (leader := (yield from super().run())) and not self.is_confirmed:
            if not (waiting := self.options(self._could_confirm)):
                return None
            yield replace(self.evidence(), forecast=waiting[0].next_work, doubt=UNCONFIRMED)
            self.advance(waiting[0], waiting[0].count_for_precision)
        if leader and self._ends_agree is None and self._plain.part.model.compiled and not self.is_proved:
            self._ends_agree = yield from self._compare_ends()
        return None if self._ends_agree is False else leader

    def _compare_ends(self) -> Generator[Evidence, None, bool]:
        """Nothing looks ahead through a Compiled factor, so a path tends to meet it in whichever way is left till last.

        Two paths can then agree on Z from states apart. So an order and its reverse must find the same marginals.
        """
        backward = next(name for name in self._plain.orders if name.startswith("reversed "))
        effort, runs = max((pilot.effort for pilot in self.witnesses), default=1.0), []
        for name in (backward.removeprefix("reversed "), backward):
            path = (candidate := replace(self._plain, order_name=name)).with_states(effort)
            stage = len(path.labels) - 1
            path = path.then(Marginals(candidate.part.model.sizes, stage))
            runs.append(replicas := Pilot(candidate).fresh(path))
            yield replace(self.evidence(), forecast=2 * TUNING.first_look * replicas.work, doubt=UNCONFIRMED)
            replicas.extend(2 * TUNING.first_look, "cross-checking")
        return not read_apart(runs[0], runs[1], ("marginals", stage))

    def _could_confirm(self, pilot: Pilot) -> bool:
        if self.needs == math.inf:  # only the slopes alone give a bound
            return isinstance(pilot.candidate, AddVariables) and not pilot.candidate.sum_power
        witnesses = self.witnesses
        kinds, lacks_cover = set(map(self.kind, witnesses)), bool(witnesses) and not any(map(_covers_mass, witnesses))
        is_new = self.kind(pilot) not in (None, *(kinds if len(kinds) < self.needs else ()))
        return is_new and (_covers_mass(pilot) or not lacks_cover)

    def backed(self, winner: Pilot) -> Generator[Evidence, None, Pilot]:
        """A stratum's main run meets no rival, so its winner gives way now unless it is as high as any other."""
        while self.needs and (higher := [one for one in self.tried if _seems_higher(one, winner)]):
            yield replace(self.evidence(), forecast=higher[0].next_work, doubt=UNCONFIRMED)
            self.advance(higher[0], higher[0].count_for_precision)
        precise = (pilot for pilot in self.pilots if pilot.is_precise)
        highest = max(precise, key=lambda pilot: pilot.latest.log_mean, default=winner)
        doubt = math.hypot(winner.latest.error, highest.latest.error) + TUNING.negligible
        return winner if winner.is_precise and winner.latest.log_mean > highest.latest.log_mean - doubt else highest


def _seems_higher(pilot: Pilot, winner: Pilot) -> bool:
    is_open = pilot.settled and not (pilot.is_precise or pilot.exhausted)
    return is_open and pilot.latest.log_mean - pilot.latest.error > winner.latest.log_mean


def _needs(part: Part, is_split: bool) -> float:
    if is_split:
        return 0 if has_one_phase(part.model) else 2
    if not part.model.sums or (part.has_margins and (part.propagation.is_exact or not part.uncut_sums)):
        return 0
    return 2 if part.uncut_sums else math.inf  # by slopes alone every order has the same law, so two add nothing


def _covers_mass(pilot: Pilot) -> bool:
    """On a constraint, a power above Hölder's own sees that a state can be completed more than in how many ways."""
    if not isinstance(path := pilot.candidate, AddVariables) or path.exponent == 1 or not path.tree.splits:
        return True
    return not len(tables_with_zeros(path.part.lifted.model.tables.wide))


def _sees_all(pilot: Pilot) -> bool:
    """Under Hölder weights with a bound U, a share s of Z has a chance of at least s Z / U at every stage."""
    log_upper = min((bound.log_bound for bound in pilot.candidate.bounds if bound.side == "upper"), default=math.inf)
    return pilot.covers(log_upper)
