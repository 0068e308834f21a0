"""A model whose variables meet only in one Sum: the weight of each running total, a term at a time."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from tallywalk.budget import MEMORY
from tallywalk.contract.extension import Engine
from tallywalk.exact.arithmetic import CALL_WORK, REAL_WORK, Arithmetic, evaluate
from tallywalk.exact.layers import Layer, layers_of
from tallywalk.exact.normal_form import normal_form
from tallywalk.model import Model, Tables
from tallywalk.model.factors import Array
from tallywalk.model.whole import is_whole
from tallywalk.solver.evidence import Evidence, Turns, attempts
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query

MANY_VALUES = 64


def start(part: Part, query: Query) -> Turns:
    if is_one_sum(part.model):
        model = (yield from attempts(query, part.kept(normal_form))).model
        if is_one_sum(model) and (convolution := Convolution(model)).work < math.inf:
            yield Evidence(forecast=convolution.work, decisive=True)
            yield evaluate("dynamic programming over a sum", convolution, is_whole(model), query.budget)


engine = Engine(start, "exact")


def is_one_sum(model: Model) -> bool:
    plain = len(model.sums) == 1 and not model.compiled
    return plain and bool((model.tables.arities == 1).all() and (model.sums[0].terms.arities == 1).all())


class Convolution:
    def __init__(self, model: Model) -> None:
        factor, inside = model.sums[0], np.isin(np.arange(model.variable_count), model.sums[0].terms.variables)
        idle = Tables.of(((v,), np.zeros(model.sizes[v], np.int64)) for v in np.flatnonzero(~inside).tolist())
        self.layers = layers_of(replace(factor, terms=idle + factor.terms), inside)
        self.tables: dict[int, list[Array]] = defaultdict(list)
        for (variable,), array in model.tables:
            self.tables[variable].append(array)
        self.spread_widths = [self._spread_width(layer) for layer in self.layers]
        self.widest = max(*self.spread_widths, *(layer.after for layer in self.layers))
        work = sum(
            2 * math.log2(len(layer.shifts)) * (CALL_WORK + REAL_WORK * width)
            if width
            else len(layer.shifts) * (3 * CALL_WORK + REAL_WORK * layer.before)
            for layer, width in zip(self.layers, self.spread_widths)
        )
        self.work = work if 64 * self.widest <= MEMORY else math.inf

    def __call__(self, arithmetic: Arithmetic) -> Array:
        arithmetic.hold(3 * self.widest, 16 * self.widest)
        rising = np.arange(max(self.widest, *(len(layer.shifts) for layer in self.layers)))
        totals = arithmetic.numbers(np.zeros(1))
        for layer, width in zip(self.layers, self.spread_widths):
            if width:
                totals = _spread(arithmetic, layer, totals, rising[:width])
                layer = layer._replace(shifts=layer.shifts.min(keepdims=True), before=width)
            totals = self._step(arithmetic, layer, totals, rising)
        return totals

    def _spread_width(self, layer: Layer) -> int:
        """For evenly spaced values with no weights, the totals that `_spread` would hold, if it pays. Otherwise 0."""
        if (size := len(layer.shifts)) < MANY_VALUES or self.tables[layer.variable]:
            return 0
        width, gaps = layer.before + int(np.ptp(layer.shifts)), np.diff(np.sort(layer.shifts))
        pays = 2 * math.log2(size) * width < size * (layer.before + CALL_WORK)
        return width if pays and gaps.min() == gaps.max() > 0 else 0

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


def _spread(arithmetic: Arithmetic, layer: Layer, totals: Array, rising: Array) -> Array:
    """The totals shifted by every value, from the least, and added up. Windows double, so nothing is subtracted."""
    one, level, size = arithmetic.numbers(np.zeros(1)), np.zeros_like(rising), len(layer.shifts)
    gap = int(np.ptp(layer.shifts)) // (size - 1)

    def plus(left: Array, right: Array, shift: int) -> Array:
        out, index = np.concatenate([left, arithmetic.zeros(shift + len(right) - len(left))]), rising[: len(right)]
        arithmetic.add_products(out, right, one, np.array([[shift, 0, 0]]), index, index, level[: len(right)])
        return out

    window, length = totals, 1
    for bit in f"{size:b}"[1:]:
        window, length = plus(window, window, gap * length), 2 * length
        if bit == "1":
            window, length = plus(window, totals, gap * length), length + 1
    return window
