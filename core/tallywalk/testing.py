"""One-line checks for plugin authors. Each raises AssertionError, saying what is wrong, or returns None.

The checks are seeded. Correct code fails one with a chance of about FALSE_ALARM or less.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.special import bdtr, bdtrc, expit

from tallywalk.analysis.starting import moves_in_step
from tallywalk.analysis.transitions import NoLaw, transition_matrix
from tallywalk.api import Problem
from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import FORBID, HARD, Level
from tallywalk.chains.population import Population, Shape, population_at
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.contract.extension import Move
from tallywalk.contract.registry import registry
from tallywalk.exact.listing import MOST_STATES, list_states, product_states
from tallywalk.model import Model, PluginMove, Proposal
from tallywalk.model.factors import Array
from tallywalk.result import Result
from tallywalk.solver.statistics import normalised

FALSE_ALARM = 1e-6
TILES = 4096
STEPS = 8
MOST_ASSIGNMENTS = 2**20
EPSILON = 0.05
TIME_LIMIT = 120.0
EXACT_ROUNDING = 1e-8
KERNEL_ROUNDING = 1e-6  # in a chance: the kernels draw with float32


def check_move(move: str | Move, problem: Problem) -> None:
    """The move, accepted by the Hastings ratio that it returns, is reversible for the problem's target.

    It runs compiled, from every state, both on the target and on a softened one as annealing would have it.
    If the move states its `law`, that is checked too. The problem may have up to 2,048 valid states.
    """
    model, valid = problem.model, list_states(problem.model, Clock())
    if valid is None or len(valid) < 2:
        raise ValueError(f"check_move needs a problem with 2 to {MOST_STATES:,} valid states")
    plugin = PluginMove(move, registry().moves.require(move)) if isinstance(move, str) else PluginMove("move", move)
    target = Target(model)
    chain = Chain(target, Proposal("metropolis", (plugin,), "random"))
    relaxed = model.sizes.prod(dtype=float) <= MOST_STATES  # then the invalid states take part too
    softened = Level(0, target.full.stop, 0.5, -1.0 if relaxed else FORBID)
    for level, states in ((target.full, valid), (softened, product_states(model) if relaxed else valid)):
        log_weights = _log_weights_at(target, level, states)
        states, log_weights = states[log_weights > HARD / 2], log_weights[log_weights > HARD / 2]
        _check_balance(chain, level, states, log_weights)
        if plugin.move.law is not None:
            try:
                matrix = transition_matrix(model, chain.proposal, states, log_weights, Clock(), level.beta)
            except NoLaw as reason:
                raise AssertionError(reason) from None
            check_kernel(chain, level, states, matrix)


def check_problem(problem: Problem, weight: Callable[..., float] | None = None) -> None:
    """`exact` and `count` agree with the sum over every assignment, of which there may be a million.

    `weight` is the author's own plain reading of the problem, which must then match at every assignment. It gets
    each family by name, as a dict from index to value, or as the value if it has no index. True counts as 1.
    """
    model = problem.model
    states, log_weights = _weigh_everything(model)
    if weight is not None:
        _check_weights(model, states, log_weights, weight)
    log_z = float(np.logaddexp.reduce(log_weights))
    _check_result("exact", problem.exact(), log_z)
    for reduction in dict.fromkeys((problem.spec.reduction.kind or "auto", "add_variables", "anneal")):
        _check_count(problem, reduction, log_z)


def check_reduction(name: str, problem: Problem) -> None:
    """Counting by the reduction agrees with brute force, and a plugin's stages keep their contract.

    The reduction's options are those in the problem's spec, if that names it.
    """
    model, own = problem.model, problem.spec.reduction
    if name in registry().reductions:
        stages = [*registry().reductions[name].stages(model, own.options if own.kind == name else {}), model]
        if not all(np.array_equal(stage.sizes, model.sizes) for stage in stages):
            raise AssertionError(f"a stage of {name!r} does not have the problem's variables")
        supports = (_weigh_everything(stage)[1] > -np.inf for stage in stages)
        for number, (one, other) in enumerate(pairwise(supports)):
            if (one & ~other).any() and (other & ~one).any():
                raise AssertionError(f"neither of stages {number} and {number + 1} contains the other's support")
    _check_count(problem, name, float(np.logaddexp.reduce(_weigh_everything(model)[1])))


def check_kernel(chain: Chain, level: Level, states: Array, matrix: Array, tiles: int = TILES) -> None:
    """One compiled step of `chain` from each of `states` follows that row of `matrix`."""
    shares_choices = chain.proposal.lazy > 0 or (chain.proposal.scan == "random" and len(chain.scan.bindings) > 1)
    # Lanes of one tile are not independent where they share choices, so a tile then counts once for each state.
    lanes = min(len(states), LANES) if shares_choices else LANES
    starts = np.arange(tiles * lanes).reshape(tiles, lanes) % len(states)
    counts = _pair_counts(starts, _step(chain, level, states, starts, np.random.default_rng(0)), len(states))
    trials = counts.sum(axis=1, keepdims=True)
    if (pair := _implausible(counts, trials, matrix)) is not None:
        raise AssertionError(
            f"{_route(chain.target.model, states, pair)} was taken in {counts[pair]} of {trials[pair[0], 0]} steps, "
            f"but its chance should be {matrix[pair]:.4g}"
        )


def _check_balance(chain: Chain, level: Level, states: Array, log_weights: Array) -> None:
    """Two tests: of each pair of states, which finds local faults, and of the whole law, which finds spread ones."""
    model, count, law, rng = chain.target.model, len(states), normalised(log_weights), np.random.default_rng(0)
    where = "on the target" if level == chain.target.full else f"on a softened target (beta = {level.beta})"
    starts = rng.integers(count, size=(TILES, LANES))
    counts = _pair_counts(starts, _step(chain, level, states, starts, rng), count) * (1 - np.eye(count, dtype=int))
    if level == chain.target.full and not counts.any():
        raise AssertionError("the move never changed the state, so this problem cannot test it")
    # From uniform starts, detailed balance makes a crossing go from s to u with chance w(u) / (w(s) + w(u)).
    chances = expit(log_weights - log_weights[:, None]).clip(1e-300)
    if (pair := _implausible(counts, counts + counts.T, chances)) is not None:
        raise AssertionError(
            f"the move breaks detailed balance {where}: {_route(model, states, pair)} was taken {counts[pair]} times "
            f"and its reverse {counts.T[pair]} times, but their weights have the ratio "
            f"{law[pair[1]] / law[pair[0]]:.4g}. Check the Hastings ratio, which is ln K(new, old) - ln K(old, new)."
        )
    starts = rng.choice(count, (TILES // STEPS, LANES), p=law)
    visits = np.bincount(_step(chain, level, states, starts, rng, STEPS), minlength=count)
    if (state := _implausible(visits, starts.size, law.clip(1e-300))) is not None:
        raise AssertionError(
            f"the move does not preserve the law {where}: {_shown(model, states[state])} went from chance "
            f"{law[state]:.4g} to {visits[state] / starts.size:.4g}. Check the Hastings ratio."
        )


def _log_weights_at(target: Target, level: Level, states: Array) -> Array:
    """For a level that treats all factors alike."""
    tiles = -(-len(states) // LANES)
    filled = states[np.arange(tiles * LANES) % len(states)]
    population = population_at(target, filled, tiles, np.random.default_rng(0), Clock())
    population.measure(target, 0, target.full.stop)
    soft, violations = (energy[: len(states)] for energy in population.energies())
    unary = target.unary[target.factors.sites.offsets[:-1] + states].sum(axis=1)
    return unary + level.beta * soft + level.penalty * violations


def _weigh_everything(model: Model) -> tuple[Array, Array]:
    if model.sizes.prod(dtype=float) > MOST_ASSIGNMENTS:
        raise ValueError(f"brute force needs a problem with at most {MOST_ASSIGNMENTS:,} assignments")
    states = product_states(model)
    return states, model.log_weights(states)


def _check_weights(model: Model, states: Array, log_weights: Array, weight: Callable[..., float]) -> None:
    for state, log_weight in zip(states, log_weights.tolist()):
        families = {name: dict(pairs) for name, pairs in model.describe(state).items()}
        expected = weight(**{name: values.get(None, values) for name, values in families.items()})
        if not math.isclose(math.log(expected) if expected else -math.inf, log_weight, abs_tol=EXACT_ROUNDING):
            raise AssertionError(f"{_shown(model, state)} has ln weight {log_weight:.9g}, not that of {expected!r}")


def _check_count(problem: Problem, reduction: str, log_z: float) -> None:
    result = problem.count(reduction=reduction, epsilon=EPSILON, delta=FALSE_ALARM, seed=0, time_limit=TIME_LIMIT)
    _check_result(f"count by {reduction}", result, log_z)


def _check_result(method: str, result: Result, log_z: float) -> None:
    if result.status != "ok" or result.log_z is None:
        raise AssertionError(f"{method} was inconclusive: {result.reason}")
    tolerance = EXACT_ROUNDING if result.guarantee == "exact" else -math.log1p(-EPSILON)
    if not math.isclose(result.log_z, log_z, abs_tol=tolerance):
        raise AssertionError(f"{method} gives ln Z = {result.log_z:.9g}, but brute force gives {log_z:.9g}")


def _step(chain: Chain, level: Level, states: Array, starts: Array, rng: np.random.Generator, steps: int = 1) -> Array:
    """Which of `states` each particle reaches from `starts[tile, lane]`. Any further lanes are ignored."""
    model, (tiles, lanes) = chain.target.model, starts.shape
    population = Population(Shape.of(model), tiles, rng, Clock())
    x = population.particles.x[:, : model.variable_count].swapaxes(1, 2)
    x[:, :lanes] = states[starts]
    population.refresh_totals(chain.target)
    population.move(chain, level, steps * moves_in_step(chain))
    reached = x[:, :lanes].reshape(starts.size, -1)
    codes = rng.integers(2**64, size=model.variable_count, dtype=np.uint64)
    keys = states.astype(np.uint64) @ codes
    order = np.argsort(keys)
    ends = order[np.searchsorted(keys[order], reached @ codes) % len(keys)]
    if len(strays := np.flatnonzero((states[ends] != reached).any(axis=1))):
        raise AssertionError(f"the chain reached {_shown(model, reached[strays[0]])}, which has weight zero")
    return ends


def _pair_counts(starts: Array, ends: Array, count: int) -> Array:
    return np.bincount(starts.ravel() * count + ends, minlength=count**2).reshape(count, count)


def _implausible(counts: Array, trials: Array | int, chances: Array) -> tuple[int, ...] | None:
    """A count that its binomial law rules out, by exact tails and Bonferroni's bound."""
    low, high = np.clip(chances - KERNEL_ROUNDING, 0, 1), np.clip(chances + KERNEL_ROUNDING * (chances > 0), 0, 1)
    tails = np.minimum(bdtr(counts, trials, low), bdtrc(counts - 1, trials, high))
    worst = np.unravel_index(tails.argmin(), tails.shape)
    return tuple(map(int, worst)) if tails[worst] < FALSE_ALARM / (12 * tails.size) else None


def _shown(model: Model, state: Array) -> str:
    return str(model.describe(state) or state.tolist())


def _route(model: Model, states: Array, pair: tuple[int, ...]) -> str:
    return f"the step from {_shown(model, states[pair[0]])} to {_shown(model, states[pair[1]])}"
