"""One candidate's pilot runs: what they say a main run would cost, and the evidence about Z that they leave."""

import math

import numpy as np

from tallywalk.paths.candidate import Candidate
from tallywalk.paths.path import Path
from tallywalk.paths.replicas import Replicas
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.statistics import Summary, summarise
from tallywalk.tuning import TUNING


class Pilot:
    """`variance` is that of one replica at `effort`, which is 0 until the first run."""

    def __init__(self, candidate: Candidate, parent: "Pilot | None" = None) -> None:
        self.candidate, self.parent, self.name = candidate, parent, candidate.name
        self.effort, self.variance, self.replica_work, self.work = 0.0, math.inf, 0.0, 0.0
        self.log_zs = np.zeros(0)  # every replica so far. Each came from a path fixed beforehand.
        self.latest, self.estimate = Summary(-math.inf, math.inf, 1), Evidence()  # by the replicas at this effort
        self.typical_log_z = -math.inf  # their mean of ln Z, leaving out the dead
        self.calm_log_zs = np.zeros(0)  # every replica since it first settled, which may have been by luck
        self.particles, self.refutations, self.exhausted, self._runs = 0, 0, False, 0

    @property
    def settled(self) -> bool:
        return self.variance <= TUNING.settled_variance

    @property
    def is_measured(self) -> bool:
        return self.settled and self.latest.count >= TUNING.first_look

    @property
    def is_precise(self) -> bool:
        """Enough to be a witness."""
        return self.settled and self.variance <= self.latest.count * TUNING.witness_error**2

    @property
    def next_effort(self) -> float:
        return self.effort * (1 if self.settled and not self.is_measured else TUNING.growth) or 1.0

    @property
    def next_count(self) -> int:
        """A settled pilot runs again only to measure better."""
        return TUNING.first_look if self.settled else TUNING.pilot_replicas

    @property
    def count_for_precision(self) -> int:
        """As `next_count`, but enough that measuring a settled pilot should make it precise."""
        wanted = 1.3 * self.variance / TUNING.witness_error**2 if self.settled and not self.is_measured else 0
        return max(self.next_count, math.ceil(wanted))

    @property
    def next_work(self) -> float:
        if self.effort:
            return self.next_count * self.replica_work * self.next_effort / self.effort
        setup, replica = self.candidate.first_work
        return setup + self.next_count * replica

    def covers(self, log_upper: float) -> bool:
        """Whether its particles would show even a negligible share of Z, if they were spread over all of that bound."""
        return log_upper - self.latest.log_mean <= math.log(TUNING.negligible * self.particles)

    def advance(self, count: int = 0) -> None:
        """Run afresh, at the next effort."""
        candidate, effort = self.candidate, self.next_effort
        self.work += (setup := 0 if self.effort else candidate.first_work[0])
        candidate.part.clock.report(f"trying {candidate.reduction}")
        candidate.query.budget.record(setup)
        if (path := candidate.path(effort)).fits:
            self.adopt(effort, self._run(path, count or self.next_count))
        else:
            self.exhausted = True

    def extend(self) -> None:
        """As many replicas again at the same effort, as evidence."""
        self.log_zs = np.append(self.log_zs, self._run(self.candidate.path(self.effort), self.latest.count).log_zs)
        self.calm_log_zs = (
            np.append(self.calm_log_zs, self.log_zs[-self.latest.count :])
            if len(self.calm_log_zs)
            else self.calm_log_zs
        )
        self.latest = summarise(self.log_zs[-2 * self.latest.count :])

    def fresh(self, path: Path) -> Replicas:
        """None as yet, on a stream that has not been used."""
        self._runs, query = self._runs + 1, self.candidate.query
        return Replicas(path, self.candidate.part, query, self.name, query.proposal.chain, self._runs)

    def _run(self, path: Path, count: int) -> Replicas:
        replicas = self.fresh(path).extend(count, f"trying {self.candidate.reduction}")
        self.work += count * replicas.work
        return replicas

    def adopt(self, effort: float, replicas: Replicas) -> None:
        """Judge the candidate by these replicas. A few often look calm by chance, so their weights set a floor."""
        self.effort, self.replica_work, self.latest = effort, replicas.work, replicas.summary
        self.estimate, self.variance = replicas.evidence(self.candidate.reduction, self.name), math.inf
        self.particles = replicas.count * replicas.path.particles
        self.log_zs = np.append(self.log_zs, log_zs := replicas.log_zs)
        if len(living := log_zs[log_zs > -math.inf]) >= max(2, len(log_zs) / 2):
            self.typical_log_z = float(living.mean())
            self.variance = max(float(living.var(ddof=1)), float(replicas.variances.max()), replicas.weight_variance)
        if self.candidate.foresees and self.variance < math.inf:
            # Where look-ahead is out by a factor F for every particle, one in F that escaped would double the estimate.
            log_surprise = float(np.abs(np.diff(replicas.log_means)).max(initial=0.0))
            unseen = math.exp(min(log_surprise, 100)) / (TUNING.pilot_replicas * replicas.path.particles)
            if unseen > TUNING.witness_error:
                self.variance = max(self.variance, TUNING.settled_variance * unseen / TUNING.witness_error)
        if self.settled or len(self.calm_log_zs):
            self.calm_log_zs = np.append(self.calm_log_zs, log_zs)

    def refute(self) -> None:
        """Its estimate was off, however calm it looked. More effort may close the gap."""
        self.refutations, self.variance, self.estimate = self.refutations + 1, math.inf, Evidence()
        self.exhausted |= self.refutations > TUNING.retries
