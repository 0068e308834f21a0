"""Short runs that between them launch every kernel and make every kind of move, on any device."""

import numpy as np

from solver_parts import part_of, query_of
from spec_files import grounded
from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import Level
from tallywalk.chains.population import Population, Shape
from tallywalk.paths.add_variables import AddVariables

# Bits, variables that only differ, a table of three, and a Sum.
MIXED = """
state:
  variables:
    - s[k] in [-1, 1] for k in range(2)
    - c[k] in range(3) for k in range(2)
    - t[k] in range(9) for k in range(4)
  constraints:
    - c[0] != c[1]
    - sum(t[k] for k in range(4)) <= 20
weight:
  - exp(0.4 * s[0] * s[1])
  - 1 + t[0] * t[1] % (2 + t[2])
"""
SITES = "resample: s[0]", "resample: s[1]", "resample: c[0]", "resample: t[0]"
BLOCKS = (
    "resample: (s[0], c[1])",
    "swap: (t[0], t[3])",
    "{rewrite: '(t[1], t[2])', as: 'a, b', to: '(a + d, b - d) for d in [-1, 1]'}",
)


def setting_of(device, chain="gibbs", moves=()):
    listed = "".join(f"\n    - {move}" for move in moves)
    problem = grounded(MIXED + (f"proposal:\n  chain: {chain}\n  scan: systematic\n  moves:{listed}" if moves else ""))
    return part_of(problem.model), query_of(proposal=problem.proposal, device=device)


def population_of(part, query, tiles=1, replicas=1):
    rng = np.random.default_rng(2)
    population = Population(Shape.of(part.model), tiles, rng, part.clock, replicas, query.device)
    population.load(rng.integers(part.model.sizes, size=(population.size, len(part.model.sizes))))
    population.refresh_totals(part.target)
    return population


def contents(population):
    totals = population.device.fetch(population.particles.totals).transpose(0, 2, 1).reshape(population.size, -1)
    return np.column_stack([population.states(), totals, population.log_weights().ravel()])


def moved(device, chain, moves):
    part, query = setting_of(device, chain, moves)
    population, target = population_of(part, query), part.target
    level = Level(2, target.full.stop, 0.7, -0.8)
    population.move(Chain(target, query.proposal), level, len(moves))
    population.measure(target, 0, target.full.stop)
    population.weigh(level.beta, level.penalty)
    return contents(population)


def resampled(device):
    """One replica is uneven, with some particles dead, and the other is even enough to be left alone."""
    population = population_of(*setting_of(device), tiles=2, replicas=2)
    log_weights = np.random.default_rng(3).normal(size=(2, 2 * LANES)) * [[1.5], [0.1]]
    log_weights[0, ::7] = -np.inf
    ancestors = population.own_ancestors(1)
    population.add_log_weights(log_weights.ravel())
    population.resample(rows=np.arange(1, 8))
    population.inherit(ancestors, np.arange(1))
    population.catch_up(np.arange(1), np.zeros(1, np.int64), ancestors)
    return contents(population)


def joined(device):
    part, query = setting_of(device)
    (segment,) = AddVariables(part, query, part.orders, next(iter(part.orders)), sum_power=0.0).path(1).segments
    return contents(segment.walk(np.random.default_rng(4), part.clock, device).population)


WORKOUTS = {
    "single sites": lambda device: moved(device, "gibbs", SITES),
    "Gibbs blocks": lambda device: moved(device, "gibbs", BLOCKS[:1]),
    "Metropolis blocks": lambda device: moved(device, "metropolis", BLOCKS),
    "resampling": resampled,
    "joining": joined,
}
