"""How long a chain must run: measured by how long it takes to forget where it started.

Particles start in a few classes, each from its own valid state. The chain has forgotten once no variable's mean
differs between the classes, or drifts. No such test can see a part of the space that none of the starts can reach.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.population import Population
from tallywalk.errors import Inconclusive
from tallywalk.exact import find_state
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.paths.path import Walk
from tallywalk.paths.replicas import Replicas
from tallywalk.paths.stages import ExactStart, Stages, measured_log_weights
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

CLASSES = 8
PILOT_TILES = 4
COPIES = 12  # of each particle that has burnt in, at most
WATCHED = 64  # features that a main run tests for a memory of the start
SEARCH_WORK = 5e7


@dataclass(frozen=True, eq=False)
class BurnIn:
    """Particle p starts from `starts[p % CLASSES]` and makes `moves` moves.

    With `copies`, only so much smaller a population does. Its copies have the same law, and far fewer moves set them
    apart. It then reads [replica, class, feature], in standard deviations.
    """

    stages: Stages
    stage: int
    starts: Array
    moves: int
    copies: float = 0.0

    def shared(self, tiles: int, patience: int) -> "BurnIn":
        return replace(self, moves=patience * self.moves, copies=tiles / math.ceil(tiles / COPIES))

    @property
    def work(self) -> float:
        moves = self.moves / self.copies + self._parting_moves if self.copies else self.moves
        return moves * self.stages.chain(self.stage).work + 2.0 * self.stages.shape.rows

    @property
    def _parting_moves(self) -> int:
        sweep = self.stages.chain(self.stage).sweep
        return sweep * math.ceil(self.moves / (2 * COPIES * max(1, sweep)))

    def run(self, walk: Walk) -> None:
        founders = population = walk.population
        stages, replicas, tiles = self.stages, population.replicas, round(population.tiles / (self.copies or 1))
        if self.copies:
            founders = Population(stages.shape, tiles, population.rng, population.clock, replicas, population.device)
        founders.load(np.tile(self.starts, (founders.size // CLASSES, 1)))
        founders.refresh_totals(stages.chain(self.stage).target)
        stages.move(founders, self.stage, self.moves)
        if self.copies:
            states = founders.states().reshape(replicas, tiles * LANES, -1)
            population.load(
                states[:, np.arange(population.tiles * LANES) % (tiles * LANES)].reshape(population.size, -1)
            )
            population.steps += founders.steps
            stages.move(population, self.stage, self._parting_moves)
            values = features(stages, self.stage, founders)
            watched = values[:, ::-1][:, np.r_[0, 1 : values.shape[1] : math.ceil(values.shape[1] / WATCHED)]]
            scaled = (watched / np.maximum(watched.std(axis=0), 1e-3)).reshape(replicas, -1, CLASSES, watched.shape[1])
            walk.read(("memory", self.stage), scaled.mean(axis=1, dtype=float))


Start = ExactStart | BurnIn


def plan_start(stages: Stages, stage: int, part: Part, query: Query, moves: int = 0) -> Start:
    """With `moves`, only the states are left to find. Raises Inconclusive if the chain does not forget them."""
    if stage == 0 and stages.free:
        return ExactStart(stages.free)
    rng = part.generator("burn-in", stage)
    starts = scattered_starts(stages.model(stage), part, rng, query.initial)
    if not moves:
        population = Population(stages.shape, PILOT_TILES, rng, part.clock, 1, query.device)
        BurnIn(stages, stage, starts, 0).run(Walk(population))
        moves = TUNING.burn_in_safety * _moves_to_forget(stages, stage, population)
    return BurnIn(stages, stage, starts, moves)


def scattered_starts(model: Model, part: Part, rng: np.random.Generator, initial: Array | None) -> Array:
    """CLASSES valid states, the spec's own among them if it is valid here."""
    given = initial is not None and model.log_weights(initial[None])[0] > -math.inf
    if (first := initial if given else find_state(model, rng, 1e15, part.clock).state) is None:
        raise Inconclusive("a stage of the reduction has no valid state")
    found = (find_state(model, rng, SEARCH_WORK, part.clock).state for _ in range(CLASSES - 1))
    return np.array([first, *(first if state is None else state for state in found)], np.uint16)


def features(stages: Stages, stage: int, population: Population) -> Array:
    """[particle, feature]: each variable, their total and the log weight. The last two show what is spread thin."""
    states = population.states().astype(np.float32)
    log_weights = measured_log_weights(population, stages.chain(stage).target, stages.level(stage).first)
    return np.column_stack([states, states.sum(axis=1), (log_weights - log_weights[0]).astype(np.float32)])


def _moves_to_forget(stages: Stages, stage: int, population: Population) -> int:
    """The first of 1, 2, 4, ... sweeps after which the classes agree, and nothing drifts for as long again."""
    sweep, sweeps = stages.chain(stage).sweep, 1
    stages.move(population, stage, sweep)
    before, memories = features(stages, stage, population), []
    while True:
        stages.move(population, stage, sweeps * sweep)
        after = features(stages, stage, population)
        variances = np.maximum(np.maximum(before.var(axis=0), after.var(axis=0)), 1e-6)
        between = before.reshape(-1, CLASSES, before.shape[1]).mean(axis=0).var(axis=0)
        drift = (after.mean(axis=0) - before.mean(axis=0)) ** 2
        if max((between / variances).max(), (drift / variances).max()) <= TUNING.faint_memory:
            return sweeps * sweep
        share = float((between / variances).max())
        memories.append(share / max(1 - share, 1e-3))
        if sweeps >= TUNING.patience and share > TUNING.faint_memory and memories[-1] > 0.75 * memories[-4]:
            raise Inconclusive(
                f"the chain does not mix: at '{stages.labels[stage]}' it still remembers its start after"
                f" {2 * sweeps * sweep:,} moves. Give it moves that connect the valid states, or use the reduction auto"
            )
        before, sweeps = after, 2 * sweeps


def remembered_stage(replicas: Replicas) -> str | None:
    """The stage whose samples differ most between starts, if such differences could add up to much of epsilon."""
    path, spreads = replicas.path, {}
    for stage, label in enumerate(path.labels):
        if (reading := replicas.reading(("memory", stage))) and len(reading[1]) > 1:
            spreads[label] = math.sqrt(_class_differences(reading[1], TUNING.false_alarm / len(path.segments)).max())
    return max(spreads, key=spreads.__getitem__) if sum(spreads.values()) > replicas.query.epsilon / 4 else None


def _class_differences(means: Array, false_alarm: float) -> Array:
    """From independent groups' `means[group, class, feature]`: for each feature, the variance between the classes
    beyond what chance explains, or 0 unless an F test at `false_alarm` finds it."""
    from scipy.special import fdtri

    groups = len(means)
    centred = means - means.mean(axis=1, keepdims=True)  # the classes of one tile share its scan
    between = centred.mean(axis=0).var(axis=0, ddof=1)
    chance = centred.var(axis=0, ddof=1).sum(axis=0) / (CLASSES - 1) / groups
    critical = fdtri(CLASSES - 1, (CLASSES - 1) * (groups - 1), 1 - false_alarm / means.shape[2])
    return np.where(between > critical * chance + 1e-10, between - chance, 0.0)
