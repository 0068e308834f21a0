"""`add_constraints`: the factors come on one at a time, with part of a sweep after each."""

import math
from functools import cached_property

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import FORBID
from tallywalk.reductions.path_finding import Path
from tallywalk.reductions.schedule import Schedule
from tallywalk.reductions.tempering import Tempering


class AddConstraints(Tempering):
    """A factor too tight to switch on at once gets several stages."""

    reduction = "add_constraints"
    SWEEPS = 6  # over the whole path, at effort 1

    @cached_property
    def path(self) -> Path:
        groups = [(rank, rank + 1) for rank in range(self.context.target.full.stop)]
        return self._find_path(groups, self._moves(1))

    def _moves(self, effort: float) -> int:
        sweeps = effort * min(0.5, self.SWEEPS / max(1, self.context.target.full.stop))
        return math.ceil(sweeps * self.chain.sweep)

    @property
    def first_work(self) -> tuple[float, float]:
        work = self.context.target.full.stop * (LANES * self._moves(1) * self.chain.work + 1e5)
        return work, work

    def schedule(self, effort: float) -> Schedule:
        mixing = effort ** (1 / 3)
        levels = list(self.path.levels)
        labels = [f"factor {level.stop}" + ("" if level.penalty == FORBID else ", in part") for level in levels]
        return self._schedule(levels, labels, self._moves(mixing), effort / mixing, 2.0)
