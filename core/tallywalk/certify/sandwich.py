"""The sandwich: bound Z below by forward runs with E W <= Z, and above by backward runs with E V <= 1 / Z.

Each side feeds its runs, in launch order, to a betting bound that holds at all times at once. So how many runs to
make next, and how large, may depend on the runs so far. None of that can make the interval wrong, only slow.
"""

import math
from abc import ABC, abstractmethod
from functools import partial

import numpy as np

from tallywalk.certify.backward import Backward
from tallywalk.certify.sampler import Sampler, Stream, true_samples
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.clock import Clock
from tallywalk.errors import Inconclusive
from tallywalk.estimators.checks import rounding_error
from tallywalk.estimators.job import Job
from tallywalk.estimators.pilot import Pilot
from tallywalk.estimators.race import Race
from tallywalk.estimators.runner import replicate
from tallywalk.estimators.statistics import log_mean, lower_confidence_bound, summarise
from tallywalk.model.factors import Array
from tallywalk.reductions.add_variables import AddVariables
from tallywalk.reductions.context import generator
from tallywalk.reductions.join_leg import Join
from tallywalk.reductions.routes import unconstrained
from tallywalk.reductions.schedule import REPLICA_BYTES

TV_SHARE = 0.1  # of delta, for samples that are not perfect
FIRST_RUNS, MOST_RUNS = 32, 1024  # in one round
CALM_VARIANCE = 0.1  # of one run, relative; at a finer epsilon, runs are made calmer still
FEWEST_PARTICLES = 8
PIECE_PARTICLES = 8192
SAMPLE_BYTES = 100_000_000  # held at once


class Side(ABC):
    """Runs whose mean is at most some number, and the lower bound that they prove on it. All are held as logarithms."""

    def __init__(self, job: Job, alpha: float, effort: float) -> None:
        self.job, self.alpha, self.effort = job, alpha, effort
        self.log_values, self.log_bound = np.zeros(0), -math.inf
        self.rounds, self.work, self.steps = 0, 0.0, 0
        self.latest = summarise(np.array([-math.inf]))

    @abstractmethod
    def _run(self, count: int) -> Array: ...

    def advance(self) -> None:
        """One more round, about half as long as all before it."""
        if self.rounds and self.latest.relative_variance > 3 * aimed_variance(self.job):
            self.effort *= 2
        self.rounds += 1
        count = min(max(FIRST_RUNS, 1 << (len(self.log_values) // 2).bit_length() >> 1), MOST_RUNS)
        log_values = self._run(count)
        self.log_values, self.latest = np.append(self.log_values, log_values), summarise(log_values)
        self.log_bound = lower_confidence_bound(self.log_values, self.alpha, self.job.epsilon / 200)

    @property
    def slack(self) -> float:
        """How much the bound could still rise, by the look of the last round."""
        return max(self.latest.error, self.latest.log_mean - self.log_bound, 1 / len(self.log_values))


class Lower(Side):
    """Forward replicas of the pilot's route. `log_stage_means` is ln Z after each stage, by the last round."""

    def __init__(self, job: Job, alpha: float, pilot: Pilot) -> None:
        super().__init__(job, alpha, max(pilot.effort, pilot.variance * pilot.effort / aimed_variance(job)))
        self.pilot, self.schedule = pilot, pilot.route.schedule(pilot.effort)
        self.log_stage_means = np.zeros(0)

    def _run(self, count: int) -> Array:
        if (schedule := self.pilot.route.schedule(self.effort)).fits:
            self.schedule = schedule
        context, stream = self.job.context, (self.job.context.seed, "certify", "forward", self.rounds)
        batches = list(replicate(self.job.runner, self.schedule, context.device, stream, 0, count))
        trace = np.concatenate([batch.trace for batch in batches])
        self.work += count * self.pilot.work_of(self.schedule)
        self.steps += sum(batch.steps for batch in batches)
        if trace[:, -1].max() > -math.inf:
            self.log_stage_means = log_mean(trace)
        return trace[:, -1]


class Upper(Side):
    """A backward replica from each of a series of true samples. Its effort is its number of particles."""

    def __init__(self, job: Job, alpha: float, pilot: Pilot, sampler: Sampler) -> None:
        super().__init__(job, alpha, first_particles(job, pilot))
        schedule = pilot.route.schedule(1)
        self.plan = next(leg.plan for leg in schedule.legs if isinstance(leg, Join))
        self.shape, self.sampler = schedule.shape, sampler
        self.observed: list[Array] = []  # [sample, observable]
        self._spare, self._batches = np.zeros((0, len(self.plan.order)), np.uint16), 0

    def _run(self, count: int) -> Array:
        job, samples = self.job, self._take(min(count, max(1, SAMPLE_BYTES // (10 * len(self.plan.order)))))
        if job.observables:
            self.observed.append(observe(job, samples))
        particles = math.ceil(min(self.effort, LANES * max(1, REPLICA_BYTES // self.shape.tile_bytes)))
        backward, stream = Backward(self.plan, self.shape, particles), (job.context.seed, "certify", self.rounds)
        own_weights = backward.own_weights(samples, generator(*stream), job.context.clock)
        batch = max(1, PIECE_PARTICLES // particles)
        pieces = ((k, samples[k : k + batch], own_weights[k : k + batch]) for k in range(0, len(samples), batch))
        piece_work = min(batch, len(samples)) * particles * self.plan.work
        self.work += len(samples) * (self.sampler.work + 2 * particles * self.plan.work)
        self.steps += len(samples) * (particles + 1) * len(self.plan.order)
        return np.concatenate(list(job.runner.map(partial(_backward_piece, backward, stream), pieces, piece_work)))

    def _take(self, count: int) -> Array:
        """The next samples. Batch b has TV_SHARE * delta / (b (b + 1)) to spend on total variation."""
        if (missing := count - len(self._spare)) > 0:
            job, size = self.job, missing + -missing % self.sampler.smallest_batch
            self._batches += 1
            tv = TV_SHARE * job.delta / (self._batches * (self._batches + 1) * size)
            drawn = list(true_samples(self.sampler, job.runner, size, tv, (job.context.seed, "true", self._batches)))
            self._spare = np.concatenate([self._spare, *(draws.states for draws in drawn)])
            self.steps += sum(draws.steps for draws in drawn)
        taken, self._spare = self._spare[:count], self._spare[count:]
        return taken


def _backward_piece(backward: Backward, stream: Stream, piece: tuple[int, Array, Array], clock: Clock) -> Array:
    return backward.log_inverses(piece[1], piece[2], generator(*stream, piece[0]), clock)


def observe(job: Job, samples: Array) -> Array:
    """[sample, observable]."""
    states = samples[:, : job.context.model.variable_count]
    return np.column_stack([evaluate(states) for evaluate in job.observables.values()])


def aimed_variance(job: Job) -> float:
    return min(CALM_VARIANCE, job.epsilon)


def first_particles(job: Job, pilot: Pilot) -> float:
    """Twice what a forward replica would need, since multinomial resampling adds variance."""
    return max(FEWEST_PARTICLES, 2 * LANES * min(pilot.variance, 1.0) * pilot.effort / aimed_variance(job))


class Sandwich:
    """A reduction or chain that the user named makes the forward runs."""

    def __init__(self, job: Job, sampler: Sampler) -> None:
        self.job, self.rounding = job, rounding_error(job.context)
        self.allowed = math.log1p(job.epsilon) - math.log1p(-job.epsilon)
        free = Race(unconstrained(job.context), job.runner, "add_variables", job.epsilon / 3, job.delta)
        named = job.reduction != "auto" or job.context.names_chain
        race = Race(job.context, job.runner, job.reduction, job.epsilon / 2, job.delta) if named else free
        leader = _winner(race)
        if named:
            _winner(free)
        guide = min((pilot for pilot in free.tried if isinstance(pilot.route, AddVariables)), key=lambda p: p.score)
        alpha = job.delta * (1 if sampler.perfect else 1 - TV_SHARE) / 2
        self.lower, self.upper = Lower(job, alpha, leader), Upper(job, alpha, guide, sampler)
        self.pilot_steps = sum(pilot.steps for pilot in {*free.pilots, *race.pilots})

    @property
    def interval(self) -> tuple[float, float]:
        """It holds ln Z, at all times at once, with probability at least 1 - delta."""
        return self.lower.log_bound - self.rounding, self.rounding - self.upper.log_bound

    def close(self) -> None:
        """Run until one number is within epsilon of the whole interval, or its ends cross."""
        sides: list[Side] = [self.lower, self.upper]
        for side in sides:
            side.advance()
        while (width := self.interval[1] - self.interval[0]) > self.allowed:
            self.job.context.clock.report("certifying", self.allowed / width)
            side = max(sides, key=lambda side: side.slack / side.work)
            # Runs that look calm but leave a gap between the two sides are missing something rare.
            gap = -sum(side.latest.log_mean + 3 * side.latest.error for side in sides)
            if gap > self.allowed / 2:
                side = min(sides, key=lambda side: side.work)
                side.effort *= 2
            side.advance()


def _winner(race: Race) -> Pilot:
    """An unreliable route would still give a valid bound, but not a close one."""
    if (leader := race.run()) is None:
        raise Inconclusive("no forward route became reliable within the limit on memory")
    return leader
