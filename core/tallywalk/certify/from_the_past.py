"""Coupling from the past (Propp and Wilson 1996).

Start at sweep -T knowing nothing, and run to time 0. If one state remains, it has the target's law exactly. Otherwise
double T, and use the same random numbers again for each sweep. A sample is never dropped for being slow, since that
would favour the states that coalesce early.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallywalk.certify.sampler import Draws, Sampler, Unsuitable
from tallywalk.chains.kernels.arithmetic import draw_key, key_uniform
from tallywalk.clock import Clock
from tallywalk.jit import inlined
from tallywalk.model import Model
from tallywalk.model.factors import Array

SLICE_WORK = 3e7  # between looks at the clock
PILOT_SAMPLES = 2
PILOT_WORK = 1.5e8  # a pilot run that costs more must be making progress
PROGRESS = 0.8  # the most that may stay unknown, of what did with half as many sweeps
FEWEST_SWEEPS, MOST_SWEEPS = 16, 2**14  # before a pilot gives up


@inlined
def uniform_at(stream: Any, position: int) -> float:
    """Stateless, so that a sweep gets the same numbers each time that it is run."""
    return key_uniform(draw_key(stream, position))


@dataclass(frozen=True, eq=False)
class Coupling(ABC):
    """A chain run from every start at once. A row of `bounds` holds what is known of one sample's state.

    By default that is a bit mask for each of the chain's variables, of the values that it might hold.
    """

    name: str
    ignorance: Array  # the row that rules out no state

    @abstractmethod
    def sweep(self, bounds: Array, seeds: Array, first: int, last: int) -> float:
        """Run the sweeps at times -first, ..., -last - 1 on every row. Returns the work done."""

    def unknowns(self, bounds: Array) -> Array:
        """For each row, how many more values are still open than one state has."""
        return (np.bitwise_count(bounds) - 1).sum(axis=1)

    def states(self, bounds: Array, rng: np.random.Generator) -> Array:
        """The samples, from rows with no unknowns."""
        return np.bitwise_count(bounds - 1)


@dataclass(frozen=True, eq=False)
class FromThePast(Sampler):
    """`horizon` is the first T to try. Any choice gives the same law."""

    coupling: Coupling
    horizon: int

    @staticmethod
    def tried(coupling: Coupling, model: Model, rng: np.random.Generator, clock: Clock) -> "FromThePast":
        """After a pilot, whose samples are thrown away, has shown that the coupling coalesces."""
        seeds, horizon, before = rng.integers(2**63, size=PILOT_SAMPLES), 1, np.inf
        while True:
            bounds, work = _run(coupling, seeds, horizon, clock)
            if not (unknown := float(coupling.unknowns(bounds).sum())):
                break
            stuck = work > PILOT_WORK and horizon >= FEWEST_SWEEPS and unknown > PROGRESS * before
            if stuck or horizon >= MOST_SWEEPS:
                raise Unsuitable(f"coupling from the past by {coupling.name} had not coalesced in {horizon:,} sweeps")
            horizon, before = 2 * horizon, unknown
        if model.log_weights(coupling.states(bounds, rng)).min() == -np.inf:  # which happens only if Z = 0
            raise Unsuitable(f"coupling from the past by {coupling.name} found no valid state")
        basis = f"coupling from the past (Propp and Wilson) by {coupling.name}, run until one state remained"
        return FromThePast(basis, 1 + work / PILOT_SAMPLES, coupling, max(1, horizon // 2))

    def draw(self, count: int, tv: float, rng: np.random.Generator, clock: Clock) -> Draws:
        seeds, waiting, horizon, steps = rng.integers(2**63, size=count), np.arange(count), self.horizon, 0
        bounds = np.repeat(self.coupling.ignorance[None], count, axis=0)
        while len(waiting):
            bounds[waiting] = _run(self.coupling, seeds[waiting], horizon, clock)[0]
            steps += horizon * len(waiting) * bounds.shape[-1]
            waiting, horizon = waiting[self.coupling.unknowns(bounds[waiting]) > 0], 2 * horizon
        return Draws(self.coupling.states(bounds, rng).astype(np.uint16), steps)


def _run(coupling: Coupling, seeds: Array, horizon: int, clock: Clock) -> tuple[Array, float]:
    bounds = np.repeat(coupling.ignorance[None], len(seeds), axis=0)
    first, stride, total = horizon, 1, 0.0
    while first:
        clock.check()
        last = max(0, first - stride)
        work = coupling.sweep(bounds, seeds, first, last)
        first, total, stride = last, total + work, max(1, int(stride * min(16, SLICE_WORK / (work + 1))))
    return bounds, total
