"""A model with one factor f on a total s, such as a knapsack, needs no chain: tilt, and reject.

Draw the variables independently, each value in proportion to its unary weight times exp(-theta * its term). Accept
with chance f(s) exp(theta s) / M, where M is the largest such product. An accepted draw has the target's law, and
Z = c Pr[accept], where c is M times the tilted laws' normalisers. Any theta is valid; the one used makes c least.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count as counting
from typing import NamedTuple

import numpy as np

from tallywalk.certify.from_the_past import uniform_at
from tallywalk.certify.sampler import Draws, Sampler, Unsuitable
from tallywalk.clock import Clock
from tallywalk.jit import kernel
from tallywalk.model import Model, Sum, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import unary_entries
from tallywalk.model.simplify import unary_log_weights

VALUE_WORK = 2.0
BATCH_WORK = 4e6
PILOT_WORK, PILOT_TRIALS, PILOT_SUCCESSES = 3e8, 4096, 8  # the pilot gives up once it has spent both of the first two
LOG_TILTS = (-50.0, 6.0)


@kernel
def _draw(offsets: Array, thresholds: Array, terms: Array, seed: int, states: Array, totals: Array) -> None:
    count = states.shape[1]
    for trial in range(len(states)):
        total = 0
        for variable in range(count):
            uniform, value = uniform_at(seed, trial * count + variable), 0
            for literal in range(offsets[variable], offsets[variable + 1] - 1):
                value += thresholds[literal] < uniform
            states[trial, variable] = value
            total += terms[offsets[variable] + value]
        totals[trial] = total


class Trials(NamedTuple):
    count: int  # type: ignore[assignment]
    successes: Array  # the numbers of the accepted trials
    states: Array  # theirs


@dataclass(frozen=True, eq=False)
class Tilt:
    """`terms` are by literal. Each variable's are measured from its least, and so are `factor`'s totals."""

    offsets: Array
    thresholds: Array
    terms: Array
    factor: Sum
    theta: float
    anchor: int  # the total at which M is reached
    log_c: float

    @property
    def trial_work(self) -> float:
        return 50 + VALUE_WORK * len(self.terms)

    def trials(self, rng: np.random.Generator, clock: Clock, most_work: float = BATCH_WORK) -> Trials:
        clock.check()
        count = math.ceil(min(most_work, BATCH_WORK) / self.trial_work)
        states, totals = np.empty((count, len(self.offsets) - 1), np.uint16), np.empty(count, np.int64)
        _draw(self.offsets, self.thresholds, self.terms, int(rng.integers(2**63)), states, totals)
        log_chances = self.factor.log_weight(totals) - self.factor.log_weight(np.array(self.anchor))
        successes = np.flatnonzero(-rng.exponential(size=count) < log_chances + self.theta * (totals - self.anchor))
        return Trials(count, successes, states[successes])


@dataclass(frozen=True, eq=False)
class Rejection(Sampler):
    tilt: Tilt

    @staticmethod
    def of(model: Model, rng: np.random.Generator, clock: Clock) -> "Rejection":
        """After a pilot, whose trials are thrown away, has shown that enough are accepted."""
        tilt, trials, successes = _tilted(model, _only_factor(model)), 0, 0
        for doubling in counting():
            batch = tilt.trials(rng, clock, tilt.trial_work * 2 ** min(6 + doubling, 30))
            trials, successes = trials + batch.count, successes + len(batch.successes)
            if successes >= PILOT_SUCCESSES:
                break
            if trials >= max(PILOT_TRIALS, PILOT_WORK / tilt.trial_work):
                raise Unsuitable(f"tilted rejection sampling accepted only {successes} of {trials:,} trials")
        condition = f"at most one factor ties them, through a sum that is tilted by {tilt.theta:.3g} a unit"
        work = tilt.trial_work * trials / successes
        return Rejection(f"rejection from independent variables ({condition})", work, tilt)

    def draw(self, count: int, tv: float, rng: np.random.Generator, clock: Clock) -> Draws:
        accepted, missing, steps = [], count, 0
        while missing > 0:
            batch = self.tilt.trials(rng, clock, missing * self.work)
            accepted.append(batch.states)
            missing, steps = missing - len(batch.states), steps + batch.count * batch.states.shape[1]
        return Draws(np.concatenate(accepted)[:count], steps)


def _only_factor(model: Model) -> Sum:
    """A table is a function of a total too: the position of its entry."""
    tables = model.tables.wide
    if len(tables) + len(model.sums) > 1:
        raise Unsuitable
    for scope, array in tables:
        terms = [((v,), np.arange(array.shape[k]) * math.prod(array.shape[k + 1 :])) for k, v in enumerate(scope)]
        return Sum(Tables.of(terms), 0, array.size - 1, array.ravel())
    return model.sums[0] if model.sums else Sum(Tables.of([]), 0, 0)


def _tilted(model: Model, factor: Sum) -> Tilt:
    offsets, unary = starts_of(model.sizes), unary_log_weights(model)
    _, literals, entries = unary_entries(factor.terms, model.sizes, np.int64)
    terms = np.zeros(len(unary), np.int64)
    np.add.at(terms, literals, entries)

    def by_variable(operation: np.ufunc, values: Array) -> Array:
        return np.repeat(operation.reduceat(values, offsets[:-1]), model.sizes)

    def oriented(sign: int) -> tuple[Array, Sum]:
        """Measuring from the least terms keeps theta * total small, where large weights would lose precision."""
        least = by_variable(np.minimum, np.where(unary > -np.inf, sign * terms, 2**61))
        low, high = sorted(sign * end - int(least[offsets[:-1]].sum()) for end in (factor.low, factor.high))
        log_weights = None if factor.log_weights is None else factor.log_weights[::sign]
        return np.maximum(sign * terms - least, 0), Sum(factor.terms, low, high, log_weights)

    def laws(own: Array, theta: float) -> tuple[Array, float]:
        log_normalisers = by_variable(np.logaddexp, unary - theta * own)
        return np.exp(unary - theta * own - log_normalisers), float(log_normalisers[offsets[:-1]].sum())

    def choose(sign: int) -> tuple[float, float, int, int]:
        own, shifted = oriented(sign)
        ends = np.array([shifted.low, shifted.high])
        totals = ends if shifted.log_weights is None else np.arange(shifted.low, shifted.high + 1)
        log_weights = shifted.log_weight(totals)

        def peak(theta: float) -> int:
            return len(totals) - 1 - int((log_weights + theta * totals)[::-1].argmax())

        theta = _least_tilt(lambda theta: laws(own, theta)[0] @ own > totals[peak(theta)])
        log_c = float(log_weights[peak(theta)] + theta * totals[peak(theta)]) + laws(own, theta)[1]
        return log_c, theta, int(totals[peak(theta)]), sign

    log_c, theta, anchor, sign = min(choose(1), choose(-1))
    own, shifted = oriented(sign)
    chances = laws(own, theta)[0]
    thresholds = np.empty(len(chances))
    for size in np.unique(model.sizes):
        places = offsets[:-1][model.sizes == size, None] + np.arange(size)
        running = np.cumsum(chances[places], axis=1)
        thresholds[places] = running / running[:, -1:]
    return Tilt(offsets, thresholds, own, shifted, theta, anchor, model.log_constant + log_c)


def _least_tilt(overshoots: Callable[[float], bool]) -> float:
    """The theta >= 0 at which the mean total stops being above the anchor. There ln c, which is convex, is least."""
    if not overshoots(0.0):
        return 0.0
    low, high = LOG_TILTS
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (middle, high) if overshoots(math.exp(middle)) else (low, middle)
    return math.exp(high)
