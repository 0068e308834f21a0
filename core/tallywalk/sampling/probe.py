"""One tilted count, and the histogram that its replicas read."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from tallywalk.compiler.grounding import Tally
from tallywalk.errors import Inconclusive
from tallywalk.paths.readings import Histogram
from tallywalk.sampling.refining import reads_alike
from tallywalk.sampling.strata import trusted_race
from tallywalk.sampling.witnesses import UNCONFIRMED, WitnessedRace
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING


class Probe:
    """The weights of `whole` times exp(slope * total), within a `window` if there is one. Arrays are by total.

    `shares` is the histogram, and `variances` are those of Z times a share, relative to Z. One unit of untilted weight
    has the share exp(`log_rates`).
    """

    def __init__(
        self,
        whole: Part,
        query: Query,
        tally: Tally,
        slope: float,
        window: tuple[int, int] | None,
        number: int,
        like: Part | None,
    ) -> None:
        model, terms = whole.model, tally.terms
        tables = model.tables + replace(terms, arrays=tuple(slope * array for array in terms.arrays))
        model = replace(model.within(terms, *window) if window else model, tables=tables if slope else model.tables)
        self.part = Part(model, int(whole.generator("probe", number).integers(2**62)), whole.clock)
        vars(self.part).update({"orders": like.orders} if like and slope else {})
        self.query = replace(query.unconstrained("auto"), by=tally, log_bounds=Query.log_bounds)
        self.slope, self.window, self._seconded = slope, window, False
        self._read = Histogram(tally, model.variable_count)

    def begin(self) -> Turns:
        self._race = yield from trusted_race(self.part, self.query)
        yield from self._follow_leader()

    def _follow_leader(self) -> Turns:
        if not (leader := (yield from self._race.run())):
            raise Inconclusive(f"{UNCONFIRMED}, under the tilt {self.slope:.3g}")
        # A guided path may lose a little of Z and still be right, but all of that loss can fall on one total.
        if isinstance(race := self._race, WitnessedRace) and not race.kind(leader):
            leader = min(race.witnesses, key=race.cost, default=leader)
        effort = leader.effort * max(1.0, leader.variance / TUNING.calm_variance)
        path = leader.candidate.main_path(effort)
        path = path if path.fits else leader.candidate.main_path(leader.effort)
        self._leader, self._replicas, self.count = leader, leader.fresh(path.then(self._read, work=self._read.work)), 0
        for pilot in self._race.pilots:
            pilot.candidate.release()
        yield from self.grow(0.0)

    def grow(self, share: float) -> Turns:
        """By that share of its replicas."""
        replicas, more = self._replicas, max(TUNING.first_look, math.ceil(share * self.count))
        yield Evidence(forecast=more * replicas.work)
        replicas.extend(more, "counting each value")
        if not (reading := replicas.reading("histogram")) or replicas.summary.relative_variance > 1:
            self._leader.refute()
            yield from self._follow_leader()
            return
        (log_zs, histograms), self.count, log_z = reading, replicas.count, replicas.summary.log_mean
        weights, totals = np.exp(log_zs + replicas.path.log_base - log_z), np.arange(histograms.shape[1])
        self.shares = weights @ histograms / self.count
        self.variances = np.maximum(weights**2 @ histograms**2 / self.count - self.shares**2, 0) / (self.count - 1)
        self.samples = 1 / max(float(self.variances.sum()), 1 / (self.count * replicas.path.particles))
        # What was seldom seen looks calm by chance, so independent samples set a floor, with room for a few unseen.
        particles = self.count * replicas.path.particles
        unseen = math.log(2 / self.query.delta) / particles
        self.variances = np.maximum(self.variances, self.shares * (1 - self.shares + unseen) / particles)
        low, high = self.window or (0, len(totals))
        self.log_rates = np.where((low <= totals) & (totals <= high), self.slope * totals - log_z, -np.inf)
        self.spread = math.sqrt(self.shares @ (totals - self.shares @ totals) ** 2)
        self.work = self.count * replicas.work

    def is_seconded(self) -> Generator[Evidence, None, bool]:
        """If a witness reads another histogram, it starts again."""
        if not self._seconded:
            self._seconded = yield from reads_alike(
                self._race, self._leader, self._replicas, [self._read], ["histogram"]
            )
            if not self._seconded:
                self._leader.refute()
                yield from self._follow_leader()
        return self._seconded
