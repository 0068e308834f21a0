"""Samples from systematic-scan Gibbs, run for as long as Dobrushin's matrix proves is enough.

Couple the chain with a stationary copy. If p[u] bounds the chance that they differ at u, then after an update of v
they differ there with chance at most the sum of C[v, u] p[u]. The sum of p bounds the total variation distance.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tallywalk.certify.dobrushin import Influences, influences
from tallywalk.certify.sampler import Draws, Unsuitable
from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.moves import each_variable
from tallywalk.chains.population import Population, Shape
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.errors import Inconclusive
from tallywalk.jit import kernel
from tallywalk.model import Model, Proposal
from tallywalk.model.factors import Array

USUAL_TV = 1e-7
MOST_SWEEPS = 4000  # to reach USUAL_TV


@kernel
def _sweep_bound(starts: Array, columns: Array, values: Array, disagreements: Array) -> None:
    for variable in range(len(disagreements)):
        chance = 0.0
        for entry in range(starts[variable], starts[variable + 1]):
            chance += values[entry] * disagreements[columns[entry]]
        disagreements[variable] = min(chance, 1.0)


def distance_bounds(matrix: Influences, clock: Clock) -> Iterator[float]:
    """The bound on total variation after 1, 2, ... sweeps from any start, for as long as it falls."""
    disagreements, before = np.ones(len(matrix.starts) - 1), np.inf
    while True:
        clock.check()
        _sweep_bound(*matrix, disagreements)
        if (distance := float(disagreements.sum())) >= before:
            return
        yield (before := distance)


@dataclass(frozen=True, eq=False)
class MixedGibbs:
    chain: Chain
    matrix: Influences
    usual_sweeps: int
    perfect = False
    smallest_batch = LANES

    @staticmethod
    def of(model: Model, clock: Clock) -> "MixedGibbs":
        if (matrix := influences(model)) is None:
            raise Unsuitable("Dobrushin's condition fails, as its neighbours may leave a variable no value")
        for sweeps, distance in enumerate(islice(distance_bounds(matrix, clock), MOST_SWEEPS), 1):
            if distance <= USUAL_TV:
                chain = Chain(Target(model), Proposal("gibbs", (each_variable(model),), "systematic"))
                return MixedGibbs(chain, matrix, sweeps)
        raise Unsuitable(
            f"Dobrushin's condition fails, as the influences on a variable add up to {matrix.largest_row_sum:.4g} "
            "and must be well below 1"
        )

    @property
    def basis(self) -> str:
        return (
            f"Gibbs sampling under Dobrushin's condition (influences add up to at most "
            f"{self.matrix.largest_row_sum:.4g}, and their matrix brings total variation below {USUAL_TV:g} "
            f"in {self.usual_sweeps} sweeps)"
        )

    @property
    def work(self) -> float:
        return self.usual_sweeps * self.chain.sweep * self.chain.work

    def draw(self, count: int, tv: float, rng: np.random.Generator, clock: Clock) -> Draws:
        sweeps = next((k for k, distance in enumerate(distance_bounds(self.matrix, clock), 1) if distance <= tv), None)
        if sweeps is None:
            raise Inconclusive(f"a total variation distance of {tv:g} is too small to prove")
        population = Population(Shape.of(self.chain.target.model), -(-count // LANES), rng, clock)
        population.move(self.chain, self.chain.target.full, sweeps * self.chain.sweep)
        return Draws(population.states()[:count], population.steps)
