"""A Ladder: laws on one state space, from one whose Z is known up to the target.

Of two neighbouring rungs, one's support contains the other's. Sampling that one and averaging the ratio of the two
weights gives the ratio of their Zs, or its inverse.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.layout import Level
from tallywalk.chains.population import Population, Shape
from tallywalk.chains.target import Target
from tallywalk.model import Model
from tallywalk.model.factors import Array


class Ladder(ABC):
    """Step k joins rungs k and k + 1. It samples rung k, or rung k + 1 if it is `inverted`.

    `log_base` is ln Z of rung 0. If that rung is `free`, its variables are independent and need no chain.
    A ladder is plain data, so that it can be sent to another machine.
    """

    labels: Sequence[str]  # one for each rung
    inverted: Sequence[bool]  # one for each step
    log_base: float
    free: Target | None = None
    shape: Shape

    @abstractmethod
    def chain(self, rung: int) -> Chain:
        """A thinned chain that preserves the rung's law when it runs at `level(rung)`."""

    def level(self, rung: int) -> Level:
        return self.chain(rung).target.full

    @abstractmethod
    def model(self, rung: int) -> Model:
        """One whose valid states are valid on this rung."""

    @abstractmethod
    def log_scores(self, population: Population, rung: int, neighbour: int) -> Array:
        """For each particle, valid on `rung`: ln of its weight on `neighbour` over its weight there, or -inf."""

    def move(self, population: Population, rung: int, moves: int) -> None:
        chain = self.chain(rung)
        population.refresh_totals(chain.target)
        population.move(chain, self.level(rung), moves)

    @property
    def top(self) -> int:
        return len(self.inverted)

    def ends(self, step: int) -> tuple[int, int]:
        """The rung that a step samples, and its neighbour."""
        return (step + 1, step) if self.inverted[step] else (step, step + 1)

    def descents(self) -> list[range]:
        """The runs of steps that go one way, each as its rungs from the largest support to the smallest."""
        runs, first = [], 0
        for inverted, steps in groupby(self.inverted):
            last = first + len(list(steps))
            runs.append(range(last, first - 1, -1) if inverted else range(first, last + 1))
            first = last
        return runs


def measured_log_weights(population: Population, target: Target, first: int, stop: int) -> Array:
    """Each particle's log weight under the factors of those ranks, scaled as `target` scales them."""
    population.refresh_totals(target)
    population.measure(target, first, stop)
    soft, violations = population.energies()
    return np.where(violations > 0, -np.inf, soft)
