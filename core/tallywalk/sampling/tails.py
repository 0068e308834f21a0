"""How far from its mean the unseen part of an observable can lie. A rare phase, far off, can hold most of a variance.

Z under the tilt exp(± (f - mean) / scale) is counted afresh, by the rules for any Z. If that passes what the samples
predict by a share s at most, then a weight u can hide no further off than ln(s / u) scales (Chernoff).
"""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

import numpy as np

from tallywalk.compiler.grounding import Observable
from tallywalk.errors import Inconclusive
from tallywalk.model import Model, Sum
from tallywalk.model.factors import Array
from tallywalk.paths.replicas import Replicas
from tallywalk.sampling.averages import Moments
from tallywalk.sampling.rivals import precise_pilot
from tallywalk.solver.evidence import Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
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

    def uncounted(self, moments: Moments) -> list[str]:
        """Sums of small terms come first, since their tilts are only tables."""
        named = zip(moments.observables, moments.first.means.tolist())
        names = [name for name, centre in named if name not in self._counted and self._scale(name, centre)]
        return sorted(names, key=lambda name: moments.observables[name].terms is None)

    def count(self, moments: Moments, name: str, work: float) -> Turns:
        """It gives up after that much work."""
        part, query = self.replicas.part, self.replicas.query
        query, until = (
            replace(query.unconstrained("auto"), epsilon=1.0, log_bounds=Query.log_bounds),
            query.budget.spent + work,
        )
        centre = float(moments.first.means[list(moments.observables).index(name)])
        scale, log_zs = self._scale(name, centre), list[float]()

        def counts() -> Turns:
            for side in (-1, 1):
                if model := tilted(part.model, moments.observables[name], centre, side * scale):
                    own = Part(model, int(part.generator("tilted", name, side > 0).integers(2**62)), part.clock)
                    _, winner = yield from precise_pilot(own, query)
                    log_zs.append(winner.latest.log_mean + 2 * winner.latest.error)

        with suppress(Inconclusive):
            yield from takewhile(lambda _: query.budget.spent <= until, counts())
        self._counted[name] = centre, scale, log_zs if len(log_zs) == 2 else []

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
