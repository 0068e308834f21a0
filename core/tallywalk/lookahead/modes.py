"""Looking for separate modes: fixed points of belief propagation, reached from starts of many kinds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, count

import numpy as np

from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.lookahead.beliefs import Beliefs, Propagation
from tallywalk.lookahead.mean_field import PLAIN_STARTS, MeanField
from tallywalk.model.factors import Array

QUIET_STARTS = 16  # the search ends after so many in a row find nothing new, and half as many again for each mode
FEWEST_QUIET_STARTS = 6  # enough once it has done SEARCH_WORK for each mode, or where there are no tables
SEARCH_WORK = 5e8
MOST_MODES = 64
MOST_UNSETTLED = 3
PATIENCE = 600  # how many new fixed points are looked at
UNSETTLED_COST = 15
MOST_DOUBTFUL = 10
MARGIN = 12.0  # a fixed point this far below the best, in ln Z, is only doubtful; on cliques that is often wrong
SEPARATION = 30.0  # the Bhattacharyya distance at which witnesses tell two modes apart
LAW_FLOOR = 1e-3


@dataclass(frozen=True, eq=False)
class Landscape:
    """`modes` are best first. The first `weighty` carry Z by Bethe's estimate, and the others might."""

    central: Beliefs  # the one mode, or else what is reached from the unary weights
    modes: tuple[Beliefs, ...]
    weighty: int
    complete: bool  # false if there were too many to list
    rugged: bool  # whether different starts ever ended in different places
    log_lower_bound: float
    offsets: Array

    @cached_property
    def witnesses(self) -> Array:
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
    def log_witness_laws(self) -> Array:
        """[mode, witness, value]"""
        values = np.arange(np.diff(self.offsets)[self.witnesses].max(initial=0))
        literals = np.minimum(self.offsets[self.witnesses, None] + values, self.offsets[-1] - 1)
        return np.log(np.array([mode.law[literals] for mode in self.modes]) + LAW_FLOOR)


def greatest_chances(modes: Sequence[Beliefs], central: Beliefs) -> Array:
    """For each literal, its greatest chance in any settled mode, or in `central` if none settled."""
    return np.maximum.reduce([mode.law for mode in modes if mode.settled] or [central.law])


def survey_modes(target: Target, rng: np.random.Generator, clock: Clock) -> Landscape:
    return _Survey(target, rng, clock).run()


class _Survey:
    def __init__(self, target: Target, rng: np.random.Generator, clock: Clock) -> None:
        self.propagation, self.field, self.rng = Propagation(target, clock), MeanField(target, rng, clock), rng
        self.sizes, self.offsets = target.model.sizes, target.factors.sites.offsets
        self.has_tables, self.has_sums = bool(len(target.factors.sites.tables.rows)), bool(target.model.sums)
        self.central = self.propagation.run()
        self.weighty, self.doubtful = [self.central], list[Beliefs]()
        self.log_bound, self.rugged = -math.inf, False
        self._patience = PATIENCE

    def run(self) -> Landscape:
        if not self.propagation.is_exact:
            self._search()
        for mode in self.weighty[:2] if self.has_tables else ():
            self.log_bound = max(self.log_bound, self.field.ascend(mode.law.copy(), self.field.variables).log_bound)
        central = self.weighty[0] if len(self.weighty) == 1 else self.central
        modes = (*self.weighty[:MOST_MODES], *self.doubtful)
        return Landscape(
            central,
            modes,
            min(len(self.weighty), MOST_MODES),
            self._listable,
            self.rugged,
            self.log_bound,
            self.offsets,
        )

    @property
    def _listable(self) -> bool:
        return len(self.weighty) <= (MOST_MODES if self.weighty[0].settled else MOST_UNSETTLED)

    @property
    def _covered(self) -> Array:
        return greatest_chances([*self.weighty, *self.doubtful], self.central)

    def _search(self) -> None:
        self._follow(self._relatives(self.central))
        quiet = 0
        for start in self._starts():
            quiet = 0 if self._follow([start]) else quiet + 1
            modes = sum(mode.log_mass >= self.weighty[0].log_mass - MARGIN / 2 for mode in self.weighty)
            modes = modes if self._listable else 1
            affordable = self.has_tables and self.propagation.work + self.field.work < SEARCH_WORK * modes
            if quiet >= (QUIET_STARTS * (1 + modes) // 2 if affordable else FEWEST_QUIET_STARTS):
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
        while starts and len(self.weighty) <= MOST_MODES and self._patience > 0:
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
        self.weighty = [mode for mode in settled if mode.log_mass >= settled[0].log_mass - MARGIN]
        self.doubtful = settled[len(self.weighty) :][:MOST_DOUBTFUL] + rough[:MOST_UNSETTLED]
