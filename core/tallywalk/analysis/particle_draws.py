"""Nearly independent draws from a Model's law, even where no local chain can cross between its modes.

A route is chosen and cross-checked as for `count`. Each fresh replica of it then gives a few draws: in number
proportional to its estimate of Z, and each a particle chosen by weight. The expected number of draws at a state is
thus proportional to that state's weight, however badly the moves mix (Del Moral 2004).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from tallywalk.analysis.starting import NO_STATE, population_at
from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.moves import for_counting
from tallywalk.chains.population import Shape
from tallywalk.clock import Clock
from tallywalk.errors import Inconclusive
from tallywalk.estimators.particles import ROOMY_EFFORT, ParticleEstimator
from tallywalk.estimators.race import Race
from tallywalk.estimators.runner import Replicas, Runner, replicate
from tallywalk.estimators.shortcuts import Shortcuts, Solved
from tallywalk.estimators.statistics import normalised, summarise
from tallywalk.model.factors import Array
from tallywalk.options import DELTA
from tallywalk.reductions.context import Context, generator
from tallywalk.reductions.schedule import Schedule, Walk
from tallywalk.wording import counted

EPSILON = 0.05  # of the count that the cross-checks judge
RELATIVES = 0.1  # the correlations of one draw with all the others, added up
FEWEST_DRAWS = 0.5  # from an average replica
FEWEST_REPLICAS = 32  # with fewer, stopping once there are enough draws would slight the heavy ones
MOST_VARIANCE = 4.0  # of the replicas' estimates, relative
HEAVIEST = 1e3  # times the average replica; one so heavy is past MOST_VARIANCE in any run of usual length
WATCHED = 64  # variables
REPLICA_WORK = 2e6
SWEEPS = 8
BATCH_BYTES = 4e6


def draw_by_particles(
    context: Context, runner: Runner, n: int, meanwhile: Callable[[Race], None] = lambda race: None
) -> tuple[Array, str]:
    """`meanwhile` is called between pilot runs, and may raise to end the run with something better."""
    context = replace(context, keep_states=True)
    estimator = _checked_estimator(context, runner, meanwhile)
    attempt = estimator.attempts[-1]
    source = _Source.of(context, runner, attempt.schedule, Replicas.join(attempt.batches), n)
    batches, log_zs, drawn = [], [], 0
    for states, batch_log_zs in runner.map(source.draw, count(), source.replicas * source.schedule.replica_work):
        batches.append(states)
        log_zs.append(batch_log_zs)
        context.clock.report("sampling", (drawn := drawn + len(states)) / n)
        if drawn >= n:
            break
    if summarise(np.concatenate([attempt.log_zs, *log_zs])).relative_variance > MOST_VARIANCE:
        raise Inconclusive("a few replicas hold most of the weight, so their draws would not be independent")
    states = np.concatenate(batches)[generator(context.seed, "shuffle").permutation(drawn)[:n]]
    replicas = counted(len(log_zs) * source.replicas, "independent replica")
    basis = f"nearly independent samples (empirical), from {replicas} of {attempt.pilot.name}, cross-checked"
    return _moved(context, runner, states), basis


def _checked_estimator(context: Context, runner: Runner, meanwhile: Callable[[Race], None]) -> ParticleEstimator:
    """Its last attempt has a narrow interval, and has passed every cross-check."""
    if context.lifted.log_constant == -math.inf:
        raise Inconclusive(NO_STATE)
    seek_zero = Shortcuts(context, only_zero=True)

    def between_pilots(race: Race) -> None:
        seek_zero(race)
        meanwhile(race)

    estimator = ParticleEstimator(context, runner, "auto", EPSILON, DELTA, meanwhile=between_pilots)
    try:
        result = estimator.estimate()
    except Solved:
        raise Inconclusive(NO_STATE) from None
    if result.status != "ok":
        raise Inconclusive(result.reason)
    return estimator


@dataclass(frozen=True, eq=False)
class _Source:
    """A replica that estimates Z as exp(`log_z`) gives `draws` on average."""

    context: Context
    schedule: Schedule
    replicas: int  # in one batch
    draws: float
    log_z: float

    @staticmethod
    def of(context: Context, runner: Runner, schedule: Schedule, seen: Replicas, n: int) -> "_Source":
        """Two particles share an ancestor with about the chance that is the relative variance of the estimate.

        They can be alike for other reasons, such as a route that gives each replica one mode, so that is measured.
        """
        summary, most = summarise(seen.log_zs), n / FEWEST_REPLICAS
        kinship = (
            max(summary.relative_variance * schedule.tiles, float(seen.weight_variance.mean()) / LANES) + 1 / LANES
        )

        def source(tiles: float) -> _Source:
            sized = larger if (larger := schedule.with_tiles(max(tiles, schedule.tiles))).fits else schedule
            draws = min(most, RELATIVES * sized.tiles / kinship)
            if draws > FEWEST_DRAWS:
                draws = RELATIVES / max(RELATIVES / draws, _likeness(context, runner, sized))
            return _Source(context, sized, sized.batch(context.device), max(FEWEST_DRAWS, draws), summary.log_mean)

        # Small replicas spend their time in Python. Large ones hold each mode in its share, so they are less alike.
        small = source(min(ROOMY_EFFORT, REPLICA_WORK / max(1.0, schedule.work * LANES), most * kinship / RELATIVES))
        wasteful = small.tiles_per_draw > max(4 * kinship / RELATIVES, 3 * FEWEST_REPLICAS * ROOMY_EFFORT / n)
        return min(small, source(ROOMY_EFFORT), key=lambda each: each.tiles_per_draw) if wasteful else small

    @property
    def tiles_per_draw(self) -> float:
        return self.schedule.tiles / self.draws

    def draw(self, number: int, clock: Clock) -> tuple[Array, Array]:
        """The draws of one batch, and its replicas' ln Z."""
        rng = generator(self.context.seed, "draws", number)
        walk = self.schedule.walk(rng, clock, self.context.device, self.replicas)
        wanted = self.draws * np.exp(np.minimum(walk.trace[-1] - self.log_z, math.log(HEAVIEST)))
        counts = (wanted + rng.random(self.replicas)).astype(np.int64)
        return walk.population.pick(counts, np.arange(self.context.model.variable_count), rng), walk.trace[-1]


@dataclass(frozen=True, eq=False)
class _Watch:
    """A leg that reads each replica's weighted mean and mean square of `codes[k, value of variables[k]]`."""

    variables: Array
    codes: Array

    def run(self, walk: Walk) -> None:
        population = walk.population
        values = np.minimum(population.states(self.variables), self.codes.shape[1] - 1)  # the dead may be unset
        coded = self.codes[np.arange(len(self.variables)), values].reshape(population.replicas, -1, len(self.variables))
        weights = np.array([normalised(np.maximum(own, -1e300)) for own in population.log_weights()])
        walk.readings += [np.einsum("rp,rpv->rv", weights, moment) for moment in (coded, coded**2)]


def _likeness(context: Context, runner: Runner, schedule: Schedule) -> float:
    """The largest correlation, over some variables, between two particles of one replica."""
    sizes, rng = context.model.sizes, generator(context.seed, "watched")
    variables = rng.permutation(len(sizes))[:WATCHED]
    watch = _Watch(variables, rng.normal(size=(len(variables), sizes[variables].max())))
    schedule, stream = replace(schedule, legs=(*schedule.legs, watch)), (context.seed, "likeness")
    replicas = Replicas.join(list(replicate(runner, schedule, context.device, stream, 0, FEWEST_REPLICAS)))
    if not replicas.readings:
        return 1.0
    shares, (means, squares) = normalised(replicas.log_zs), replicas.readings[-2:]  # after any of the count's own
    between, total = shares @ (means - shares @ means) ** 2, shares @ squares - (shares @ means) ** 2
    return float((between / (total + 1e-9)).max())


def _moved(context: Context, runner: Runner, states: Array) -> Array:
    """Moves keep the law, and part the few draws that are related."""
    chain = Chain(context.target, for_counting(context.model, context.proposal))
    size = LANES * max(1, int(BATCH_BYTES / Shape.of(context.model).tile_bytes))
    piece = partial(_move_batch, chain, context.seed, states, size)
    return np.concatenate(
        list(runner.map(piece, range(0, len(states), size), size * SWEEPS * chain.sweep * chain.work))
    )


def _move_batch(chain: Chain, seed: int, states: Array, size: int, first: int, clock: Clock) -> Array:
    batch = states[first : first + size]
    tiles = -(-len(batch) // LANES)
    filled = batch[np.arange(tiles * LANES) % len(batch)]
    population = population_at(chain.target, filled, tiles, generator(seed, "moved", first), clock)
    population.move(chain, chain.target.full, SWEEPS * chain.sweep)
    return population.states()[: len(batch)]
