"""Independent replicas of a Path, and what they say of Z. Every sampler of paths runs through this one loop."""

import math
from collections import defaultdict
from collections.abc import Hashable
from functools import partial

import numpy as np

from tallywalk.chains.device import Device
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.clock import Clock
from tallywalk.model.factors import Array
from tallywalk.paths.path import Path
from tallywalk.result import Stage
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.part import Part, generator
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import Summary, log_mean, reach

MOST_STAGES = 400  # in a result; neighbours are merged beyond it


class Replicas:
    """`log_means` is ln Z at each stage, and `variances` the relative variance that one replica has there."""

    def __init__(self, path: Path, part: Part, query: Query, *purpose: Hashable) -> None:
        self.path, self.part, self.query, self.stream = path, part, query, (part.seed, *purpose)
        self.work, self.count, self.weight_variance = path.work(query.device), 0, 0.0
        self._traces = [np.zeros((0, segment.length)) for segment in path.segments]
        self._readings: dict[Hashable, list[tuple[Array, Array]]] = defaultdict(list)
        self.log_means, self.variances = np.full((2, len(path.labels)), [[-math.inf], [math.inf]])

    def extend(self, count: int, activity: str, needed: float = 0) -> "Replicas":
        """So many more, on the way to about `needed`."""
        path, query, stop = self.path, self.query, self.count + count
        pieces = [
            (number, first, min(size, stop - first))
            for number, size in enumerate(segment.batch(query.device) for segment in path.segments)
            for first in range(self.count, stop, size)
        ]
        walked = query.runner.map(
            partial(_walk, path, query.device, self.stream), pieces, count * self.work / len(pieces)
        )
        traces, within = [[trace] for trace in self._traces], self.weight_variance * self.count
        for done, ((number, _, _), (trace, readings, variance, steps)) in enumerate(zip(pieces, walked), 1):
            traces[number].append(trace)
            for name, reading in readings.items():
                self._readings[name].append(reading)
            within += variance
            query.budget.record(count * self.work / len(pieces), steps)
            self.part.clock.report(activity, (self.count + count * done / len(pieces)) / max(stop, needed))
        self._traces, self.count, self.weight_variance = list(map(np.concatenate, traces)), stop, within / stop
        if all(trace[:, -1].max() > -math.inf for trace in self._traces):
            self.pool(corrected=not path.forward)
        return self

    def pool(self, corrected: bool) -> None:
        """Each segment's weights are averaged before anything is inverted. The errors are by the delta method.

        The logarithm of a mean is low by half its relative variance. That adds up over segments, unless `corrected`.
        """
        ratios = [np.zeros((1 + self.count, 1))]
        for segment, trace in zip(self.path.segments, self._traces):
            shares = np.exp(trace - (log_means := log_mean(trace))) - 1
            bias = corrected * shares.var(axis=0, ddof=1) / (2 * self.count)
            levels = np.pad(np.vstack([log_means + bias, shares]), ((0, 0), (1, 0)))
            ratios.append(np.diff(levels[:, :: segment.sign]))
        totals = np.cumsum(np.hstack(ratios), axis=1)
        self.log_means, self.variances = self.path.log_base + totals[0], totals[1:].var(axis=0, ddof=1)

    @property
    def log_zs(self) -> Array:
        """Each replica's own estimate; -inf where a segment died."""
        ends = np.array([trace[:, -1] for trace in self._traces])
        signs = np.array([segment.sign for segment in self.path.segments])
        return np.where(ends.min(axis=0) > -math.inf, self.path.log_base + signs @ np.maximum(ends, -1e300), -math.inf)

    @property
    def summary(self) -> Summary:
        return Summary(float(self.log_means[-1]), float(self.variances[-1]), self.count)

    def reading(self, name: Hashable) -> tuple[Array, Array] | None:
        """The log weights of the replicas that lived to take it, and what they read."""
        found = self._readings.get(name)
        return (np.concatenate([one[0] for one in found]), np.concatenate([one[1] for one in found])) if found else None

    def half_widths(self, delta: float) -> Array:
        """Of each stage's interval in ln Z."""
        errors = np.sqrt(self.variances / self.count + self.path.base_error**2)
        return errors * reach(self.count, delta) + self.part.rounding

    def evidence(self, reduction: str | None, method: str) -> Evidence:
        """An estimate, with an interval unless a few replicas hold most of the weight."""
        if (log_z := float(self.log_means[-1])) == -math.inf:
            return Evidence(chain=self.path.chain, reduction=reduction)
        labels, half_width = self.path.labels, float(self.half_widths(self.query.delta)[-1])
        ends = np.unique(np.linspace(0, len(labels) - 1, MOST_STAGES).round().astype(int)).tolist()
        names = (labels[b] if a + 1 == b else f"{labels[a + 1]} ... {labels[b]}" for a, b in zip([-1, *ends], ends))
        return Evidence(
            log_z=log_z,
            interval=(log_z - half_width, log_z + half_width) if self.variances.max() <= 1 else None,
            basis=f"{self.count:,} independent replicas of {self.path.particles:,} particles; {method}",
            stages=tuple(map(Stage, names, np.diff(self.log_means[ends], prepend=0.0).tolist())),
            chain=self.path.chain,
            reduction=reduction,
        )


def _walk(path: Path, device: Device, stream: tuple, piece: tuple[int, int, int], clock: Clock) -> tuple:
    """A batch's trace and readings, a low estimate of the sum of its replicas' variances, and its steps."""
    number, first, size = piece
    segment = path.segments[number]
    walk = segment.walk(generator(*stream, number, first), clock, device, size, first)
    variance = float(walk.population.weight_variance().sum()) / (segment.tiles * LANES)
    return np.array(walk.trace).T, walk.readings, variance, walk.population.steps
