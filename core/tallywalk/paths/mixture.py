"""Separate modes, each reached by joining variables with its own look-ahead.

With a product law Q_j for each mode, the shares Q_j(x) / sum_k Q_k(x) add up to 1 at every state. So Z is the sum of
the Z_j that weigh each state by its share, and the branch for mode j need only cover the states that are its own.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.population import Shape
from tallywalk.jit import kernel
from tallywalk.lookahead.modes import FixedPoints
from tallywalk.model.factors import Array
from tallywalk.paths.add_variables import AddVariables
from tallywalk.paths.candidate import Candidate
from tallywalk.paths.join import join_path
from tallywalk.paths.path import CALL_WORK, Path, Segment, Walk
from tallywalk.result import Check
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

DEFENCE = 0.05  # the share of tiles spread more evenly than the pilot suggests


@dataclass(frozen=True, eq=False)
class Markers:
    """The rows that tell modes apart, and their log laws as [mode, marker, value]."""

    rows: Array
    log_laws: Array

    @staticmethod
    def of(found: FixedPoints, path: Path) -> "Markers":
        row_of = path.segments[-1].row_of
        return Markers(found.markers if row_of is None else row_of[found.markers], found.log_marker_laws)

    def log_shares(self, values: Array) -> Array:
        """[mode, particle], from the particles' values in `rows`."""
        scores = np.zeros((len(values), len(self.log_laws)))
        _add_scores(np.ascontiguousarray(values, np.uint16), self._by_value, scores)
        scores -= scores.max(axis=1, keepdims=True)
        return scores.T - np.log(np.exp(scores).sum(axis=1))

    @cached_property
    def _by_value(self) -> Array:
        return np.ascontiguousarray(self.log_laws.transpose(1, 2, 0), np.float64)

    @property
    def work(self) -> float:
        """For one particle."""
        return len(self.rows) * (3 + 0.25 * len(self.log_laws)) + 10 * len(self.log_laws)


@kernel
def _add_scores(values: Array, log_laws: Array, scores: Array) -> None:
    for particle in range(len(values)):
        own = scores[particle]
        for marker in range(values.shape[1]):
            log_chances = log_laws[marker, min(values[particle, marker], log_laws.shape[1] - 1)]  # or else it is dead
            for mode in range(len(own)):
                own[mode] += log_chances[mode]


@dataclass(frozen=True, eq=False)
class Share:
    """Weigh by one mode's share."""

    mode: int
    markers: Markers

    def run(self, walk: Walk) -> None:
        population = walk.population
        population.add_log_weights(self.markers.log_shares(population.states(self.markers.rows))[self.mode])
        population.resample(limit=math.inf)


@dataclass(frozen=True, eq=False)
class Branch:
    """Deal each replica's tiles among the branches, in proportion to `chances` on average. One stage."""

    branches: tuple[Path, ...]
    chances: Array
    log_base: float
    kept: Array | None  # the variables whose values are wanted

    def run(self, walk: Walk) -> None:
        population = walk.population
        log_weights, states = [], []
        for _ in range(population.replicas):
            edges = np.floor(np.cumsum(self.chances[:-1]) * population.tiles + population.rng.random())
            counts = np.diff(np.minimum(edges, population.tiles), prepend=0, append=population.tiles)
            for branch, chance, tiles in zip(self.branches, self.chances, counts):
                if tiles:
                    segment = branch.segments[0].with_tiles(tiles)
                    done = segment.walk(population.rng, population.clock, population.device).population
                    log_weights.append(done.log_weights()[0] + branch.log_base - self.log_base - math.log(chance))
                    states += [] if self.kept is None else [done.states(self.kept)]
                    population.steps += done.steps
        if self.kept is not None:
            population.load(np.concatenate(states))
        population.add_log_weights(np.concatenate(log_weights))
        population.resample(limit=math.inf)
        walk.end_stage()


def branching(
    part: Part, query: Query, branches: list[Path], chances: Array, log_base: float, labels: list[str]
) -> Path:
    """One tile of a path whose estimate is the sum of theirs."""
    kept = np.arange(part.model.variable_count) if query.reads_states else None
    work = chances @ [branch.segments[0].work + CALL_WORK * branch.segments[0].calls / LANES for branch in branches]
    shape = max((Shape.of(part.model), *(branch.segments[0].shape for branch in branches)), key=lambda one: one.rows)
    segment = Segment((Branch(tuple(branches), chances, log_base, kept),), 1, shape, 1, work + 3e5 / LANES, 0)
    return Path(log_base, (segment,), labels, branches[0].chain)


@dataclass(eq=False)
class Mixture(Candidate):
    guided: AddVariables
    reduction = "add_variables"

    def __post_init__(self) -> None:
        self.modes, self.log_masses = self.part.fixed_points.modes, np.zeros(0)  # each one's part of ln Z, by a tile
        # A list that is known to lack modes gives an estimate that is too low: a rival, but never the answer.
        self.may_answer = self.part.fixed_points.complete

    @property
    def detail(self) -> str:
        return f"a branch for each of {len(self.modes)} modes; {self.guided.detail}"

    @property
    def first_work(self) -> tuple[float, float]:
        setup, replica = self.guided.first_work
        return len(self.modes) * (setup + replica), replica

    @property
    def bounds(self) -> tuple[Check, ...]:
        return self.guided.bounds

    @cached_property
    def _smallest(self) -> Path:
        part, query, rng = self.part, self.query, self.part.generator("mixture")
        joins = (join_path(part, query, self.guided.plan(beliefs)) for beliefs in self.modes)
        shares = ((path, Share(k, Markers.of(part.fixed_points, path))) for k, path in enumerate(joins))
        branches = [path.then(share, work=share.markers.work) for path, share in shares]
        segments = [branch.segments[0] for branch in branches]
        ratios = [segment.walk(rng, part.clock, query.device).population.log_z()[0] for segment in segments]
        self.log_masses = np.array([branch.log_base for branch in branches]) + ratios
        log_base = float(np.nan_to_num(self.log_masses.max(), neginf=0.0))
        masses = np.exp(self.log_masses - log_base) + 1e-12
        chances = (1 - DEFENCE) * masses / masses.sum() + DEFENCE * masses**0.5 / (masses**0.5).sum()
        return branching(part, query, branches, chances, log_base, ["the heaviest mode", f"{len(self.modes)} modes"])

    def path(self, effort: float) -> Path:
        return self._smallest.with_tiles(effort)

    def main_path(self, effort: float) -> Path:
        """With few tiles in all, the light branches may never be dealt one, and the interval is then too narrow."""
        affordable = TUNING.head_start // self._smallest.work(self.query.device)
        return super().main_path(max(effort, min(affordable, TUNING.roomy_tiles / 2)))

    def neighbours(self) -> list[Candidate]:
        larger = self.guided.enlarged(TUNING.most_entries / len(self.modes))
        return [replace(self, guided=larger)] if larger else []
