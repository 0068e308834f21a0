"""`anneal`: all the factors tighten together."""

import math
from functools import cached_property

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.reductions.context import Context
from tallywalk.reductions.levels import level_at
from tallywalk.reductions.path_finding import Path
from tallywalk.reductions.schedule import Schedule
from tallywalk.reductions.tempering import Tempering


class Anneal(Tempering):
    reduction = "anneal"

    @cached_property
    def path(self) -> Path:
        return self._find_path([(0, self.context.target.full.stop)], self.chain.sweep)

    @property
    def first_work(self) -> tuple[float, float]:
        stages = 4 + math.sqrt(self.context.target.full.stop)
        return stages * (self.stage_work + 4e5), stages * self.stage_work

    @property
    def stage_work(self) -> float:
        return LANES * (self.chain.sweep * self.chain.work + self.context.target.measure_work) + 6e4

    def schedule(self, effort: float) -> Schedule:
        tiles = round(effort ** (1 / 4))
        levels = self.path.refined(effort / tiles)
        labels = [f"power {level.beta:.3g}, violations weigh {math.exp(level.penalty):.3g}" for level in levels]
        return self._schedule(levels, labels, self.chain.sweep, tiles, self.context.target.measure_work)


class ShortAnneal(Anneal):
    """A few fixed stages and no pilot, for a cross-check that cannot afford more."""

    def __init__(self, context: Context, stages: int) -> None:
        super().__init__(context, single_site=True)
        self.stages = stages

    @property
    def detail(self) -> str:
        return f"{self.stages} fixed stages"

    @property
    def first_work(self) -> tuple[float, float]:
        return 0.0, self.stages * self.stage_work

    @cached_property
    def path(self) -> Path:
        tightnesses = [*np.geomspace(0.2, 8, self.stages - 1).tolist(), math.inf]
        levels = tuple(level_at(0, self.context.target.full.stop, tightness) for tightness in tightnesses)
        return Path(levels, (1.0,) * self.stages)
