"""Mean field: for any product law Q, ln Z >= E_Q[ln gamma] + entropy(Q). Ascent from many starts finds the modes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

import numpy as np

from tallywalk.chains.kernels.layout import FIRST, HARD, ROW, STOP
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.jit import kernel
from tallywalk.lookahead.contraction import Graph, Sweeps, contract, normalise
from tallywalk.model.factors import Array

NEGLIGIBLE = 1e-6  # a chance below this becomes 0, so that a zero of a factor gets no mass at all
GROWTH_WORK = 1000.0  # for each link
SWEEPS = 12
SETTLED = 1e-2
QUENCH = 1e4  # the power on every weight
PLAIN_STARTS = 4  # how many values are tried as "every variable at this value"


@dataclass(frozen=True, eq=False)
class Optimum:
    law: Array  # a chance for each literal
    log_bound: float  # -inf where Q gives mass to a zero


class MeanField(Sweeps):
    """The ascent sees only the tables. For the bound, each variable of another factor keeps a single value."""

    def __init__(self, target: Target, rng: np.random.Generator, clock: Clock) -> None:
        sites = target.factors.sites
        super().__init__(target, sites.offsets[sites.tables.scopes[:, ROW]], clock)
        self.rng, self.entries, self.unary = rng, target.factors.precise_entries, np.maximum(target.unary, HARD)
        self.zeros, self.best = (self.entries <= HARD).astype(float), np.empty(int(self.sizes.max()))
        self.variables = np.arange(target.model.variable_count)

    def optima(self) -> Iterator[Optimum]:
        """Without end: from a quench, from every variable at one value, then from greedy passes."""
        sizes, degrees = self.target.model.sizes, np.diff(self.graph.starts).astype(int)
        yield self._quenched()
        for value in range(min(int(sizes.max()), PLAIN_STARTS)):
            yield self.ascend(self.point(np.minimum(value, sizes - 1)), self.rng.permutation(self.variables))
        for attempt in count():
            order, law = self.rng.permutation(self.variables), np.zeros(len(self.unary))
            if attempt < 2:
                order = order[np.argsort(degrees[order] * (1 - 2 * attempt), kind="stable")]
            self._sweep(law, order, self.rng.random(len(order)))
            yield self.ascend(law, order)
            if attempt % 2:  # ties fall at random, which finds a crystal's symmetric copies
                yield self._quenched()

    def _quenched(self) -> Optimum:
        """Each variable in turn takes its best value, which finds a crystal under any labels."""
        law, cold = np.zeros(len(self.unary)), QUENCH * self.entries
        self.work += self.sweep_work
        _sweep(self.graph, cold, QUENCH * self.unary, law, self.variables, self.rng.random(len(self.sizes)), self.best)
        return self.ascend(law, self.variables)

    def grown(self, literal: int) -> Optimum:
        """From one variable at one value, outward like a crystal. A random order would jam in many domains."""
        root, law = int(np.searchsorted(self.graph.offsets, literal, "right")) - 1, np.zeros(len(self.unary))
        order, law[literal] = _growth_order(self.graph, root), 1.0
        self._sweep(law, order[1:], np.full(len(order), 0.5))
        self.work += GROWTH_WORK * len(self.graph.rows)
        return self.ascend(law, order[::-1].copy())

    def from_state(self, state: Array) -> Optimum:
        """From a valid state, with the variables of Sums and Compiled factors held there."""
        model, free = self.target.model, np.ones(len(state), bool)
        for variables in [factor.terms.variables for factor in model.sums] + [c.variables for c in model.compiled]:
            free[variables] = False
        optimum = self.ascend(self.point(state), np.flatnonzero(free), bounded=True)
        log_rest = float(model.log_weights(state[None])[0]) - self.table_bound(self.point(state))
        return Optimum(optimum.law, optimum.log_bound + log_rest if math.isfinite(log_rest) else -math.inf)

    def point(self, state: Array) -> Array:
        law = np.zeros(len(self.unary))
        law[self.graph.offsets[:-1] + state] = 1.0
        return law

    def ascend(self, law: Array, order: Array, bounded: bool = False) -> Optimum:
        for _ in range(SWEEPS):
            if self._sweep(law, order, np.zeros(0)) < SETTLED:
                break
        only_tables = not self.target.model.sums and not self.target.model.compiled
        return Optimum(law, self.table_bound(law) if bounded or only_tables else -math.inf)

    def _sweep(self, law: Array, order: Array, uniforms: Array) -> float:
        self.clock.check()
        self.work += self.sweep_work
        return _sweep(self.graph, self.entries, self.unary, law, order, uniforms, self.best)

    def table_bound(self, law: Array) -> float:
        self.work += self.sweep_work
        if self.zeros.any() and self.table_means(self.zeros, law).any():
            return -math.inf
        used = law > 0
        alone = float(law[used] @ (self.target.unary[used] - np.log(law[used])))
        return self.target.log_constant + alone + float(self.table_means(self.entries, law).sum())


def _growth_order(graph: Graph, root: int) -> Array:
    """Next is always the variable with the most links to those before it, and of those the longest waiting."""
    starts, ends, scope = graph.starts.tolist(), graph.rows[:, [FIRST, STOP]].tolist(), graph.scopes[:, ROW].tolist()
    ties, arrivals, order = [0] * (len(starts) - 1), count(), dict[int, None]()
    waiting = [(-1, -1, root), *((0, number, number) for number in range(len(ties)))]
    while waiting:
        if (variable := heappop(waiting)[2]) in order:
            continue
        order[variable] = None
        for first, stop in ends[starts[variable] : starts[variable + 1]]:
            for other in scope[first:stop]:
                if other not in order:
                    ties[other] += 1
                    heappush(waiting, (-ties[other], next(arrivals), other))
    return np.array(list(order))


@kernel
def _sweep(graph: Graph, table: Array, unary: Array, law: Array, order: Array, uniforms: Array, buffer: Array) -> float:
    """Give each variable its best law in turn or, with `uniforms`, one value drawn from it. Returns the most moved."""
    moved = 0.0
    for step in range(len(order)):
        first, stop = graph.offsets[order[step]], graph.offsets[order[step] + 1]
        best, out = buffer[: stop - first], graph.out[: stop - first]
        for value in range(len(best)):
            best[value] = unary[first + value]
        for link in range(graph.starts[order[step]], graph.starts[order[step] + 1]):
            contract(graph, link, table, law, out)
            for value in range(len(best)):
                best[value] += out[value]
        peak = -math.inf
        for value in range(len(best)):
            peak = max(peak, best[value])
        for value in range(len(best)):
            best[value] = math.exp(best[value] - peak) if best[value] - peak > math.log(NEGLIGIBLE) else 0.0
        normalise(best, 0.0)
        left = uniforms[step] if len(uniforms) else 0.0
        for value in range(len(best)):
            chance = (1.0 if 0 <= left < best[value] else 0.0) if len(uniforms) else best[value]
            left -= best[value]
            moved, law[first + value] = max(moved, abs(chance - law[first + value])), chance
    return moved
