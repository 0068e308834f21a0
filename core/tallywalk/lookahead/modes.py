"""Looking for separate modes: each mean-field optimum is relaxed to a fixed point of belief propagation."""

import math
from dataclasses import dataclass

import numpy as np

from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.kernels.layout import EQUAL, KIND
from tallywalk.lookahead.beliefs import Beliefs, Propagation
from tallywalk.lookahead.mean_field import MeanField

STARTS = 16  # the search ends after so many starts in a row find nothing new
FEWEST_STARTS = 6
SEARCH_WORK = 1e9  # past this, FEWEST_STARTS in a row are enough
MOST_MODES = 40
MOST_UNSETTLED = 3


@dataclass(frozen=True, eq=False)
class Landscape:
    central: Beliefs  # reached from the unary weights
    modes: tuple[Beliefs, ...]  # everywhere that propagation ended up
    complete: bool  # false if there were too many to list
    log_lower_bound: float
    work: float

    @property
    def has_one_mode(self) -> bool:
        """With several, the beliefs of one would hide the rest."""
        return len(self.modes) == 1 or (not self.complete and sum(mode.settled for mode in self.modes) <= 1)


def survey_modes(target: Target, rng: np.random.Generator, clock: Clock) -> Landscape:
    propagation, field = Propagation(target, clock), MeanField(target, rng, clock)
    central = propagation.run()
    modes, log_bound, quiet = [central], -math.inf, 0
    links, sizes = target.factors.sites.tables, target.model.sizes
    if not len(links.rows):
        return Landscape(central, (central,), True, log_bound, propagation.work)
    # Where tables only compare values, renaming the values of one mode gives others that random starts may miss.
    renamings = []
    if (links.rows[:, KIND] == EQUAL).all() and (sizes == sizes[0]).all():
        renamings = [np.roll(np.arange(sizes[0]), 1), np.array([1, 0, *range(2, sizes[0])])]
    for optimum in field.optima():
        log_bound, quiet, starts = max(log_bound, optimum.log_bound), quiet + 1, [optimum.law]
        while starts and _listable(modes):
            found = propagation.run(starts.pop(), modes)
            if found not in modes:
                modes.append(found)
                quiet = 0
                starts += [found.law.reshape(len(sizes), -1)[:, renaming].ravel() for renaming in renamings]
        work = propagation.work + field.work
        if quiet >= (STARTS if work < SEARCH_WORK else FEWEST_STARTS):
            break
    return Landscape(central, tuple(modes), _listable(modes), log_bound, work)


def _listable(modes: list[Beliefs]) -> bool:
    return len(modes) <= MOST_MODES and sum(not mode.settled for mode in modes) <= MOST_UNSETTLED
