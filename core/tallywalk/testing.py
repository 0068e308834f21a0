"""One-line checks for plugin authors. Each raises AssertionError, saying what is wrong, or returns None.

The checks are seeded. Correct code fails one with probability at most FALSE_ALARM.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import bdtr, bdtrc

from tallywalk.analysis.listing import MOST_STATES, list_states, normalised, product_states
from tallywalk.analysis.transitions import NoLaw, transition_matrix
from tallywalk.api import Problem
from tallywalk.chains.chain import Chain
from tallywalk.chains.population import Population, Shape
from tallywalk.clock import Clock
from tallywalk.kernels.lanes import LANES
from tallywalk.kernels.layout import Level
from tallywalk.model import Model
from tallywalk.model.factors import Array

FALSE_ALARM = 1e-6
TILES = 1024
KERNEL_ROUNDING = 1e-6  # in a chance: the kernels draw with float32


def check_kernel(chain: Chain, level: Level, states: Array, matrix: Array, seed: int = 0) -> None:
    """One compiled step of `chain` from each of `states` follows that row of `matrix`."""
    shares_choices = chain.proposal.lazy > 0 or (chain.proposal.scan == "random" and len(chain.scan.bindings) > 1)
    particles = np.arange(TILES * LANES)
    # Lanes of one tile are not independent where they share choices, so a tile then counts once for each state.
    counted = particles % LANES < (len(states) if shares_choices else LANES)
    starts = (np.cumsum(counted) - 1) % len(states)
    ends = _step(chain, level, states, starts, np.random.default_rng(seed))
    counts = _pair_counts(starts[counted], ends[counted], len(states))
    trials = counts.sum(axis=1, keepdims=True)
    if (pair := _implausible(counts, trials, matrix)) is not None:
        raise AssertionError(
            f"{_route(chain.target.model, states, pair)} was taken in {counts[pair]} of {trials[pair[0], 0]} steps, "
            f"but its chance should be {matrix[pair]:.4g}"
        )


def _step(chain: Chain, level: Level, states: Array, starts: Array, rng: np.random.Generator, steps: int = 1) -> Array:
    """Which of `states` each particle reaches from its start."""
    model = chain.target.model
    population = Population(Shape.of(model), len(starts) // LANES, rng, Clock())
    population.load(states[starts])
    population.refresh_totals(chain.target)
    population.move(chain, level, steps * (len(chain.scan.bindings) if chain.proposal.scan == "systematic" else 1))
    reached, codes = population.states(), rng.integers(2**64, size=model.variable_count, dtype=np.uint64)
    keys = states.astype(np.uint64) @ codes
    order = np.argsort(keys)
    ends = order[np.searchsorted(keys[order], reached @ codes) % len(keys)]
    if len(strays := np.flatnonzero((states[ends] != reached).any(axis=1))):
        raise AssertionError(f"the chain reached {_shown(model, reached[strays[0]])}, which has weight zero")
    return ends


def _pair_counts(starts: Array, ends: Array, count: int) -> Array:
    return np.bincount(starts * count + ends, minlength=count**2).reshape(count, count)


def _implausible(counts: Array, trials: Array | int, chances: Array) -> tuple[int, ...] | None:
    """A count that its binomial law rules out, by exact tails and Bonferroni's bound. An impossible event comes first."""
    low, high = np.clip(chances - KERNEL_ROUNDING, 0, 1), np.clip(chances + KERNEL_ROUNDING * (chances > 0), 0, 1)
    tails = np.minimum(bdtr(counts, trials, low), bdtrc(counts - 1, trials, high))
    worst = np.unravel_index(tails.argmin(), tails.shape)
    return tuple(map(int, worst)) if tails[worst] < FALSE_ALARM / (12 * tails.size) else None


def _shown(model: Model, state: Array) -> str:
    return str(model.describe(state) or state.tolist())


def _route(model: Model, states: Array, pair: tuple[int, ...]) -> str:
    return f"the step from {_shown(model, states[pair[0]])} to {_shown(model, states[pair[1]])}"
