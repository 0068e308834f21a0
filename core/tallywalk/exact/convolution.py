"""Models whose variables meet in at most one Sum, and otherwise have only one-variable tables."""

import math
from collections import Counter, defaultdict

import numpy as np

from tallywalk.exact.arithmetic import CALL_WORK, REAL_WORK, Arithmetic, Count, whole_weights
from tallywalk.exact.budget import MEMORY, Budget
from tallywalk.exact.layers import Layer, layers_of
from tallywalk.model import Model
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import owners, unary_entries
from tallywalk.model.simplify import unary_log_weights


def count_independent(model: Model, whole: bool) -> Count:
    """With no Sum, Z is the product of each variable's total weight."""
    starts, log_weights = starts_of(model.sizes)[:-1], unary_log_weights(model)
    peaks = np.nan_to_num(np.maximum.reduceat(log_weights, starts), neginf=0)
    with np.errstate(divide="ignore"):
        log_z = math.fsum(peaks + np.log(np.add.reduceat(np.exp(log_weights - peaks[owners(model.sizes)]), starts)))

    def integer(budget: Budget) -> int:
        _, literals, entries = unary_entries(model.tables, model.sizes, np.float64)
        budget.spend(100 * (len(log_weights) + len(entries)) + product_work(log_z))
        weights = np.ones(len(log_weights), object)
        np.multiply.at(weights, literals, whole_weights(entries).astype(object))
        return product_of([total**times for total, times in Counter(np.add.reduceat(weights, starts)).items()])

    return Count(log_z, "a product over independent variables", integer if whole else None)


def product_of(integers: list[int]) -> int:
    """Pair by pair, which keeps the operands of a size."""
    while len(integers) > 1:
        integers = [math.prod(integers[first : first + 2]) for first in range(0, len(integers), 2)]
    return math.prod(integers)


def product_work(log_z: float) -> float:
    """Of multiplying out a number of this size, and writing it in decimal."""
    return 0.003 * log_z**2


class Convolution:
    """With one Sum over all variables: the weight of each running total, a term at a time."""

    method = "dynamic programming over a sum"

    def __init__(self, model: Model) -> None:
        self.layers = layers_of(model.sums[0], np.arange(model.variable_count))
        self.tables: dict[int, list[Array]] = defaultdict(list)
        for (variable,), array in model.tables:
            self.tables[variable].append(array)
        self.widest = max(layer.after for layer in self.layers)
        work = sum(len(layer.shifts) * (3 * CALL_WORK + REAL_WORK * layer.before) for layer in self.layers)
        self.work = work if 64 * self.widest <= MEMORY else math.inf

    def __call__(self, arithmetic: Arithmetic) -> Array:
        arithmetic.hold(3 * self.widest, 16 * self.widest)
        rising = np.arange(max(self.widest, *(len(layer.shifts) for layer in self.layers)))
        totals = arithmetic.numbers(np.zeros(1))
        for layer in self.layers:
            totals = self._step(arithmetic, layer, totals, rising)
        return totals

    def _step(self, arithmetic: Arithmetic, layer: Layer, totals: Array, rising: Array) -> Array:
        size, level = len(layer.shifts), np.zeros(len(rising), np.int64)

        def add(out: Array, left: Array, right: Array, offsets: list[int], *inner: Array, count: int) -> None:
            if count > 0:
                arithmetic.add_products(out, left, right, np.array([offsets]), *(index[:count] for index in inner))

        first, *others = self.tables[layer.variable] or [np.zeros(size)]
        weights = arithmetic.numbers(first)
        for array in others:
            weights, earlier = arithmetic.zeros(size), weights
            add(weights, earlier, arithmetic.numbers(array), [0, 0, 0], rising, rising, rising, count=size)
        ends = None if layer.log_weights is None else arithmetic.numbers(layer.log_weights)
        out = arithmetic.zeros(layer.after)
        for value, shift in enumerate(layer.shifts.tolist()):
            start, stop = max(0, layer.least - shift), min(layer.before, layer.after - shift)
            if start >= stop:
                continue
            if ends is not None:
                total, offsets = arithmetic.zeros(1), [0, start, start + shift - layer.least]
                add(total, totals, ends, offsets, level, rising, rising, count=stop - start)
                add(out, total, weights, [0, 0, value], level, level, level, count=1)
                continue
            merged = min(max(start, -shift), stop)
            add(out, totals, weights, [0, start, value], level, rising, level, count=merged - start)
            add(out, totals, weights, [merged + shift, merged, value], rising, rising, level, count=stop - merged)
        return out
