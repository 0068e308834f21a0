"""Simulated annealing of a population towards a Model's heaviest valid state.

At temperature T the law is the weight to the power 1 / T. Particles are resampled as T falls, so effort goes to those
that are doing well. Constraints stay hard, or else each violation costs a `strictness` in log weight, which lets a
chain pass between valid states that its moves do not connect.
"""

import math
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import FORBID, HARD, Level
from tallywalk.chains.population import Population, population_at
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.model import Model, Swap
from tallywalk.model.factors import Array

NARROW_SUM = 4  # terms
EXCHANGES = 64  # drawn for each variable
PROBES = 8
WARMING_SWEEPS = 4
WIDEST_RANGE = 1e-3  # of the changes in log weight that the temperatures resolve
STEEPEST = 1e6  # a change in log weight over the temperature; beyond it the kernels would see a zero weight


class Cooling(NamedTuple):
    """The temperature falls geometrically, with a sweep of the chain at each of `steps` temperatures."""

    start: float
    end: float
    steps: int


@dataclass
class Best:
    """The best valid state so far. Its `score` is its log weight, but for a constant."""

    state: Array
    score: float = -math.inf


def anneal(
    chain: Chain, cooling: Cooling, strictness: float, starts: Array, best: Best, rng: np.random.Generator, clock: Clock
) -> None:
    """Updates `best` as it goes, so that a run which is stopped leaves what it found. `starts` are valid."""
    target, before = chain.target, 1 / cooling.start
    population = population_at(target, starts[np.arange(LANES) % len(starts)], 1, rng, clock)
    for step in range(cooling.steps):
        power = (cooling.start / cooling.end) ** (step / max(1, cooling.steps - 1)) / cooling.start
        _sweep(population, chain, power, max(FORBID, -power * strictness), 1)
        scores, violations = _scores(population, target)
        valid = np.where(violations > 0, -np.inf, scores)
        if valid[lane := valid.argmax()] > best.score:
            best.state, best.score = population.states()[lane], float(valid[lane])
        log_weights = (power - before) * (scores - violations * (strictness if strictness < math.inf else 0))
        population.add_log_weights(log_weights - log_weights.max())
        population.resample()
        before = power


def exchanges(model: Model, rng: np.random.Generator) -> Swap:
    """Swaps within each wide Sum. Near its bound, trading one item for another costs far less than dropping one."""
    groups = [np.unique(factor.terms.variables) for factor in model.sums if len(factor.terms) > NARROW_SUM]
    share = min(1.0, model.variable_count / max(1, sum(map(len, groups))))
    drawn = [rng.choice(group, (math.ceil(EXCHANGES * share * len(group)), 2)) for group in groups]
    pairs = np.unique(np.sort(np.concatenate([np.zeros((0, 2), np.int64), *drawn])), axis=0)
    pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & (model.sizes[pairs[:, 0]] == model.sizes[pairs[:, 1]])]
    return Swap(pairs, rate=3 * model.variable_count / max(1, len(pairs)))


def temperatures(chain: Chain, starts: Array, rng: np.random.Generator, clock: Clock) -> tuple[float, float, float]:
    """From what changing one variable does to the log weight: a hot temperature, a cold one, and the least usable.

    The last is 0 if no state is seen to weigh more than another.
    """
    target, sizes, lanes = chain.target, chain.target.model.sizes, np.arange(LANES)
    population = population_at(target, starts[lanes % len(starts)], 1, rng, clock)
    _sweep(population, chain, 0.0, FORBID, WARMING_SWEEPS)
    states, scores, probed = population.states(), _scores(population, target)[0], []
    for _ in range(PROBES):
        changed, variables = states.copy(), rng.integers(len(sizes), size=LANES)
        shifts = np.where(rng.random(LANES) < 0.5, 1, rng.integers(sizes[variables]))
        changed[lanes, variables] = (states[lanes, variables] + shifts) % sizes[variables]
        probed.append(abs(_scores(population_at(target, changed, 1, rng, clock), target)[0] - scores))
    changes = np.concatenate(probed)
    changes = changes[(changes > 1e-9 * abs(scores).max()) & (changes < np.inf)]
    entries = np.concatenate([target.unary, target.factors.precise_entries, target.factors.sum_weights])
    steepest = max(-entries[entries > HARD].min(initial=0.0), changes.max(initial=0.0))
    hot = float(np.quantile(changes, 0.9)) if len(changes) else steepest or 1.0
    gaps = np.diff(np.unique(np.append(changes, [0.0, hot])))
    finest = max(float(gaps[gaps > 1e-9 * hot].min()), WIDEST_RANGE * hot)
    return hot, finest / (2 + math.log(len(sizes))), steepest / STEEPEST


def _sweep(population: Population, chain: Chain, power: float, penalty: float, sweeps: int) -> None:
    """A Level leaves the unary weights alone, so they are raised to the power here."""
    target, sites = copy(chain.target), chain.target.factors.sites
    unary = np.where(sites.unary > HARD, power * sites.unary, HARD).astype(sites.unary.dtype)
    target.factors = target.factors._replace(sites=sites._replace(unary=unary))
    population.move(chain.on(target), Level(0, target.full.stop, power, penalty), sweeps * chain.sweep)


def _scores(population: Population, target: Target) -> tuple[Array, Array]:
    """Each particle's log weight without its violations, and those."""
    population.measure(target, 0, target.full.stop)
    scores, violations = population.energies()
    if target.unary.any():
        offsets = target.factors.sites.offsets[:-1, None]
        scores = scores + target.unary.take(population.particles.x[0, : len(offsets)] + offsets).sum(axis=0)
    return scores, violations
