"""What a transition matrix says of its chain: its classes, spectrum, conductance and distance from the target."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph

from tallywalk.analysis.transitions import FLOOR
from tallywalk.clock import Clock
from tallywalk.model.factors import Array

TIE = 1e-12  # a distance this close to the one asked for has reached it
NEGLIGIBLE = 1e-30  # to an eigenvalue
NEAR_LIMIT = 0.001  # where the curve may end
FEWEST_STEPS, MOST_STEPS = 16, 10_000  # of the curve
CURVE_WORK = 1e9
SPARSE = 0.03  # the share of entries below which a sparse product is quicker
MOST_DOUBLINGS = 50
KEEP_EVERY = 4  # of the squared matrices; the others are computed again, which bounds the memory
MOST_EXACT = 20  # states, for trying every set
SETS_AT_ONCE = 2**15
LEAST_LOG_CHANCE = -300.0  # keeps flows from underflow


class Classes(NamedTuple):
    """The communicating classes. All are closed if the chain preserves a law that is positive everywhere."""

    labels: Array  # of each state
    periods: Array  # of each class
    is_closed: Array  # of each class

    def limit(self, law: Array) -> float:
        """The worst-start distance in the long run, when a start has spread over one cyclic part of its class."""
        return float(1 - (np.bincount(self.labels, law)[self.is_closed] / self.periods[self.is_closed]).min())


def classes_of(matrix: Array) -> Classes:
    """A class's period is the greatest common divisor of what its steps add to the depth from any one root."""
    graph = sparse.csr_array(matrix > 0)
    count, labels = csgraph.connected_components(graph, connection="strong")
    roots = np.unique(labels, return_index=True)[1]
    is_within = labels[:, None] == labels
    is_closed = np.bincount(labels, ((matrix > 0) & ~is_within).any(axis=1), count) == 0
    graph = sparse.csr_array((matrix > 0) & is_within)
    depths = csgraph.dijkstra(graph, indices=roots, unweighted=True, min_only=True).astype(np.int64)
    sources, destinations = graph.nonzero()
    periods = np.zeros(count, np.int64)
    np.gcd.at(periods, labels[sources], depths[sources] + 1 - depths[destinations])
    return Classes(labels, periods, is_closed)


def is_reversible(matrix: Array, log_law: Array) -> bool:
    """Detailed balance, to a relative 1e-8. Chances so small that they were rounded up are passed over."""
    with np.errstate(divide="ignore"):
        log_flows = log_law[:, None] + np.log(matrix)
    rounded = (matrix > 0) & (matrix < FLOOR**0.9)
    return bool((np.isclose(log_flows, log_flows.T, rtol=0, atol=1e-8) | rounded | rounded.T).all())


class Spectrum(NamedTuple):
    gap: float  # 1 minus the second largest eigenvalue, by real part
    absolute_gap: float  # 1 minus the second largest modulus
    order: Array  # the states, along the slowest direction of the chain averaged with its time reversal


def spectrum_of(matrix: Array, log_law: Array, reversible: bool) -> Spectrum:
    count = len(matrix)
    if count == 1:
        return Spectrum(1.0, 1.0, np.zeros(1, np.int64))
    # Similar to the matrix, and symmetric if it is reversible. Exact entries never pass the root of the chance.
    scales = np.exp(np.minimum((log_law[:, None] - log_law) / 2, 300))
    balanced = np.minimum(matrix * scales, np.sqrt(matrix))
    balanced[balanced < NEGLIGIBLE] = 0
    symmetric = (balanced + balanced.T) / 2
    others = np.sort(linalg.eigvalsh(symmetric) if reversible else linalg.eigvals(balanced))[:-1]
    vectors = linalg.eigh(symmetric, subset_by_index=(count - 2, count - 1))[1]
    order = np.argsort(vectors[:, 0] * np.exp(np.minimum(-log_law / 2, 300)))
    return Spectrum(max(0.0, 1 - float(others[-1].real)), max(0.0, 1 - float(abs(others).max())), order)


def conductance(matrix: Array, log_law: Array, order: Array) -> float:
    """The least chance that a stationary chain leaves a set, over the sets of mass at most 1/2.

    Past MOST_EXACT states it is an upper bound, from the sets that are a first or a last part of `order`.
    """
    law = np.exp(np.maximum(log_law, LEAST_LOG_CHANCE))
    flows = law[:, None] * matrix
    cuts = _all_cuts(flows, law) if len(law) <= MOST_EXACT else _sweep_cuts(flows, law, order)
    return float(min((leaving / masses)[masses <= 0.5 + 1e-12].min(initial=1.0) for masses, leaving in cuts))


def _all_cuts(flows: Array, law: Array) -> Iterator[tuple[Array, Array]]:
    """In batches, each set's mass and the flow out of it."""
    count = len(law)
    for first in range(1, 2**count, SETS_AT_ONCE):
        inside = (np.arange(first, min(first + SETS_AT_ONCE, 2**count))[:, None] >> np.arange(count) & 1).astype(float)
        yield inside @ law, ((inside @ flows) * (1 - inside)).sum(axis=1)


def _sweep_cuts(flows: Array, law: Array, order: Array) -> Iterator[tuple[Array, Array]]:
    for states in (order, order[::-1]):
        leaving = np.triu(np.cumsum(flows[np.ix_(states, states)], axis=0), 1).sum(axis=1)
        yield np.cumsum(law[states])[:-1], leaving[:-1]


def distance(laws: Array, law: Array) -> float:
    """The largest total variation distance of a row from `law`."""
    return float(1 - np.minimum(laws, law).sum(axis=-1).min().clip(max=1))


def distance_curve(matrix: Array, law: Array, tv: float, limit: float, gap: float, clock: Clock) -> list[float]:
    """The worst-start distance at t = 0, 1, ..., until it is near its `limit` or too much work is done.

    More work is allowed for reaching `tv`, unless the absolute `gap` puts that out of reach.
    """
    count, entries = len(law), int(np.count_nonzero(matrix))
    backward = matrix.T if entries > count**2 * SPARSE else sparse.csr_array(matrix.T)
    step_work = count * min(entries, count**2 * SPARSE) + 4 * count**2
    usual, most = (int(np.clip(work / step_work, FEWEST_STEPS, MOST_STEPS)) for work in (CURVE_WORK, 8 * CURVE_WORK))
    columns, curve = np.eye(count), list[float]()
    while True:
        clock.check()
        curve.append(distance(columns.T, law))
        if curve[-1] > tv > limit and gap * most > 1:
            enough = most
        else:
            enough = FEWEST_STEPS if curve[-1] <= limit + NEAR_LIMIT else usual
        if len(curve) > enough:
            return curve
        columns = backward @ columns


def search_mixing_time(
    matrix: Array, law: Array, tv: float, clock: Clock
) -> tuple[int | None, list[tuple[int, float]]]:
    """By squaring and bisection, as the distance never grows. None past 2 ** MOST_DOUBLINGS steps.

    It starts above `tv` at t = 0. Also returns the distance at each power of two on the way.
    """

    def product(left: Array, right: Array) -> Array:
        clock.check()
        result = left @ right
        result[result < FLOOR] = 0  # subnormal numbers are very slow
        return result / result.sum(axis=1, keepdims=True)

    kept, power, seen = [], matrix, list[tuple[int, float]]()
    for doublings in range(MOST_DOUBLINGS + 1):
        seen.append((2**doublings, distance(power, law)))
        if seen[-1][1] <= tv + TIE:
            break
        kept += [power] if doublings % KEEP_EVERY == 0 else []
        power = product(power, power)
    else:
        return None, seen
    time, reached = 0, np.eye(len(law))  # the latest time known to be too early
    while kept:
        powers = [kept.pop()]
        while len(powers) < min(KEEP_EVERY, doublings - KEEP_EVERY * len(kept)):
            powers.append(product(powers[-1], powers[-1]))
        while powers:
            if distance(later := product(reached, powers.pop()), law) > tv + TIE:
                time, reached = time + 2 ** (KEEP_EVERY * len(kept) + len(powers)), later
    return time + 1, seen


def spectral_bounds(absolute_gap: float, least_log_chance: float, tv: float) -> tuple[int, int]:
    """On the mixing time of a reversible chain: (1 / gap - 1) ln(1 / 2 tv), and ln(1 / (tv min pi)) / gap."""
    low = (1 / absolute_gap - 1) * math.log(1 / (2 * tv))
    return _whole_steps(low), math.ceil((-math.log(tv) - least_log_chance) / absolute_gap)


def cheeger_bounds(conductance: float, least_log_chance: float, tv: float, bounds_gap: bool) -> tuple[int, int | None]:
    """On the mixing time. Any chain started in a set of mass at most 1/2 is still 1/2 - t * conductance away at t.

    With `bounds_gap` the chain is lazy and reversible and the conductance exact: the gap is at least half its square.
    """
    high = spectral_bounds(conductance**2 / 2, least_log_chance, tv)[1] if bounds_gap else None
    return _whole_steps((0.5 - tv) / conductance), high


def _whole_steps(lower_bound: float) -> int:
    """Rounded up, but not on the strength of a rounding error."""
    return max(0, math.ceil(lower_bound * (1 - 1e-3)))
