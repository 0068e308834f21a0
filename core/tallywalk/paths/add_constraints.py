"""`add_constraints`: the factors come on one at a time, with part of a sweep after each."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import FORBID
from tallywalk.chains.target import Target
from tallywalk.model.flat import owners, ranks_of, scopes
from tallywalk.paths.level_search import Placement
from tallywalk.paths.path import Path
from tallywalk.paths.tempering import LevelStages, Tempering

SWEEPS = 6  # over the whole path, at effort 1


class AddConstraints(Tempering):
    """A factor too tight to switch on at once gets several stages."""

    reduction = "add_constraints"

    @cached_property
    def groups(self) -> dict[int, str]:
        """The rank at which each group of factors stops, and its name."""
        return {stop: f"factor {stop}" for stop in range(1, self.target.full.stop + 1)}

    @cached_property
    def placement(self) -> Placement:
        return self._place(list(pairwise([0, *self.groups])), self._moves(1))

    def _moves(self, effort: float) -> int:
        return math.ceil(effort * min(0.5, SWEEPS / max(1, len(self.groups))) * self.chain.sweep)

    @property
    def first_work(self) -> tuple[float, float]:
        work = len(self.groups) * (LANES * self._moves(1) * self.chain.work + 1e5)
        return work, work

    def stages(self, effort: float = 0.0) -> LevelStages:
        levels = self.placement.levels
        labels = [self.groups[level.stop] + ("" if level.penalty == FORBID else ", in part") for level in levels]
        return LevelStages(self.chain, levels, labels)

    def path(self, effort: float) -> Path:
        mixing = effort ** (1 / 3)
        return self._path(self.stages(), self._moves(mixing), effort / mixing, 2.0)


class ByLastVariable(AddConstraints):
    """`add_variables` for fresh chains, with no look-ahead: each variable brings the factors that it completes."""

    reduction = "add_variables"

    @cached_property
    def _lasts(self) -> np.ndarray:
        model, order = self.part.model, self.query.variable_order
        starts, variables = scopes(model)
        lasts = np.zeros(model.factor_count, np.int64)
        np.maximum.at(lasts, owners(np.diff(starts)), variables if order is None else ranks_of(order)[variables])
        return lasts

    @cached_property
    def target(self) -> Target:
        return Target(self.part.model, np.argsort(self._lasts, kind="stable"))

    @cached_property
    def groups(self) -> dict[int, str]:
        lasts, counts = np.unique(self._lasts[self.target.ranked], return_counts=True)
        return {stop: f"variable {last + 1}" for stop, last in zip(np.cumsum(counts).tolist(), lasts.tolist())}
