"""`anneal`: all the factors tighten together, as in annealed importance sampling (Neal 2001)."""

import math
from functools import cached_property

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.paths.level_search import Placement
from tallywalk.paths.path import Path
from tallywalk.paths.tempering import LevelStages, Tempering


class Anneal(Tempering):
    reduction = "anneal"

    @cached_property
    def placement(self) -> Placement:
        return self._place([(0, self.target.full.stop)], self.chain.sweep)

    @property
    def first_work(self) -> tuple[float, float]:
        stages = 4 + math.sqrt(self.target.full.stop)
        work = LANES * (self.chain.sweep * self.chain.work + self.target.measure_work) + 6e4
        return stages * (work + 4e5), stages * work

    def stages(self, effort: float = 0.0) -> LevelStages:
        levels = self.placement.refined(effort)
        labels = [f"power {level.beta:.3g}, violations weigh {math.exp(level.penalty):.3g}" for level in levels]
        return LevelStages(self.chain, levels, labels)

    def path(self, effort: float) -> Path:
        tiles = round(effort ** (1 / 4))
        return self._path(self.stages(effort / tiles), self.chain.sweep, tiles, self.target.measure_work)
