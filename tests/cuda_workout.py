"""Short runs that between them launch every kernel and make every kind of move, on any device."""

import numpy as np

from spec_files import grounded
from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import Level
from tallywalk.chains.population import Population, Shape
from tallywalk.clock import Clock
from tallywalk.reductions.add_variables import AddVariables
from tallywalk.reductions.context import Context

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


def context_of(device, chain="gibbs", moves=()):
    listed = "".join(f"\n    - {move}" for move in moves)
    problem = grounded(MIXED + (f"proposal:\n  chain: {chain}\n  scan: systematic\n  moves:{listed}" if moves else ""))
    return Context(problem.model, 1, Clock(), problem.proposal, device)


def population_of(context, tiles=1, replicas=1):
    rng = np.random.default_rng(2)
    population = Population(Shape.of(context.model), tiles, rng, context.clock, replicas, context.device)
    population.load(rng.integers(context.model.sizes, size=(population.size, len(context.model.sizes))))
    population.refresh_totals(context.target)
    return population


def contents(population):
    totals = population.device.fetch(population.particles.totals).transpose(0, 2, 1).reshape(population.size, -1)
    return np.column_stack([population.states(), totals, population.log_weights().ravel()])


def moved(device, chain, moves):
    context = context_of(device, chain, moves)
    population, target = population_of(context), context.target
    level = Level(2, target.full.stop, 0.7, -0.8)
    population.move(Chain(target, context.proposal), level, len(moves))
    population.measure(target, 0, target.full.stop)
    population.weigh(level.beta, level.penalty)
    return contents(population)


def resampled(device):
    """One replica is uneven, with some particles dead, and the other is even enough to be left alone."""
    population = population_of(context_of(device), tiles=2, replicas=2)
    log_weights = np.random.default_rng(3).normal(size=(2, 2 * LANES)) * [[1.5], [0.1]]
    log_weights[0, ::7] = -np.inf
    ancestors = population.own_ancestors(1)
    population.add_log_weights(log_weights.ravel())
    population.resample(rows=np.arange(1, 8))
    population.inherit(ancestors, np.arange(1))
    population.catch_up(np.arange(1), np.zeros(1, np.int64), ancestors)
    return contents(population)


def joined(device):
    context = context_of(device)
    schedule = AddVariables(context, next(iter(context.orders)), trust=0.0).schedule(1)
    return contents(schedule.walk(np.random.default_rng(4), context.clock, device).population)


WORKOUTS = {
    "single sites": lambda device: moved(device, "gibbs", SITES),
    "Gibbs blocks": lambda device: moved(device, "gibbs", BLOCKS[:1]),
    "Metropolis blocks": lambda device: moved(device, "metropolis", BLOCKS),
    "resampling": resampled,
    "joining": joined,
}
