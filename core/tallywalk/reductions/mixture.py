"""Separate modes, each reached by joining variables with its own look-ahead.

With a product law Q_j for each mode, the shares Q_j(x) / sum_k Q_k(x) add up to 1 at every state. So Z is the sum of
the Z_j that weigh each state by its share, and the branch for mode j need only cover the states that are its own.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from tallywalk.kernels.lanes import LANES
from tallywalk.model.factors import Array
from tallywalk.reductions.add_variables import MOST_ENTRIES, AddVariables
from tallywalk.reductions.context import generator
from tallywalk.reductions.join_leg import join_schedule
from tallywalk.reductions.schedule import Route, Schedule, Walk
from tallywalk.structure.flat import ranks_of

WITNESSES = 24  # variables that tell each pair of modes apart
LAW_FLOOR = 1e-3
DEFENCE = 0.05  # the share of tiles spread more evenly than the pilot suggests


@dataclass(frozen=True, eq=False)
class Share:
    """Weigh by one mode's share. `log_laws` is [mode, witness, value], and the witnesses are stored in `rows`."""

    mode: int
    rows: Array
    log_laws: Array

    def run(self, walk: Walk) -> None:
        population = walk.population
        values = population.states(self.rows)
        scores = np.zeros((len(self.log_laws), population.size))
        for witness in range(len(self.rows)):
            scores += self.log_laws[:, witness, values[:, witness]]
        population.add_log_weights(scores[self.mode] - np.logaddexp.reduce(scores))
        population.resample(limit=math.inf)
        walk.end_stage()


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
        witnesses, log_laws = self._witnesses(rng)
        branches = []
        for number, beliefs in enumerate(self.modes):
            plan = self.guided.plan(beliefs, witnesses)
            joins, share = (
                join_schedule(context, plan),
                Share(number, plan.joining.rows[ranks_of(plan.order)[witnesses]], log_laws),
            )
            branches.append(replace(joins, legs=(*joins.legs, share), labels=[*joins.labels, "share"]))
        log_masses = np.array([branch.walk(rng, context.clock, context.device).trace[-1][0] for branch in branches])
        masses = np.exp(np.nan_to_num(log_masses - max(log_masses.max(), -1e300), neginf=-700.0)) + 1e-12
        chances = (1 - DEFENCE) * masses / masses.sum() + DEFENCE * masses**0.5 / (masses**0.5).sum()
        work = max(branch.work for branch in branches) + 4.0 * log_laws[..., 0].size
        shape = max((branch.shape for branch in branches), key=lambda shape: shape.rows)
        leg = Branch(tuple(branches), chances, context.keep_states)
        return Schedule((leg,), [f"{len(self.modes)} modes"], shape, 1, work + 3e5 / LANES, 0, branches[0].chain)

    def _witnesses(self, rng: np.random.Generator) -> tuple[Array, Array]:
        sizes, offsets = self.context.lifted.model.sizes, self.context.lifted.factors.sites.offsets
        chosen = set()
        for one, other in combinations(self.modes, 2):
            distances = np.add.reduceat(np.abs(one.law - other.law), offsets[:-1])
            chosen |= set(np.argsort(-distances * rng.uniform(0.5, 1, len(sizes)))[:WITNESSES].tolist())
        witnesses = np.array(sorted(chosen))
        literals = np.minimum(offsets[witnesses, None] + np.arange(sizes[witnesses].max()), offsets[-1] - 1)
        return witnesses, np.log(np.array([mode.law[literals] for mode in self.modes]) + LAW_FLOOR)

    def schedule(self, effort: float) -> Schedule:
        return self._smallest.with_tiles(effort)

    def neighbours(self) -> list[Route]:
        larger = self.guided.enlarged(MOST_ENTRIES // len(self.modes))
        return [Mixture(larger)] if larger else []
