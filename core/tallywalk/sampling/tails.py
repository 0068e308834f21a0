"""How far from its mean the unseen part of an observable can lie. A rare phase, far off, can hold most of a variance.

Z under the tilt exp(± (f - mean) / scale) is counted afresh, as trustily as any Z. If that passes what the samples
predict by a share s at most, then a weight u can hide no further off than ln(s / u) scales (Chernoff).
"""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from tallywalk.compiler.grounding import Observable
from tallywalk.model import Model, Sum
from tallywalk.model.factors import Array
from tallywalk.paths.replicas import Replicas
from tallywalk.sampling.averages import Moments
from tallywalk.sampling.rivals import precise_pilot
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.part import Part
from tallywalk.solver.statistics import normalised

SCALES = 4  # to the furthest value seen, at most; so the samples can predict the tilted Z


def tilted(model: Model, observable: Observable, centre: float, scale: float) -> Model | None:
    if (terms := observable.terms) is not None:
        tables = replace(terms, arrays=tuple(array / scale for array in terms.arrays))
        log_constant = model.log_constant + (observable.offset - centre) / scale
        return replace(model, tables=model.tables + tables, log_constant=log_constant)
    if not (tally := observable.tally):
        return None
    log_weights = np.nan_to_num((tally.values - centre) / scale, nan=-np.inf, neginf=-np.inf)
    return replace(model, sums=(*model.sums, Sum(tally.terms, 0, len(log_weights) - 1, log_weights)))


class Tails:
    """For each observable that has been tilted: the centre, the scale, and on each side the most that ln Z can be."""

    def __init__(self, replicas: Replicas, stage: int) -> None:
        self.replicas, self.stage = replicas, stage
        self._counted: dict[str, tuple[float, float, list[float]]] = {}

    def count(self, moments: Moments) -> Generator[Evidence, None, None]:
        part, query = self.replicas.part, replace(self.replicas.query.unconstrained("auto"), epsilon=1.0)
        for (name, observable), centre in zip(moments.observables.items(), moments.first.means.tolist()):
            if name in self._counted or not (scale := self._scale(name, centre)):
                continue
            log_zs = []
            for side in (-1, 1):
                if model := tilted(part.model, observable, centre, side * scale):
                    own = Part(model, int(part.generator("tilted", name, side > 0).integers(2**62)), part.clock)
                    latest = (yield from precise_pilot(own, replace(query, log_bounds=type(query).log_bounds)))[
                        1
                    ].latest
                    log_zs.append(latest.log_mean + 2 * latest.error)
            self._counted[name] = centre, scale, log_zs

    def reaches(self, moments: Moments, assumed: bool = False) -> Array:
        """By observable. If `assumed`, the tilted counts are taken to agree with the samples within a tenth."""
        reaches = np.full(len(moments.observables), np.inf)
        for place, (name, centre) in enumerate(zip(moments.observables, moments.first.means.tolist())):
            excess, scale = (0.1, self._scale(name, centre)) if assumed else self._excess(name)
            if scale:
                reaches[place] = scale * max(SCALES, math.log(max(excess / moments.unseen[place], 1)))
        return reaches

    def _excess(self, name: str) -> tuple[float, float]:
        """Of the tilted Z over its prediction, as a share of Z; and the scale, or 0 where nothing is known."""
        centre, scale, log_zs = self._counted.get(name, (0.0, 0.0, []))
        if not log_zs:
            return 0.0, 0.0
        shares, values = self._values(name)
        predicted = [shares @ np.exp(side * (values - centre) / scale).mean(axis=1) for side in (-1, 1)]
        counted = np.exp(np.minimum(np.array(log_zs) - self.replicas.summary.log_mean, 700))
        return float((counted - predicted).max()), scale

    def _values(self, name: str) -> tuple[Array, Array]:
        log_zs, values = self.replicas.reading(("values", name, self.stage)) or (np.zeros(1), np.zeros((1, 0)))
        return normalised(log_zs[log_zs > -np.inf]), values[log_zs > -np.inf]

    def _scale(self, name: str, centre: float) -> float:
        """0 for an observable that nothing is derived from, or that has never varied."""
        shares, values = self._values(name)
        if not values.size or values.min() == values.max():
            return 0.0
        deviations = np.abs(values - centre)
        return max(math.sqrt(shares @ (deviations**2).mean(axis=1)), float(deviations.max()) / SCALES)
