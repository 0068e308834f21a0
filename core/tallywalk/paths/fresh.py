"""A Path with a segment for each ratio, so that every sample is the end of a chain of its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import HARD
from tallywalk.paths.burn_in import CLASSES, Start
from tallywalk.paths.path import Path, Segment, Walk
from tallywalk.paths.stages import Stages
from tallywalk.tuning import TUNING


@dataclass(frozen=True, eq=False)
class Score:
    """Weigh once. `replicas` share out exactly `samples`, and their spare particles count for nothing."""

    stages: Stages
    stage: int
    neighbour: int
    samples: int
    replicas: int

    def run(self, walk: Walk) -> None:
        population, lanes = walk.population, np.arange(walk.population.tiles * LANES)
        numbers = (walk.first + np.arange(population.replicas)) % self.replicas
        used = lanes < (self.samples // self.replicas + (numbers < self.samples % self.replicas))[:, None]
        self.stages.weigh(population, self.stage, self.neighbour)
        population.add_log_weights(np.where(used, math.log(len(lanes) * self.replicas / self.samples), HARD))
        population.resample(limit=math.inf)
        walk.end_stage()
        if self.samples >= CLASSES * self.replicas:
            scores = np.exp(population.log_weights() - np.maximum(walk.trace[-1], HARD / 2)[:, None])
            totals, sizes = (each.reshape(len(used), -1, CLASSES).sum(axis=1) for each in (scores, used))
            walk.read(("memory", self.stage), (totals / sizes * used.mean(axis=1, keepdims=True))[..., None])


def replicas_for(samples: int) -> int:
    return max(TUNING.first_look, math.ceil(samples / (TUNING.roomy_tiles * LANES)))


def fresh_path(stages: Stages, starts: Sequence[Start], samples: int) -> Path:
    """For `replicas_for(samples)` replicas. `starts` has one for each ratio."""
    segments, replicas, top = [], replicas_for(samples), len(stages.inverted)
    tiles, measure_work = math.ceil(samples / replicas / LANES), stages.chain(top).target.measure_work
    for ratio, (inverted, start) in enumerate(zip(stages.inverted, starts)):
        actions = start, Score(stages, ratio + inverted, ratio + (not inverted), samples, replicas)
        work = start.work + measure_work / top + 15
        segments.append(Segment(actions, 1, stages.shape, tiles, work, 12, -1 if inverted else 1))
    forward = top == 1 and not starts[0].moves
    return Path(stages.log_base, tuple(segments), stages.labels, stages.chain(top).name, forward)
