"""Looking for separate modes: fixed points of belief propagation, reached from starts of many kinds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, count

import numpy as np

from tallywalk.lookahead.beliefs import Beliefs, Propagation
from tallywalk.lookahead.mean_field import PLAIN_STARTS, MeanField
from tallywalk.model.factors import Array
from tallywalk.model.uniqueness import has_one_phase
from tallywalk.tuning import TUNING

FEWEST_QUIET_STARTS = 6  # enough once it has done SEARCH_WORK for each mode, or where there are no tables
SEARCH_WORK = 5e8
MOST_UNSETTLED = 3
PATIENCE = 600  # how many new fixed points are looked at
UNSETTLED_COST = 15
MOST_DOUBTFUL = 10
SEPARATION = 30.0  # the Bhattacharyya distance at which markers tell two modes apart
LAW_FLOOR = 1e-3


@dataclass(frozen=True, eq=False)
class FixedPoints:
    """`modes` are best first. The first `weighty` carry Z by Bethe's estimate, and the others might."""

    central: Beliefs  # the one mode, or else what is reached from the unary weights
    modes: tuple[Beliefs, ...]
    weighty: int
    complete: bool  # false if there were too many to list
    rugged: bool  # whether different starts ever ended in different places
    log_lower_bound: float
    offsets: Array

    @cached_property
    def markers(self) -> Array:
        """Variables that together tell every two modes apart."""
        rng, chosen = np.random.default_rng(0), np.zeros(len(self.offsets) - 1, bool)
        for one, other in combinations(self.modes, 2):
            distances = -np.log(np.add.reduceat(np.sqrt(one.law * other.law), self.offsets[:-1]) + LAW_FLOOR)
            distances = distances.clip(1e-12, 1)
            if (lacking := SEPARATION - distances[chosen].sum()) > 0:
                order = np.argsort(-distances * ~chosen * rng.uniform(0.5, 1, len(chosen)))  # not only neighbours
                order = order[: 1 + np.searchsorted(np.cumsum(distances[order]), lacking)]
                chosen[order[distances[order] >= 0.01 * distances.max()]] = True
        return np.flatnonzero(chosen)

    @cached_property
    def log_marker_laws(self) -> Array:
        """[mode, marker, value]"""
        values = np.arange(np.diff(self.offsets)[self.markers].max(initial=0))
        literals = np.minimum(self.offsets[self.markers, None] + values, self.offsets[-1] - 1)
        return np.log(np.array([mode.law[literals] for mode in self.modes]) + LAW_FLOOR)


def greatest_chances(modes: Sequence[Beliefs], central: Beliefs) -> Array:
    """For each literal, its greatest chance in any settled mode, or in `central` if none settled."""
    return np.maximum.reduce([mode.law for mode in modes if mode.settled] or [central.law])


def find_fixed_points(propagation: Propagation, rng: np.random.Generator) -> FixedPoints:
    return _Survey(propagation, rng).run()


class _Survey:
    def __init__(self, propagation: Propagation, rng: np.random.Generator) -> None:
        target = propagation.target
        self.propagation, self.field, self.rng = propagation, MeanField(target, rng, propagation.clock), rng
        self.sizes, self.offsets = target.model.sizes, target.factors.sites.offsets
        self.has_tables, self.has_sums = bool(len(target.factors.sites.tables.rows)), bool(target.model.sums)
        self.central = propagation.central
        self.weighty, self.doubtful = [self.central], list[Beliefs]()
        self.log_bound, self.rugged = -math.inf, False
        self._patience = PATIENCE

    def run(self) -> FixedPoints:
        if not (self.propagation.is_exact or (self.central.settled and has_one_phase(self.propagation.target.model))):
            self._search()
        for mode in self.weighty[:2] if self.has_tables else ():
            self.log_bound = max(self.log_bound, self.field.ascend(mode.law.copy(), self.field.variables).log_bound)
        self.propagation.work += self.field.work
        central = self.weighty[0] if len(self.weighty) == 1 else self.central
        modes = (*self.weighty[: TUNING.most_modes], *self.doubtful)
        return FixedPoints(
            central,
            modes,
            min(len(self.weighty), TUNING.most_modes),
            self._listable,
            self.rugged,
            self.log_bound,
            self.offsets,
        )

    @property
    def _listable(self) -> bool:
        return len(self.weighty) <= (TUNING.most_modes if self.weighty[0].settled else MOST_UNSETTLED)

    @property
    def _covered(self) -> Array:
        return greatest_chances([*self.weighty, *self.doubtful], self.central)

    def _search(self) -> None:
        self._follow(self._relatives(self.central))
        quiet = 0
        for start in self._starts():
            quiet = 0 if self._follow([start]) else quiet + 1
            modes = sum(mode.log_mass >= self.weighty[0].log_mass - TUNING.mode_margin / 2 for mode in self.weighty)
            modes = modes if self._listable else 1
            affordable = self.has_tables and self.propagation.work + self.field.work < SEARCH_WORK * modes
            if quiet >= (TUNING.quiet_starts * (1 + modes) // 2 if affordable else FEWEST_QUIET_STARTS):
                return

    def _starts(self) -> Iterator[Array]:
        """Mean-field optima of the tables. Sums need starts that ignore those: leaning to one value, or at random."""
        optima = self.field.optima()
        for attempt in count():
            if self.has_tables:
                self.log_bound = max(self.log_bound, (optimum := next(optima)).log_bound)
                yield optimum.law
                if self.rugged and attempt % 3 == 0:
                    yield self.field.grown(self._neglected_literal()).law
            if self.has_sums and attempt < min(PLAIN_STARTS, self.sizes.max()):
                yield self.field.point(np.minimum(attempt, self.sizes - 1)) + 0.1 / self.sizes.repeat(self.sizes)
            elif self.has_sums:
                yield self.rng.exponential(size=self.offsets[-1]) ** 2

    def _neglected_literal(self) -> int:
        """A value that its own weight favours and that no mode so far uses, at random among such."""
        covered = self._covered
        return int(np.argmax(self.propagation.unary / (covered + 0.02) * self.rng.uniform(0.5, 1, len(covered))))

    def _follow(self, starts: list[Array]) -> bool:
        """Relax each start, then the relatives of whatever is new. Returns whether any mode was."""
        found_any = False
        while starts and len(self.weighty) <= TUNING.most_modes and self._patience > 0:
            known = [*self.weighty, *self.doubtful]
            found = self.propagation.run(starts.pop(), known)
            if found not in known:
                self.rugged, self._patience = True, self._patience - (1 if found.settled else UNSETTLED_COST)
                self._rank([*known, found])
                if found in [*self.weighty, *self.doubtful] and (
                    found.settled or (not self.doubtful and self._listable)
                ):
                    found_any, starts = True, starts + self._relatives(found)
        return found_any

    def _relatives(self, mode: Beliefs) -> list[Array]:
        """Where symmetry would put other modes: where none is yet, at its opposite, and with its values renamed."""
        covered = self._covered
        starts = [(law + 0.02) ** -2 for law in ([covered, mode.law] if self.rugged else [mode.law])]
        if self.has_sums:  # a Sum gives way only to a start that insists
            starts.append(np.where(covered < 0.01, 1.0, 1e-50))
        if (self.sizes == self.sizes[0]).all() and self.sizes[0] > 2:
            renamings = np.roll(np.arange(self.sizes[0]), 1), np.array([1, 0, *range(2, self.sizes[0])])
            starts += [mode.law.reshape(len(self.sizes), -1)[:, renaming].ravel() for renaming in renamings]
        return starts

    def _rank(self, modes: list[Beliefs]) -> None:
        """Bethe's estimate means nothing where propagation did not settle, so those only fill in as doubtful."""
        rough = [mode for mode in modes if not mode.settled][: MOST_UNSETTLED + 1]
        settled = sorted((mode for mode in modes if mode.settled), key=lambda mode: -mode.log_mass)
        if not settled:
            self.weighty = rough
            return
        self.weighty = [mode for mode in settled if mode.log_mass >= settled[0].log_mass - TUNING.mode_margin]
        self.doubtful = settled[len(self.weighty) :][:MOST_DOUBTFUL] + rough[:MOST_UNSETTLED]
