"""Separate modes, each reached by joining variables with its own look-ahead.

With a product law Q_j for each mode, the shares Q_j(x) / sum_k Q_k(x) add up to 1 at every state. So Z is the sum of
the Z_j that weigh each state by its share, and the branch for mode j need only cover the states that are its own.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.lookahead.modes import Landscape
from tallywalk.model.factors import Array
from tallywalk.reductions.add_variables import MOST_ENTRIES, AddVariables
from tallywalk.reductions.context import generator
from tallywalk.reductions.join_leg import join_schedule
from tallywalk.reductions.schedule import Route, Schedule, Walk

VISITORS = 32
DEALT_TILES = 8  # in a replica, if that is within REPLICA_WORK
REPLICA_WORK = 3e7
DEFENCE = 0.05  # the share of tiles spread more evenly than the pilot suggests


@dataclass(frozen=True, eq=False)
class Witnesses:
    """The rows that tell modes apart, and their log laws as [mode, witness, value]."""

    rows: Array
    log_laws: Array

    @staticmethod
    def of(landscape: Landscape, schedule: Schedule) -> "Witnesses":
        rows = landscape.witnesses if schedule.row_of is None else schedule.row_of[landscape.witnesses]
        return Witnesses(rows, landscape.log_witness_laws)

    def log_shares(self, values: Array) -> Array:
        """[mode, particle], from the particles' values in `rows`."""
        places = values + np.arange(len(self.rows)) * self.log_laws.shape[2]
        scores = np.array([log_law.take(places).sum(axis=1) for log_law in self.log_laws])
        return scores - np.logaddexp.reduce(scores)


@dataclass(frozen=True, eq=False)
class Share:
    """Weigh by one mode's share. One stage."""

    mode: int
    witnesses: Witnesses

    def run(self, walk: Walk) -> None:
        population = walk.population
        population.add_log_weights(self.witnesses.log_shares(population.states(self.witnesses.rows))[self.mode])
        population.resample(limit=math.inf)
        walk.end_stage()


@dataclass(frozen=True, eq=False)
class Visits:
    """A leg with no stage. From a few particles drawn by weight, it reads the shares as [replica, mode]."""

    witnesses: Witnesses

    def run(self, walk: Walk) -> None:
        population = walk.population
        values = population.pick(np.full(population.replicas, VISITORS), self.witnesses.rows, population.rng)
        values = np.minimum(values, self.witnesses.log_laws.shape[2] - 1)  # a dead replica may hold anything
        shares = np.exp(self.witnesses.log_shares(values)).reshape(-1, population.replicas, VISITORS)
        walk.readings.append(shares.mean(axis=2).T)


@dataclass(frozen=True, eq=False)
class Branch:
    """Deal each replica's tiles among the branches, in proportion to `chances` on average. One stage."""

    branches: tuple[Schedule, ...]
    chances: Array
    keep_states: bool

    def run(self, walk: Walk) -> None:
        population = walk.population
        log_weights, states = [], []
        for _ in range(population.replicas):
            edges = np.floor(np.cumsum(self.chances[:-1]) * population.tiles + population.rng.random())
            counts = np.diff(np.minimum(edges, population.tiles), prepend=0, append=population.tiles)
            for branch, chance, tiles in zip(self.branches, self.chances, counts):
                if tiles:
                    done = branch.with_tiles(tiles).walk(population.rng, population.clock, population.device).population
                    log_weights.append(done.log_weights()[0] - math.log(chance))
                    states += [done.states()] if self.keep_states else []
                    population.steps += done.steps
        if self.keep_states:
            population.load(np.concatenate(states))
        population.add_log_weights(np.concatenate(log_weights))
        population.resample(limit=math.inf)
        walk.end_stage()


class Mixture(Route):
    reduction = "add_variables"

    def __init__(self, guided: AddVariables) -> None:
        self.guided, self.context, self.modes = guided, guided.context, guided.context.landscape.modes
        self.log_masses = np.zeros(0)  # each mode's part of ln Z, from one tile, once prepared
        # A list that is known to lack modes gives an estimate that is too low: a rival, but never the answer.
        self.may_answer, self.covers_modes = self.context.landscape.complete, True

    @property
    def detail(self) -> str:
        return f"a branch for each of {len(self.modes)} modes; {self.guided.detail}"

    @property
    def first_work(self) -> tuple[float, float]:
        setup, replica = self.guided.first_work
        return len(self.modes) * (setup + replica), replica

    @cached_property
    def _smallest(self) -> Schedule:
        context, rng = self.context, generator(self.context.seed, "mixture")
        branches = []
        for number, beliefs in enumerate(self.modes):
            joins = join_schedule(context, self.guided.plan(beliefs))
            share = Share(number, Witnesses.of(context.landscape, joins))
            branches.append(replace(joins, legs=(*joins.legs, share), labels=[*joins.labels, "share"]))
        self.log_masses = log_masses = np.array(
            [branch.walk(rng, context.clock, context.device).trace[-1][0] for branch in branches]
        )
        masses = np.exp(np.nan_to_num(log_masses - max(log_masses.max(), -1e300), neginf=-700.0)) + 1e-12
        chances = (1 - DEFENCE) * masses / masses.sum() + DEFENCE * masses**0.5 / (masses**0.5).sum()
        work = max(branch.work for branch in branches) + 4.0 * context.landscape.log_witness_laws[..., 0].size
        shape = max((branch.shape for branch in branches), key=lambda shape: shape.rows)
        leg = Branch(tuple(branches), chances, context.keep_states)
        return Schedule((leg,), [f"{len(self.modes)} modes"], shape, 1, work + 3e5 / LANES, 0, branches[0].chain)

    def schedule(self, effort: float) -> Schedule:
        return self._smallest.with_tiles(effort)

    @property
    def least_effort(self) -> float:
        """With few tiles in all, the light branches may never be dealt one, and the interval is then too narrow."""
        return min(max(REPLICA_WORK // self._smallest.replica_work, 1.0), DEALT_TILES)

    def neighbours(self) -> list[Route]:
        larger = self.guided.enlarged(MOST_ENTRIES // len(self.modes))
        return [Mixture(larger)] if larger else []
