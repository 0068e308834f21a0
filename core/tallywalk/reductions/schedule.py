"""The Schedule, which is what every reduction yields, and the walk of a population along it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from tallywalk.chains.device import Device
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.population import Population, Shape
from tallywalk.clock import Clock
from tallywalk.model.factors import Array

REPLICA_BYTES = 400_000_000


@dataclass
class Walk:
    """A population on its way. `trace` has each replica's ln Z at the end of every stage so far."""

    population: Population
    trace: list[Array] = field(default_factory=list)
    readings: list[Array] = field(default_factory=list)  # whatever legs measure, as [replica, ...]

    def end_stage(self) -> None:
        self.trace.append(self.population.log_z())

    @property
    def alive(self) -> bool:
        return not self.trace or bool(self.trace[-1].max() > -np.inf)


class Leg(Protocol):
    """Some stages of a Schedule. A leg is plain data, so that it can be sent to another machine."""

    def run(self, walk: Walk) -> None: ...


@dataclass(frozen=True, eq=False)
class Schedule:
    """A replica of `tiles` * LANES particles runs the legs in order, and ends one stage for each label.

    Its mean weight is unbiased for Z if supports only shrink and the schedule was fixed beforehand (Del Moral 2004).
    `work` is a rough figure in nanoseconds for one particle, and `calls` counts returns to Python.
    """

    legs: tuple[Leg, ...]
    labels: Sequence[str]
    shape: Shape
    tiles: int
    work: float
    calls: int
    chain: str | None = None
    row_of: Array | None = None  # where each variable is stored, if not in the row of its own number

    @property
    def replica_work(self) -> float:
        return self.work * self.tiles * LANES

    @property
    def fits(self) -> bool:
        return self.tiles == 1 or self.tiles * self.shape.tile_bytes <= REPLICA_BYTES

    def with_tiles(self, tiles: float) -> "Schedule":
        return replace(self, tiles=max(1, round(tiles)))

    def batch(self, device: Device) -> int:
        """How many replicas share a population: enough to make each call worth its overhead. A power of two."""
        wanted = device.batch_work * self.calls / max(self.replica_work, 1.0)
        room = device.batch_bytes / (self.tiles * self.shape.tile_bytes)
        return 1 << (max(1, int(min(wanted, room, device.most_replicas))).bit_length() - 1)

    def walk(self, rng: np.random.Generator, clock: Clock, device: Device, replicas: int = 1) -> Walk:
        walk = Walk(Population(self.shape, self.tiles, rng, clock, replicas, device))
        for leg in self.legs:
            if walk.alive:
                leg.run(walk)
        walk.trace += [np.full(replicas, -np.inf)] * (len(self.labels) - len(walk.trace))
        return walk


class Route(ABC):
    """One way to reach Z, not yet tuned. Preparing it may take pilot runs, so that waits for the first `schedule`."""

    reduction: str
    may_answer = True
    covers_modes = False  # whether it visits every known mode by design

    @property
    def follows_beliefs(self) -> bool:
        """Whether it goes only where belief propagation expects weight."""
        return self.covers_modes

    @property
    def family(self) -> str:
        """Routes of one family tend to fail together."""
        return self.reduction

    @property
    @abstractmethod
    def detail(self) -> str:
        """In words, what sets this route apart."""

    @property
    @abstractmethod
    def first_work(self) -> tuple[float, float]:
        """Guesses, made without preparing: the work to prepare, and that of a replica at effort 1."""

    @abstractmethod
    def schedule(self, effort: float) -> Schedule:
        """Work grows, and variance falls, about in proportion to `effort`, which is at least 1."""

    @property
    def least_effort(self) -> float:
        """For a main run."""
        return 1.0

    def neighbours(self) -> list["Route"]:
        """Routes that differ in one setting, worth trying if this one does well."""
        return []

    def release(self) -> None:  # noqa: B027
        """Free what preparing took, if that is much. It is made again, the same, if needed."""
