"""Look-ahead for a Sum: h_t(total), the weight with which the terms after the t-th complete it.

Each term is taken as independent, with a given law. ln h is tabulated backward over the totals that can still be
completed. A wide range is tabulated on a grid, between whose points ln h is linear.
"""

import math
from typing import NamedTuple

import numpy as np

from tallywalk.chains.kernels.join import HIGH, LOW, SHIFT, START
from tallywalk.chains.kernels.layout import HARD, WEIGHTS
from tallywalk.chains.target import Target
from tallywalk.jit import inlined, kernel
from tallywalk.model.factors import Array, spans, starts_of
from tallywalk.model.flat import all_terms, joined, owners, stored_sums

JOINING_GRID = 1024  # points in a window, for the look-ahead that particles follow
GRID_MEMORY = 8_000_000  # points in all
HOLE = 5.0  # between grid points nothing is known to be impossible, so a hole is only this far below the rest


class Terms(NamedTuple):
    """The terms of all Sums, each Sum's in the order that they join. A class is one of a term's distinct increments.

    Sum s has terms `starts[s]` to `starts[s + 1]`. Term t of it has window `t + s` before it and the next one after.
    """

    starts: Array
    numbers: Array  # each term's place in the Model
    variables: Array
    class_starts: Array  # a term's run in `increments`, and in any array of laws or messages
    increments: Array
    value_starts: Array  # a term's run in `classes`, which gives the class of each value
    classes: Array
    windows: Array
    final_starts: Array  # where a Sum's own log weights start in `final`, or -1
    final: Array
    powers: Array  # h before a term is this power mean of h after it

    @property
    def points(self) -> int:
        return int(self.windows[-1, START] + _points(self.windows[-1])) if len(self.windows) else 0

    @property
    def first_points(self) -> Array:
        """Where each Sum's look-ahead from its start is."""
        return self.windows[self.starts[:-1] + np.arange(len(self.starts) - 1), START]

    @property
    def work(self) -> float:
        """Nanoseconds, roughly, for one pass."""
        return 25.0 * self.points * len(self.increments) / max(1, len(self.variables))


def order_terms(target: Target, positions: Array, grid: int) -> Terms:
    """`positions` says when each variable joins. No window has more than `grid` points, but for a Sum's last."""
    sums = target.model.sums
    terms, sum_of = all_terms(sums)
    counts = np.bincount(sum_of, minlength=len(sums))
    starts = starts_of(counts)
    numbers = np.lexsort((positions[terms.variables], sum_of))
    distinct = [np.unique(array, return_inverse=True) for array in terms.arrays]
    ids = terms.ids[numbers]
    class_counts = np.array([len(increments) for increments, _ in distinct], np.int64)
    increments = joined([pair[0] for pair in distinct], np.int64)[
        spans(starts_of(class_counts)[ids], class_counts[ids])
    ]
    class_starts = starts_of(class_counts[ids])

    window_sum = owners(counts + 1)
    done = np.arange(len(window_sum)) - window_sum
    least, most = starts_of(increments[class_starts[:-1]]), starts_of(increments[class_starts[1:] - 1])
    first, stop = starts[window_sum], starts[window_sum + 1]
    low, high, _ = stored_sums(sums)[0][window_sum].T
    windows = np.zeros((len(window_sum), START + 1), np.int64)
    windows[:, LOW] = np.maximum(least[done] - least[first], low - (most[stop] - most[done]))
    windows[:, HIGH] = np.minimum(most[done] - most[first], high - (least[stop] - least[done]))
    width = np.maximum(windows[:, HIGH] - windows[:, LOW], 1)
    grid = max(8, min(grid, GRID_MEMORY // max(1, len(windows))))
    weighted_end = (done == stop) & (target.factors.sums[window_sum, WEIGHTS] >= 0)
    windows[:, SHIFT] = np.where(weighted_end, 0, np.maximum(0, np.ceil(np.log2(width / grid))))
    windows[:, START] = starts_of((width >> windows[:, SHIFT]) + 2)[:-1]
    final_starts = target.factors.sums[:, WEIGHTS]
    final_starts = np.where(final_starts < 0, -1, final_starts + (windows[:, LOW] - low)[done == stop])
    value_starts = starts_of([array.size for array in terms.arrays])[ids]
    classes = joined([pair[1] for pair in distinct], np.int64)
    final = np.where(target.factors.sum_weights > HARD, target.factors.sum_weights, -np.inf)
    variables = terms.variables[numbers]
    classified = class_starts, increments, value_starts, classes
    return Terms(starts, numbers, variables, *classified, windows, final_starts, final, np.ones(len(numbers)))


@inlined
def _points(window: Array) -> int:
    return (max(window[HIGH] - window[LOW], 1) >> window[SHIFT]) + 2


@inlined
def _total_at(window: Array, point: int) -> int:
    return min(window[LOW] + (point << window[SHIFT]), window[HIGH])


@inlined
def _read(window: Array, values: Array, total: int) -> float:
    if total < window[LOW] or total > window[HIGH]:
        return -math.inf
    point, rest = (total - window[LOW]) >> window[SHIFT], (total - window[LOW]) & ((1 << window[SHIFT]) - 1)
    below = values[window[START] + point]
    return below + (values[window[START] + point + 1] - below) * rest / (1 << window[SHIFT]) if rest else below


@kernel
def tabulate(terms: Terms, first: int, stop: int, log_laws: Array, values: Array) -> None:
    """Fill `values` with ln h for Sums `first` to `stop`, given a log chance for each class."""
    for which in range(first, stop):
        last = terms.windows[terms.starts[which + 1] + which]
        for point in range(_points(last)):
            place = terms.final_starts[which] + _total_at(last, point) - last[LOW]
            values[last[START] + point] = terms.final[place] if terms.final_starts[which] >= 0 else 0.0
        for term in range(terms.starts[which + 1] - 1, terms.starts[which] - 1, -1):
            window, after, lowest = terms.windows[term + which], terms.windows[term + which + 1], 0.0
            for point in range(_points(window)):
                total, peak, scaled = _total_at(window, point), -math.inf, 0.0
                for k in range(terms.class_starts[term], terms.class_starts[term + 1]):
                    share = log_laws[k] + terms.powers[term] * _read(after, values, total + terms.increments[k])
                    if share > peak:
                        peak, scaled = share, (scaled * math.exp(peak - share) if scaled else 0.0) + 1
                    elif share > -math.inf:
                        scaled += math.exp(share - peak)
                values[window[START] + point] = (peak + math.log(scaled)) / terms.powers[term]
                lowest = min(lowest, peak / terms.powers[term]) if scaled else lowest
            for point in range(_points(window) if window[SHIFT] else 0):
                values[window[START] + point] = max(values[window[START] + point], lowest - HOLE)


@kernel
def send(terms: Terms, which: int, log_laws: Array, values: Array, masses: Array, messages: Array) -> None:
    """After `tabulate`: for each class, the Sum's weight given that class, to scale. `masses` is scratch."""
    first, last = terms.windows[terms.starts[which] + which], terms.windows[terms.starts[which + 1] + which]
    for cell in range(first[START], last[START] + _points(last)):
        masses[cell] = cell == first[START]
    for term in range(terms.starts[which], terms.starts[which + 1]):
        window, after = terms.windows[term + which], terms.windows[term + which + 1]
        for k in range(terms.class_starts[term], terms.class_starts[term + 1]):
            messages[k], chance = 0.0, math.exp(log_laws[k])
            for point in range(_points(window)):
                mass, total = masses[window[START] + point], _total_at(window, point) + terms.increments[k]
                if mass < 1e-30 or total < after[LOW] or total > after[HIGH]:
                    continue
                gain = _read(after, values, total) - values[window[START] + point]
                flow = mass * math.exp(gain) if gain < 200 else 0.0
                messages[k] += flow
                place = (total - after[LOW]) / (1 << after[SHIFT])
                masses[after[START] + int(place)] += flow * chance * (1 - place % 1)
                masses[after[START] + int(place) + 1] += flow * chance * (place % 1)
