"""Walking down given Stages, as `pin`, `vary` and plugins' reductions do: a segment for each run of ratios one way."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from tallywalk.chains.kernels.layout import HARD
from tallywalk.chains.population import Population
from tallywalk.errors import Inconclusive
from tallywalk.model.factors import Array
from tallywalk.paths.burn_in import PILOT_TILES, BurnIn, Start, plan_start
from tallywalk.paths.candidate import Candidate
from tallywalk.paths.path import REPLICA_BYTES, Action, Path, Segment, Walk
from tallywalk.paths.readings import readers
from tallywalk.paths.stages import Stages, Step
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

LOOSE = 0.2  # the correlation between a particle's score before and after a stage's moves
MOST_TILES = 512  # of a pilot that keeps dying


@dataclass(frozen=True, eq=False)
class Descent:
    """What a pilot found on its way along `visits`: the moves to make on reaching each stage after the first, and the
    relative variance of the weights that led there. Both end early, the second with inf, where the pilot died."""

    visits: range
    start: Start
    moves: list[int]
    variances: list[float]


@dataclass(eq=False)
class Descents(Candidate):
    """`observed` has what to read at each stage before the last."""

    stages: Stages
    reduction: str = ""
    observed: Mapping[int, list[Action]] = field(default_factory=dict)
    base_error: float = 0.0
    patience = 1  # times the burn-in that the pilot measured

    @property
    def detail(self) -> str:
        moves = self.patience * max(descent.start.moves for descent in self._descents)
        return f"after a measured burn-in of {moves:,} moves" if moves else "from exact samples"

    @cached_property
    def _descents(self) -> list[Descent]:
        descents = []
        for visits in self.stages.descents():
            start, tiles = plan_start(self.stages, visits[0], self.part, self.query), PILOT_TILES
            while (descent := descend(self.stages, visits, start, self.part, self.query, tiles)).variances[
                -1
            ] == math.inf:
                if (tiles := 8 * tiles) > min(MOST_TILES, REPLICA_BYTES / self.stages.shape.tile_bytes):
                    one, other = (self.stages.labels[stage] for stage in visits[len(descent.variances) - 1 :][:2])
                    raise Inconclusive(f"the stages '{one}' and '{other}' are too far apart; put more between them")
            descents.append(descent)
        return descents

    def path(self, effort: float, observed: Mapping[int, list[Action]] | None = None) -> Path:
        stages, segments = self.stages, []
        chain, mixing = stages.chain(len(stages.inverted)), math.ceil(math.sqrt(effort / TUNING.roomy_tiles / 4))
        observers = dict(observed or {})
        for descent in self._descents:
            start, visits, tiles = descent.start, descent.visits, max(1, round(effort / mixing))
            start = start.shared(tiles, self.patience) if isinstance(start, BurnIn) else start
            steps = (Step(stages, *pair, mixing * moves) for pair, moves in zip(pairwise(visits), descent.moves))
            actions: list[Action] = []
            for stage, action in zip(visits, (start, *steps)):
                actions += [action, *observers.pop(stage, ())]
            step_work = 2 * chain.target.measure_work + stages.shape.rows + 30
            work = start.work + mixing * sum(descent.moves) * chain.work + len(visits) * step_work
            segments.append(
                Segment(tuple(actions), len(visits) - 1, stages.shape, tiles, work, 12 * len(visits), visits.step)
            )
        forward = bool(stages.free) and not any(stages.inverted) and not self.base_error
        return Path(stages.log_base, tuple(segments), stages.labels, chain.name, forward, self.base_error)

    def main_path(self, effort: float) -> Path:
        last = len(self.stages.inverted)
        return self.path(effort, {**self.observed, last: readers(self.query, self.part.model.sizes, last)})


def descend(stages: Stages, visits: range, start: Start, part: Part, query: Query, tiles: int) -> Descent:
    """A pilot walks down, and at each stage moves until the score of the next step has changed enough."""
    population = Population(stages.shape, tiles, part.generator("descent", visits[0]), part.clock, 1, query.device)
    start.run(Walk(population))

    def scores_for(stage: int, below: int) -> Array:
        stages.weigh(population, stage, below)
        log_scores = population.take_log_weights()
        return np.exp(log_scores - log_scores.max()) * (log_scores.max() > HARD / 2)

    moves, variances = [], []
    for stage, below in pairwise(visits):
        first = scores = scores_for(stage, below)
        sweep, made = stages.chain(stage).sweep, 0
        while (
            stage != visits[0] and made < TUNING.patience * sweep and (not made or _correlation(first, scores) > LOOSE)
        ):
            stages.move(population, stage, more := sweep * max(1, made // sweep // 2))
            made, scores = made + more, scores_for(stage, below)
        moves.append(made)
        variances.append(float(scores.var() / scores.mean() ** 2) if scores.any() else math.inf)
        if not scores.any():
            break
        stages.weigh(population, stage, below)
        population.resample(limit=-1.0)
    return Descent(visits, start, [*moves[1:], 0], variances)


def _correlation(before: Array, after: Array) -> float:
    """0 where the score is almost constant, since then there is nothing to gain."""
    covariance = float(np.mean((before - before.mean()) * (after - after.mean())))
    return covariance / (before.std() * after.std() + 0.01 * before.mean() * after.mean() + 1e-300)
