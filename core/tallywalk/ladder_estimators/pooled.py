"""The `particles` estimator on a Ladder: `pin`, `vary` and plugins' reductions.

Each descent is walked by independent replicas, whose mean weights are pooled before any is inverted. The burn-in is
measured in a pilot and tested again in the main run, which is looked at only after 32, 64, 128, ... replicas.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.errors import Inconclusive
from tallywalk.estimators.checks import FALSE_ALARM, rounding_error
from tallywalk.estimators.job import Job
from tallywalk.estimators.observables import Observables, Observe, averages
from tallywalk.estimators.pilot import FIRST_LOOK
from tallywalk.estimators.results import stages_of
from tallywalk.estimators.runner import Replicas, replicate
from tallywalk.estimators.statistics import student_quantile, summarise
from tallywalk.ladder_estimators.checked import CheckedEstimator
from tallywalk.ladder_estimators.jackknife import jackknife, leave_one_out
from tallywalk.ladders.burn_in import PILOT_TILES, class_differences, plan_burn_in
from tallywalk.ladders.descent import Descent, plan_descent
from tallywalk.ladders.ladder import Ladder
from tallywalk.ladders.pin import pin
from tallywalk.ladders.vary import from_plugin, vary
from tallywalk.model.factors import Array
from tallywalk.reductions.schedule import REPLICA_BYTES
from tallywalk.result import Average, Result

INFLATION = 2.0  # a guess at a replica's variance, over what it would be if every rung mixed fully
CALM_VARIANCE = 0.1  # of one replica
ROOMY_TILES = 24  # past this a population leaves the cache, so replicas are added instead
MOST_TILES = 4096
LONGEST_BURN_IN = 16  # times what the pilot measured


def count_pooled(job: Job) -> Result:
    return PooledEstimator(job, job.reduction).estimate()


def declared_ladder(job: Job) -> Ladder:
    if job.reduction == "pin":
        return pin(job.context, job.grounded.initial)
    if job.reduction == "vary":
        return vary(job.spec, job.context)
    choice = job.spec.reduction
    options, place = (choice.options, choice.place) if choice.kind == job.reduction else ({}, None)
    return from_plugin(job.reduction, options, place, job.context)


@dataclass
class Run:
    """The main run of one descent."""

    descent: Descent
    tiles: int
    batches: list[Replicas] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(len(batch.trace) for batch in self.batches)


class PooledEstimator(CheckedEstimator):
    name = "particles"

    def __init__(self, job: Job, reduction: str) -> None:
        super().__init__(job, reduction)
        self.runs: list[Run] = []
        self._streams, self._patience = 0, 1

    @cached_property
    def ladder(self) -> Ladder:
        return declared_ladder(self.job)

    @cached_property
    def observed(self) -> Mapping[int, Observables]:
        """The observables to read on each rung."""
        return {self.ladder.top: self.job.observables} if self.job.observables else {}

    @property
    def base_error(self) -> float:
        """The standard error of the ladder's `log_base`."""
        return 0.0

    def attempt(self, number: int) -> Result:
        ladder = self.ladder
        self.chain = ladder.chain(ladder.top).name
        self.runs = [replace(run, batches=[]) for run in self.runs] or self._plan()
        look, needed = FIRST_LOOK, float(FIRST_LOOK)
        while True:
            self._extend(look, needed)
            if any(map(self._retune, self.runs)):
                self.runs, look = [replace(run, batches=[]) for run in self.runs], FIRST_LOOK
                continue
            result = self.result(look)
            if (excess := self.excess(result)) <= 1:
                return result
            look, needed = 2 * look, 2 ** math.ceil(math.log2(look * excess**2))

    def unfinished(self) -> Result | None:
        count = min((run.count for run in self.runs), default=0)
        if count < 8 or any(summarise(Replicas.join(run.batches).log_zs).relative_variance > 1 for run in self.runs):
            return None
        return self.result(count)

    def _plan(self) -> list[Run]:
        descents = [self._pilot(rungs) for rungs in self.ladder.descents()]
        variance = INFLATION * sum(sum(descent.variances) for descent in descents) / LANES  # of one tile
        quantile = student_quantile(FIRST_LOOK - 1, 1 - self.job.delta / 4)
        enough = variance * (quantile / math.log1p(self.job.epsilon)) ** 2 / FIRST_LOOK
        tiles = min(max(1, math.ceil(min(enough, ROOMY_TILES)), math.ceil(variance / CALM_VARIANCE)), self._most_tiles)
        observers = {rung: Observe(some, self.ladder.shape.rows) for rung, some in self.observed.items()}
        return [Run(replace(descent, observers=observers), tiles) for descent in descents]

    def _pilot(self, rungs: range) -> Descent:
        burn_in, tiles = plan_burn_in(self.ladder, rungs[0], self.context, self.job.grounded.initial), PILOT_TILES
        while (descent := plan_descent(burn_in, rungs, self.context, tiles)).variances[-1] == math.inf:
            if (tiles := 8 * tiles) > min(self._most_tiles, MOST_TILES // 8):
                raise self._too_far(descent)
        return descent

    @property
    def _most_tiles(self) -> int:
        return max(1, min(MOST_TILES, REPLICA_BYTES // (4 * self.ladder.shape.tile_bytes)))

    def _too_far(self, descent: Descent) -> Inconclusive:
        worst = int(np.argmax(descent.variances))
        one, other = (self.ladder.labels[rung] for rung in descent.rungs[worst : worst + 2])
        return Inconclusive(f"the stages '{one}' and '{other}' are too far apart; put more stages between them")

    def _extend(self, look: int, needed: float) -> None:
        self._streams += not self.runs[0].batches
        for number, run in enumerate(self.runs):
            schedule, stream = run.descent.schedule(run.tiles), (self.context.seed, "pooled", self._streams, number)
            for batch in replicate(self.job.runner, schedule, self.context.device, stream, run.count, look):
                run.batches.append(batch)
                self.steps, self.work = self.steps + batch.steps, self.work + len(batch.trace) * schedule.replica_work
                done = sum(run.count for run in self.runs) / len(self.runs)
                self.context.clock.report(f"counting by {self.reduction}", done / max(look, needed))

    def _retune(self, run: Run) -> bool:
        """Whether the run failed a test. It then has a longer burn-in, or more particles, for the next try."""
        replicas, descent = Replicas.join(run.batches), run.descent
        if class_differences(replicas.readings[0], FALSE_ALARM).any():
            self._patience *= 2
            if self._patience > LONGEST_BURN_IN:
                label = self.ladder.labels[descent.rungs[0]]
                raise Inconclusive(f"the chain does not mix: at '{label}' its samples still depend on their start")
            run.descent = replace(descent, burn_in=replace(descent.burn_in, moves=2 * descent.burn_in.moves))
        elif max(summarise(log_zs).relative_variance for log_zs in replicas.trace.T) > 1:
            if run.tiles == self._most_tiles:
                raise self._too_far(descent)
            run.tiles = min(3 * run.tiles, self._most_tiles)
            run.descent = replace(descent, moves=tuple(2 * moves for moves in descent.moves))
        return run.descent is not descent

    def log_zs(self, count: int) -> tuple[Array, Array]:
        """ln Z on every rung and its standard error, from the first `count` replicas."""
        ratios = []
        for run in self.runs:
            levels = leave_one_out(Replicas.join(run.batches).trace[:count], np.ones(count))
            ratios.append(np.diff(levels[:, :: run.descent.rungs.step], axis=1))
        log_zs, errors = jackknife(np.cumsum(np.column_stack([np.zeros(count + 1), *ratios]), axis=1))
        return self.ladder.log_base + log_zs, np.hypot(errors, self.base_error)

    def averages(self, delta: float) -> dict[int, dict[str, Average]]:
        """The observables on each rung where they were read."""
        found = {}
        for run in self.runs:
            replicas = Replicas.join(run.batches)
            places = [place for place, rung in enumerate(run.descent.rungs) if rung in self.observed]
            for place, reading in zip(places, replicas.readings[1:]):
                rung = run.descent.rungs[place]
                found[rung] = averages(list(self.observed[rung]), reading, replicas.trace[:, place], delta)
        return found

    def result(self, count: int) -> Result:
        log_zs, errors = self.log_zs(count)
        half_width = float(errors[-1]) * student_quantile(count - 1, 1 - self.job.delta / 4)
        log_z, half_width = float(log_zs[-1]), max(half_width, rounding_error(self.context))
        size, burn_in = (max(values) for values in zip(*((r.tiles, r.descent.burn_in.moves) for r in self.runs)))
        start = f"after a measured burn-in of {burn_in:,} moves" if burn_in else "from exact samples"
        return Result(
            "ok",
            "empirical",
            log_z,
            log_z - half_width,
            log_z + half_width,
            basis=f"{count} independent replicas of {size * LANES:,} particles; {self.reduction}, {start}",
            observables=self.averages(self.job.delta).get(self.ladder.top, {}),
            stages=stages_of(self.ladder.labels, log_zs),
        )
