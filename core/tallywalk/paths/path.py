"""A Path writes Z as a known base times ratios. Each of its segments is walked by a population of its own."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from tallywalk.chains.device import Device
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.population import Population, Shape
from tallywalk.clock import Clock
from tallywalk.model.factors import Array
from tallywalk.solver.runner import SentOnce

REPLICA_BYTES = 400_000_000
CALL_WORK = 15e3  # of one return to Python


@dataclass
class Walk:
    """A population on its way, whose replicas are numbered from `first`. All arrays are by replica.

    `trace` has the log mean weights after each stage so far. A reading is kept with those at the time.
    """

    population: Population
    first: int = 0
    trace: list[Array] = field(default_factory=list)
    readings: dict[Hashable, tuple[Array, Array]] = field(default_factory=dict)

    def end_stage(self) -> None:
        self.trace.append(self.population.log_z())

    def read(self, name: Hashable, values: Array) -> None:
        self.readings[name] = self.population.log_z(), values

    @property
    def alive(self) -> bool:
        return not self.trace or bool(self.trace[-1].max() > -np.inf)


class Action(Protocol):
    """A start, some stages, or a reading. It is plain data, so that it can be sent to another machine."""

    def run(self, walk: Walk) -> None: ...


@dataclass(frozen=True, eq=False)
class Segment:
    """A replica of `tiles` * LANES particles starts with weights of 1, and takes `length` stages.

    Supports only shrink on the way. So if the start has its law, the mean weight is unbiased for the ratio of Z to
    that at the start, however badly later stages mix (Del Moral 2004). With `sign` -1 it walks away from the target.
    `work` is a rough figure in nanoseconds for one particle, and `calls` counts returns to Python.
    """

    actions: tuple[Action, ...]
    length: int
    shape: Shape
    tiles: int
    work: float
    calls: int
    sign: int = 1
    row_of: Array | None = None  # where each variable is stored, if not in the row of its own number

    def with_tiles(self, tiles: float) -> "Segment":
        return replace(self, tiles=max(1, round(tiles)))

    def batch(self, device: Device) -> int:
        """How many replicas share a population: enough to make each call worth its overhead. A power of two."""
        wanted = device.batch_work * self.calls / max(self.work * self.tiles * LANES, 1.0)
        room = device.batch_bytes / (self.tiles * self.shape.tile_bytes)
        return 1 << (max(1, int(min(wanted, room, device.most_replicas))).bit_length() - 1)

    def walk(self, rng: np.random.Generator, clock: Clock, device: Device, replicas: int = 1, first: int = 0) -> Walk:
        walk = Walk(Population(self.shape, self.tiles, rng, clock, replicas, device), first)
        for action in self.actions:
            if walk.alive:
                action.run(walk)
        walk.trace += [np.full(replicas, -np.inf)] * (self.length - len(walk.trace))
        return walk


@dataclass(frozen=True, eq=False)
class Path(SentOnce):
    """The first of `labels` is for the base. A `forward` path is one segment from an exact draw, and is unbiased."""

    log_base: float
    segments: tuple[Segment, ...]
    labels: Sequence[str]
    chain: str | None = None
    forward: bool = True
    base_error: float = 0.0  # standard, where the base is itself an estimate

    @property
    def particles(self) -> int:
        return LANES * max(segment.tiles for segment in self.segments)

    @property
    def fits(self) -> bool:
        return all(each.tiles == 1 or each.tiles * each.shape.tile_bytes <= REPLICA_BYTES for each in self.segments)

    def work(self, device: Device) -> float:
        """Of one replica."""
        return sum(one.work * one.tiles * LANES + CALL_WORK * one.calls / one.batch(device) for one in self.segments)

    def with_tiles(self, tiles: float) -> "Path":
        return replace(self, segments=tuple(segment.with_tiles(tiles) for segment in self.segments))

    def then(self, *actions: Action, work: float = 0.0) -> "Path":
        """With readings at the end of its last segment, which take that much `work` for a particle."""
        *others, last = self.segments
        return replace(self, segments=(*others, replace(last, actions=last.actions + actions, work=last.work + work)))
