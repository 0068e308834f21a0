"""Sources of perfect samples: draws whose law is the target's, exactly or to a proved total variation distance."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from tallywalk.clock import Clock
from tallywalk.errors import Inconclusive
from tallywalk.model.factors import Array
from tallywalk.solver.part import generator
from tallywalk.solver.query import Query

Stream = tuple[int, *tuple[Hashable, ...]]  # a seed, then a purpose

PIECE_WORK = 2e7  # enough to be worth a thread
MOST_IN_PIECE = 4096


class Unsuitable(Inconclusive):
    """A method does not apply. The message names the unmet condition, unless the model is of another kind."""


class Draws(NamedTuple):
    states: Array  # [sample, variable]
    steps: int


@dataclass(frozen=True, eq=False)
class Sampler(ABC):
    """Plain data, fixed before any sample that counts is drawn."""

    basis: str  # the theorem, and the condition that was checked
    work: float  # nanoseconds, roughly, for one sample
    perfect: bool = field(default=True, kw_only=True)
    smallest_batch: int = field(default=1, kw_only=True)  # fewer samples than this cost no less

    @abstractmethod
    def draw(self, count: int, tv: float, rng: np.random.Generator, clock: Clock) -> Draws:
        """Independent samples, each within `tv` of the target. Only the clock can make it give up, and then on all."""


@dataclass(frozen=True, eq=False)
class Product(Sampler):
    """A sampler for each independent part of a model, with the variables that it fills."""

    parts: tuple[tuple[Array, Sampler], ...]

    @staticmethod
    def of(parts: list[tuple[Array, Sampler]]) -> "Product":
        samplers, largest = [sampler for _, sampler in parts], max(parts, key=lambda part: len(part[0]))[1]
        basis = f"{len(parts)} independent parts, each with a sampler of its own; the largest by {largest.basis}"
        perfect, batch = all(one.perfect for one in samplers), max(one.smallest_batch for one in samplers)
        return Product(basis, sum(one.work for one in samplers), tuple(parts), perfect=perfect, smallest_batch=batch)

    def draw(self, count: int, tv: float, rng: np.random.Generator, clock: Clock) -> Draws:
        states, steps = np.zeros((count, sum(len(variables) for variables, _ in self.parts)), np.uint16), 0
        for variables, sampler in self.parts:
            draws = sampler.draw(count, tv / len(self.parts), rng, clock)
            states[:, variables], steps = draws.states, steps + draws.steps
        return Draws(states, steps)


def perfect_samples(sampler: Sampler, query: Query, count: int, tv: float, stream: Stream) -> Iterator[Array]:
    """`count` samples in batches, in launch order."""
    batch = sampler.smallest_batch * max(1, int(min(PIECE_WORK / sampler.work, MOST_IN_PIECE) / sampler.smallest_batch))
    pieces = (range(count)[first : first + batch] for first in range(0, count, batch))
    for draws in query.runner.map(partial(_draw_piece, sampler, tv, stream), pieces, batch * sampler.work):
        query.budget.record(len(draws.states) * sampler.work, draws.steps)
        yield draws.states


def _draw_piece(sampler: Sampler, tv: float, stream: Stream, numbers: range, clock: Clock) -> Draws:
    return sampler.draw(len(numbers), tv, generator(*stream, numbers.start), clock)
