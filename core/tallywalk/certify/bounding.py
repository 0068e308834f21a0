"""A bounding chain for single-site Gibbs on any tables and Sums (Huber 2004).

Each variable keeps the set of values that it might hold, as a bit mask. Gibbs takes the value with the largest log
weight plus Gumbel noise. So if each value's log weight lies between `lows` and `highs` for every valid state within
the sets, only a value whose high score reaches the best low score can win.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallywalk.certify.from_the_past import Coupling, FromThePast, uniform_at
from tallywalk.certify.sampler import Unsuitable
from tallywalk.chains.kernels.arithmetic import draw_key
from tallywalk.clock import Clock
from tallywalk.jit import allocating_kernel, inlined, shared
from tallywalk.model import Model
from tallywalk.model.dobrushin import conditional_rows
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import all_terms, arc_kinds, grouped, joined, owners, stored_entries, stored_sums
from tallywalk.model.simplify import unary_log_weights

MOST_VALUES = 62
MOST_ENTRIES = 30_000_000  # that the distinct tables store, and that one sweep reads from Sums
FIRST, STOP, ROWS, DIGITS, ENTRIES = range(5)  # an arc: its table's scope, and the rows that it reads
SUM, TERM = range(2)  # a term: its Sum, and where its entries start
LOW, HIGH, WEIGHTS = range(3)  # a Sum; WEIGHTS is -1 if it has none


class Network(NamedTuple):
    """Arcs and terms are listed by variable.

    An arc's row holds its table's log weights for each value of the variable, at the `digits` of the whole scope.
    """

    offsets: Array
    unary: Array
    arc_starts: Array
    arcs: Array
    scopes: Array
    digits: Array
    entries: Array
    term_starts: Array
    terms: Array
    increments: Array
    sums: Array
    sum_weights: Array


@inlined
def _include_row(entries: Array, start: int, size: int, scratch: Array) -> None:
    for value in range(size):
        scratch[0, value] = min(scratch[0, value], entries[start + value])
        scratch[1, value] = max(scratch[1, value], entries[start + value])


@shared
def _bound_table(net: Network, arc: int, variable: int, size: int, masks: Array, scratch: Array) -> int:
    first, width = net.arcs[arc, FIRST], net.arcs[arc, STOP] - net.arcs[arc, FIRST]
    for row in range(net.arcs[arc, ROWS]):
        possible = 1
        for axis in range(width):
            other = net.scopes[first + axis]
            if other != variable:
                possible &= masks[other] >> net.digits[net.arcs[arc, DIGITS] + row * width + axis]
        if possible:
            _include_row(net.entries, net.arcs[arc, ENTRIES] + row * size, size, scratch)
    return net.arcs[arc, ROWS] * (width + size)


@shared
def _bound_sum(net: Network, term: int, size: int, totals: Array, scratch: Array) -> int:
    """`totals` leave this term out. Those from which no value completes the Sum belong to no valid state."""
    which, own = net.terms[term, SUM], net.increments[net.terms[term, TERM] :]
    low, high, weights = net.sums[which, LOW], net.sums[which, HIGH], net.sums[which, WEIGHTS]
    smallest, largest = _extremes(own, size, -1)
    least, most = max(totals[which, 0], low - largest), min(totals[which, 1], high - smallest)
    if weights < 0:
        for value in range(size):
            scratch[0, value] = 0.0 if low <= least + own[value] and most + own[value] <= high else -math.inf
            scratch[1, value] = 0.0 if low <= most + own[value] and least + own[value] <= high else -math.inf
        return 2 * size
    row = scratch[2]
    for rest in range(least, most + 1):
        peak = -math.inf
        for value in range(size):
            total = rest + own[value]
            row[value] = net.sum_weights[weights + total - low] if low <= total <= high else -math.inf
            peak = max(peak, row[value])
        if peak > -math.inf:
            for value in range(size):
                row[value] -= peak
            _include_row(row, 0, size, scratch)
    return 3 * size * max(1, most - least)


@inlined
def _extremes(increments: Array, size: int, mask: int) -> tuple[int, int]:
    smallest, largest = 2**61, -(2**61)
    for value in range(size):
        if mask >> value & 1:
            smallest, largest = min(smallest, increments[value]), max(largest, increments[value])
    return smallest, largest


@shared
def _add_terms(net: Network, variable: int, mask: int, sign: int, totals: Array) -> None:
    size = net.offsets[variable + 1] - net.offsets[variable]
    for term in range(net.term_starts[variable], net.term_starts[variable + 1]):
        smallest, largest = _extremes(net.increments[net.terms[term, TERM] :], size, mask)
        totals[net.terms[term, SUM], 0] += sign * smallest
        totals[net.terms[term, SUM], 1] += sign * largest


@allocating_kernel
def _sweep(net: Network, bounds: Array, seeds: Array, first: int, last: int) -> int:
    totals, scratch, work = np.empty((len(net.sums), 2), np.int64), np.empty((5, MOST_VALUES)), 0
    lows, highs = scratch[3], scratch[4]
    for sample in range(len(bounds)):
        masks = bounds[sample]
        totals[:] = 0
        for variable in range(len(masks)):
            _add_terms(net, variable, masks[variable], 1, totals)
        for time in range(first, last, -1):
            stream = draw_key(seeds[sample], time)
            for variable in range(len(masks)):
                offset, size = net.offsets[variable], net.offsets[variable + 1] - net.offsets[variable]
                arc, term = net.arc_starts[variable], net.term_starts[variable]
                arcs, terms = net.arc_starts[variable + 1] - arc, net.term_starts[variable + 1] - term
                if terms:
                    _add_terms(net, variable, masks[variable], -1, totals)
                for value in range(size):
                    gumbel = -math.log(-math.log(uniform_at(stream, offset + value)))
                    lows[value] = highs[value] = net.unary[offset + value] + gumbel
                for factor in range(arcs + terms):
                    for value in range(size):
                        scratch[0, value], scratch[1, value] = 0.0, -math.inf
                    if factor < arcs:
                        work += _bound_table(net, arc + factor, variable, size, masks, scratch)
                    else:
                        work += _bound_sum(net, term + factor - arcs, size, totals, scratch)
                    for value in range(size):
                        lows[value] += scratch[0, value]
                        highs[value] += scratch[1, value]
                cut, mask = -math.inf, 0
                for value in range(size):
                    cut = max(cut, lows[value])
                for value in range(size):
                    mask |= int(highs[value] > -math.inf and highs[value] >= cut) << value
                masks[variable] = mask if mask else (1 << size) - 1  # an empty set means that Z = 0
                if terms:
                    _add_terms(net, variable, masks[variable], 1, totals)
                work += 8 * size
    return 3 * work


@dataclass(frozen=True, eq=False)
class BoundingChain(Coupling):
    network: Network

    def sweep(self, bounds: Array, seeds: Array, first: int, last: int) -> float:
        return _sweep(self.network, bounds, seeds, first, last)


def bounding_sampler(model: Model, rng: np.random.Generator, clock: Clock) -> FromThePast:
    """Every term of a Sum must be on one variable."""
    if model.sizes.max() > MOST_VALUES:
        raise Unsuitable(f"the bounding chain takes at most {MOST_VALUES} values for a variable")
    scanned = sum(len(s.log_weights) * len(s.terms) for s in model.sums if s.log_weights is not None)
    if scanned + sum(array.size * array.ndim**2 for array in model.tables.arrays) > MOST_ENTRIES:
        raise Unsuitable("the factors are too large for the bounding chain")
    network = Network(starts_of(model.sizes), unary_log_weights(model), *_pack_tables(model), *_pack_sums(model))
    chain = BoundingChain("a bounding chain for single-site Gibbs", (1 << model.sizes.astype(np.int64)) - 1, network)
    return FromThePast.tried(chain, model, rng, clock)


def _pack_tables(model: Model) -> tuple[Array, Array, Array, Array, Array]:
    """Rows are scaled, which tightens the bounds and leaves the conditional law alone. Rows of zeros are left out."""
    tables = model.tables.wide
    digits, entries = [], []
    for array in tables.arrays:
        for axis in range(array.ndim):
            rows, shape = conditional_rows(array, axis), (*array.shape[:axis], 1, *array.shape[axis + 1 :])
            kept = np.flatnonzero(rows.max(axis=1) > -np.inf)
            digits.append(np.column_stack(np.unravel_index(kept, shape)))
            entries.append(rows[kept])
    places = (starts_of([part.size for part in parts])[:-1] for parts in (digits, entries))
    by_kind = np.column_stack([np.array([len(rows) for rows in entries], np.int64), *places])
    table = owners(tables.arities)
    arcs = np.column_stack([tables.starts[table], tables.starts[table + 1], by_kind[arc_kinds(tables)]])
    arc_starts, order = grouped(tables.variables, model.variable_count)
    return arc_starts, arcs[order], tables.variables.astype(np.int64), joined(digits), joined(entries, float)


def _pack_sums(model: Model) -> tuple[Array, Array, Array, Array, Array]:
    terms, sum_of = all_terms(model.sums)
    increments, places = stored_entries(terms, np.int64)
    term_starts, order = grouped(terms.variables, model.variable_count)
    return term_starts, np.column_stack([sum_of, places[terms.ids]])[order], increments, *stored_sums(model.sums)
