"""How long a chain must run: measured by how long it takes to forget where it started.

Particles start in a few classes, each from its own valid state. The chain has forgotten once no variable's mean
differs between the classes, or drifts. No such test can see a part of the space that none of the starts can reach.
"""

import math
from dataclasses import dataclass

import numpy as np

from tallywalk.chains.population import Population
from tallywalk.errors import Inconclusive
from tallywalk.exact import Search, find_state
from tallywalk.ladders.ladder import Ladder, measured_log_weights
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.reductions.context import Context, generator
from tallywalk.reductions.schedule import Walk
from tallywalk.reductions.temper_leg import FreeStart

CLASSES = 8
PILOT_TILES = 4
FAINT = 0.05  # the share of a variance that the start may still explain; chance alone gives up to half of this
SAFETY = 3  # times the moves that leave a faint memory. Memory decays geometrically, so its cube is left.
PATIENCE = 256  # sweeps, before a memory that has stopped fading counts as permanent
SEARCH_WORK = 5e7


@dataclass(frozen=True, eq=False)
class BurnIn:
    """Particle p starts from `starts[p % CLASSES]` and makes `moves` moves. A free rung is drawn directly instead."""

    ladder: Ladder
    rung: int
    starts: Array
    moves: int
    exact: FreeStart | None = None

    @property
    def work(self) -> float:
        chain = self.exact.chain if self.exact else self.ladder.chain(self.rung)
        return (chain.sweep if self.exact else self.moves) * chain.work + 2.0 * self.ladder.shape.rows

    def run(self, walk: Walk) -> None:
        """Leaves every particle with weight 1."""
        population = walk.population
        if self.exact:
            self.exact.run(Walk(population))
            population.add_log_weights(-self.exact.chain.target.log_free_z)
        else:
            population.load(np.tile(self.starts, (population.size // CLASSES, 1)))
            self.ladder.move(population, self.rung, self.moves)


def plan_burn_in(ladder: Ladder, rung: int, context: Context, initial: Array | None, moves: int = 0) -> BurnIn:
    """With `moves`, only the starts are left to find. Raises Inconclusive if the chain does not forget them."""
    if rung == 0 and ladder.free:
        return BurnIn(ladder, rung, np.zeros(0), 0, FreeStart.of(ladder.free))
    rng = generator(context.seed, "burn-in", rung)
    starts = scattered_starts(ladder.model(rung), context, rng, initial)
    if not moves:
        population = Population(ladder.shape, PILOT_TILES, rng, context.clock, 1, context.device)
        BurnIn(ladder, rung, starts, 0).run(Walk(population))
        moves = SAFETY * _moves_to_forget(ladder, rung, population)
    return BurnIn(ladder, rung, starts, moves)


def search_to_the_end(model: Model, context: Context, rng: np.random.Generator) -> Search:
    """A valid state or a proof that there is none, unless the clock stops the search."""
    budget = SEARCH_WORK
    while (search := find_state(model, rng, budget, context.clock)).state is None and not search.exhausted:
        budget *= 4
    return search


def scattered_starts(model: Model, context: Context, rng: np.random.Generator, initial: Array | None) -> Array:
    """CLASSES valid states, the spec's own among them if it is valid here."""
    given = initial is not None and model.log_weights(initial[None])[0] > -math.inf
    first = initial if given else search_to_the_end(model, context, rng).state
    if first is None:
        raise Inconclusive("a stage of the reduction has no valid state")
    found = (find_state(model, rng, SEARCH_WORK, context.clock).state for _ in range(CLASSES - 1))
    return np.array([first, *(first if state is None else state for state in found)], np.uint16)


def features(ladder: Ladder, rung: int, population: Population) -> Array:
    """[particle, feature]: each variable, their total and the log weight. The last two show what is spread thin."""
    states = population.states().astype(np.float32)
    log_weights = measured_log_weights(population, ladder.chain(rung).target, 0, ladder.level(rung).first)
    return np.column_stack([states, states.sum(axis=1), (log_weights - log_weights[0]).astype(np.float32)])


def _moves_to_forget(ladder: Ladder, rung: int, population: Population) -> int:
    """The first of 1, 2, 4, ... sweeps after which the classes agree, and nothing drifts for as long again."""
    sweep, sweeps = ladder.chain(rung).sweep, 1
    ladder.move(population, rung, sweep)
    before, memories = features(ladder, rung, population), []
    while True:
        ladder.move(population, rung, sweeps * sweep)
        after = features(ladder, rung, population)
        variances = np.maximum(np.maximum(before.var(axis=0), after.var(axis=0)), 1e-6)
        between = before.reshape(-1, CLASSES, before.shape[1]).mean(axis=0).var(axis=0)
        drift = (after.mean(axis=0) - before.mean(axis=0)) ** 2
        if max((between / variances).max(), (drift / variances).max()) <= FAINT:
            return sweeps * sweep
        share = float((between / variances).max())
        memories.append(share / max(1 - share, 1e-3))
        if sweeps >= PATIENCE and share > FAINT and memories[-1] > 0.75 * memories[-4]:
            raise Inconclusive(
                f"the chain does not mix: at '{ladder.labels[rung]}' it still remembers its start after"
                f" {2 * sweeps * sweep:,} moves. Give it moves that connect the valid states, or use the reduction auto"
            )
        before, sweeps = after, 2 * sweeps


def class_differences(means: Array, false_alarm: float) -> Array:
    """From independent groups' `means[group, class, feature]`: for each feature, the variance between the classes
    beyond what chance explains, or 0 unless an F test at `false_alarm` finds it."""
    from scipy.special import fdtri

    groups = len(means)
    centred = means - means.mean(axis=1, keepdims=True)  # the classes of one tile share its scan
    between = centred.mean(axis=0).var(axis=0, ddof=1)
    chance = centred.var(axis=0, ddof=1).sum(axis=0) / (CLASSES - 1) / groups
    critical = fdtri(CLASSES - 1, (CLASSES - 1) * (groups - 1), 1 - false_alarm / means.shape[2])
    return np.where(between > critical * chance + 1e-10, between - chance, 0.0)
