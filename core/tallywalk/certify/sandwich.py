"""The sandwich: bound Z below by forward runs with E W <= Z, and above by backward runs with E V <= 1 / Z.

Each side feeds its runs, in launch order, to a betting bound that holds at all times at once. So how many runs to
make next, and how large, may depend on the runs so far. None of that can make the interval wrong, only slow.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import replace
from functools import partial

import numpy as np

from tallywalk.certify.backward import Backward
from tallywalk.certify.choice import find_sampler
from tallywalk.certify.gamma_scheme import rejection_for
from tallywalk.certify.sampler import Sampler, Stream, perfect_samples
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.clock import Clock
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive
from tallywalk.model.factors import Array
from tallywalk.paths.add_variables import AddVariables
from tallywalk.paths.choices import FORWARD, candidates
from tallywalk.paths.join import Join
from tallywalk.paths.path import REPLICA_BYTES
from tallywalk.result import Check, Stage
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.race import Race
from tallywalk.sampling.rivals import require_precision
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part, generator
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import lower_confidence_bound, summarise
from tallywalk.tuning import TUNING

TV_SHARE = 0.1  # of delta, for samples that are not perfect
MOST_RUNS = 1024  # in one round
PIECE_PARTICLES = 8192
SAMPLE_BYTES = 100_000_000  # held at once


def start(part: Part, query: Query) -> Turns:
    """A reduction or chain that the user named makes the forward runs."""
    if query.reduction not in FORWARD:
        cause = f"the reduction {query.reduction!r} cannot be certified, since its estimates may be too high on average"
        raise Inconclusive(f"{cause}; use one of {', '.join(FORWARD)}")
    if not query.names_method and rejection_for(part):  # tilting answers, and delta cannot be spent twice
        return
    sampler = find_sampler(part, prefer_perfect=False)
    require_precision(part, replace(query, epsilon=0.7 * query.epsilon))
    leader, race = yield from _winner(part, replace(query.unconstrained("add_variables"), epsilon=query.epsilon / 3))
    guide = next(pilot for pilot in race.ranking() if isinstance(pilot.candidate, AddVariables))
    if query.reduction != "auto" or query.names_chain:
        leader, _ = yield from _winner(part, replace(query.narrowed(()), epsilon=query.epsilon / 2))
    alpha = query.delta * (1 if sampler.perfect else 1 - TV_SHARE) / 2
    lower, upper = Lower(part, query, alpha, leader), Upper(part, query, alpha, guide, sampler)
    low, high = yield from _close(lower, upper, math.log1p(query.epsilon) - math.log1p(-query.epsilon))
    log_z = math.log(2) - float(np.logaddexp(-low, -high))  # equally far, as a fraction, from both ends
    closeness = "" if sampler.perfect else f", together within total variation {TV_SHARE * query.delta:.2g}"
    basis = (
        f"Ville's inequality on {len(lower.log_values):,} forward runs of {leader.name} and "
        f"{len(upper.log_values):,} backward runs of conditional SMC, each from a sample of the target; "
        f"samples by {sampler.basis}{closeness}"
    )
    stages = (*lower.estimate.stages, Stage("to the middle of the interval", log_z - (lower.estimate.log_z or 0.0)))
    yield replace(lower.estimate, guarantee="certified", log_z=log_z, interval=(low, high), basis=basis, stages=stages)


engine = Engine(start, "certified", ("z",), "particles")


def _winner(part: Part, query: Query) -> Generator[Evidence, None, tuple[Pilot, Race]]:
    """An unreliable path would still give a valid bound, but not a close one."""
    race = Race(query, *candidates(part, query))
    if (leader := (yield from race.run())) is None:
        raise Inconclusive("no forward path became reliable within the limit on memory")
    return leader, race


def _close(lower: "Lower", upper: "Upper", allowed: float) -> Generator[Evidence, None, tuple[float, float]]:
    """Run until the bounds on ln Z, which hold at all times at once, are no further apart than `allowed`."""
    sides: list[Side] = [lower, upper]
    for side in sides:
        side.advance()
    while (width := -sum(side.log_bound for side in sides)) > allowed:
        bounds = Check("forward runs", "lower", lower.log_bound), Check("backward runs", "upper", -upper.log_bound)
        yield replace(lower.estimate, interval=None, bounds=tuple(replace(one, risk=lower.alpha) for one in bounds))
        lower.part.clock.report("certifying", allowed / width)
        side = max(sides, key=lambda side: side.slack / side.work)
        # Runs that look calm but leave a gap between the two sides are missing something rare.
        if -sum(side.latest.log_mean + 3 * side.latest.error for side in sides) > allowed / 2:
            side = min(sides, key=lambda side: side.work)
            side.effort *= 2
        side.advance()
    if width < 0:
        raise Inconclusive("the lower and upper bounds crossed, which has a chance of at most delta")
    return lower.log_bound, -upper.log_bound


class Side(ABC):
    """Runs whose mean is at most some number, and the lower bound that they prove on it. All are held as logarithms."""

    def __init__(self, part: Part, query: Query, alpha: float) -> None:
        self.part, self.query, self.alpha = part, query, alpha
        self.aimed_variance = min(TUNING.calm_variance, query.epsilon)
        self.log_values, self.log_bound, self.latest = np.zeros(0), -math.inf, summarise(np.array([-math.inf]))
        self.rounds, self.work, self.effort = 0, 0.0, 1.0

    @abstractmethod
    def _run(self, count: int) -> Array: ...

    def advance(self) -> None:
        """One more round, about half as long as all before it."""
        if self.rounds and self.latest.relative_variance > 3 * self.aimed_variance:
            self.effort *= 2
        self.rounds, spent = self.rounds + 1, self.query.budget.spent
        log_values = self._run(
            min(max(TUNING.first_look, 1 << (len(self.log_values) // 2).bit_length() >> 1), MOST_RUNS)
        )
        self.work += self.query.budget.spent - spent
        self.log_values, self.latest = np.append(self.log_values, log_values), summarise(log_values)
        self.log_bound = (
            lower_confidence_bound(self.log_values, self.alpha, self.query.epsilon / 200) - self.part.rounding
        )

    @property
    def slack(self) -> float:
        """How much the bound could still rise, by the look of the last round."""
        return max(self.latest.error, self.latest.log_mean - self.log_bound, 1 / len(self.log_values))


class Lower(Side):
    """Forward replicas of the pilot's candidate. `estimate` is that of the last round."""

    def __init__(self, part: Part, query: Query, alpha: float, pilot: Pilot) -> None:
        super().__init__(part, query, alpha)
        self.pilot, self.path, self.estimate = pilot, pilot.candidate.path(pilot.effort), pilot.estimate
        self.effort = pilot.effort * max(1, pilot.variance / self.aimed_variance)

    def _run(self, count: int) -> Array:
        if (path := self.pilot.candidate.path(self.effort)).fits:
            self.path = path
        replicas = self.pilot.fresh(self.path).extend(count, "forward runs")
        if replicas.summary.log_mean > -math.inf:
            self.estimate = replicas.evidence(self.pilot.candidate.reduction, self.pilot.name)
        return replicas.log_zs


class Upper(Side):
    """A backward replica from each of a series of perfect samples. Its effort is its number of particles."""

    def __init__(self, part: Part, query: Query, alpha: float, pilot: Pilot, sampler: Sampler) -> None:
        super().__init__(part, query, alpha)
        (segment,) = pilot.candidate.path(1).segments
        self.plan = next(action.plan for action in segment.actions if isinstance(action, Join))
        self.shape, self.sampler, self.effort = segment.shape, sampler, first_particles(pilot, self.aimed_variance)
        self._spare, self._batches = np.zeros((0, len(self.plan.order)), np.uint16), 0

    def _run(self, count: int) -> Array:
        part, query, plan = self.part, self.query, self.plan
        samples = self._take(min(count, max(1, SAMPLE_BYTES // (10 * len(plan.order)))))
        particles = math.ceil(min(self.effort, LANES * max(1, REPLICA_BYTES // self.shape.tile_bytes)))
        backward, stream = Backward(plan, self.shape, particles), (part.seed, "certify", self.rounds)
        own_weights, batch = (
            backward.own_weights(samples, generator(*stream), part.clock),
            max(1, PIECE_PARTICLES // particles),
        )
        pieces = ((k, samples[k : k + batch], own_weights[k : k + batch]) for k in range(0, len(samples), batch))
        query.budget.record(2 * len(samples) * particles * plan.work, samples.size * (particles + 1))
        piece_work = min(batch, len(samples)) * particles * plan.work
        return np.concatenate(list(query.runner.map(partial(_backward_piece, backward, stream), pieces, piece_work)))

    def _take(self, count: int) -> Array:
        """The next samples. Batch b has TV_SHARE * delta / (b (b + 1)) to spend on total variation."""
        if (missing := count - len(self._spare)) > 0:
            size, self._batches = missing + -missing % self.sampler.smallest_batch, self._batches + 1
            tv = TV_SHARE * self.query.delta / (self._batches * (self._batches + 1) * size)
            drawn = perfect_samples(self.sampler, self.query, size, tv, (self.part.seed, "perfect", self._batches))
            self._spare = np.concatenate([self._spare, *drawn])
        taken, self._spare = self._spare[:count], self._spare[count:]
        return taken


def _backward_piece(backward: Backward, stream: Stream, piece: tuple[int, Array, Array], clock: Clock) -> Array:
    return backward.log_inverses(piece[1], piece[2], generator(*stream, piece[0]), clock)


def first_particles(pilot: Pilot, aimed_variance: float) -> float:
    """Twice what a forward replica would need, since multinomial resampling adds variance."""
    return max(8, 2 * LANES * min(pilot.variance, 1.0) * pilot.effort / aimed_variance)
