"""Samples from systematic-scan Gibbs, run for as long as Dobrushin's matrix proves is enough.

Couple the chain with a stationary copy. If p[u] bounds the chance that they differ at u, then after an update of v
they differ there with chance at most the sum of C[v, u] p[u]. The sum of p bounds the total variation distance.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tallywalk.certify.sampler import Draws, Sampler, Unsuitable
from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.moves import each_variable
from tallywalk.chains.population import Population, Shape
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.errors import Inconclusive
from tallywalk.jit import kernel
from tallywalk.model import Model, Proposal
from tallywalk.model.dobrushin import Influences, influences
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


def _sweeps_within(tv: float, matrix: Influences, clock: Clock, most: int | None = None) -> int | None:
    return next((k for k, bound in enumerate(islice(distance_bounds(matrix, clock), most), 1) if bound <= tv), None)


@dataclass(frozen=True, eq=False)
class MixedGibbs(Sampler):
    chain: Chain
    matrix: Influences

    @staticmethod
    def of(model: Model, clock: Clock) -> "MixedGibbs":
        if (matrix := influences(model)) is None:
            raise Unsuitable("Dobrushin's condition fails, as its neighbours may leave a variable no value")
        influence, sweeps = matrix.largest_row_sum, _sweeps_within(USUAL_TV, matrix, clock, MOST_SWEEPS)
        if sweeps is None:
            cause = f"the influences on a variable add up to {influence:.4g} and must be well below 1"
            raise Unsuitable(f"Dobrushin's condition fails, as {cause}")
        chain = Chain(Target(model), Proposal("gibbs", (each_variable(model),), "systematic"))
        basis = (
            f"Gibbs sampling under Dobrushin's condition (influences add up to at most {influence:.4g}, "
            f"and their matrix brings total variation below {USUAL_TV:g} in {sweeps} sweeps)"
        )
        return MixedGibbs(basis, sweeps * chain.sweep * chain.work, chain, matrix, perfect=False, smallest_batch=LANES)

    def draw(self, count: int, tv: float, rng: np.random.Generator, clock: Clock) -> Draws:
        if (sweeps := _sweeps_within(tv, self.matrix, clock)) is None:
            raise Inconclusive(f"a total variation distance of {tv:g} is too small to prove")
        population = Population(Shape.of(self.chain.target.model), -(-count // LANES), rng, clock)
        population.move(self.chain, self.chain.target.full, sweeps * self.chain.sweep)
        return Draws(population.states()[:count], population.steps)
