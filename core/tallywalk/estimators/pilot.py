"""One route's pilot runs: what they say it would cost, and the evidence about Z that they leave."""

import math
from functools import cached_property

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.estimators.runner import Replicas, Runner, replicate
from tallywalk.estimators.statistics import Summary, summarise
from tallywalk.reductions.context import Context
from tallywalk.reductions.schedule import Route, Schedule

PILOT_REPLICAS = 8
FIRST_LOOK = 32  # replicas
SETTLED_VARIANCE = 0.25  # of one replica's ln Z
CALL_WORK = 15e3
HOPELESS_GAP = 8.0
MOST_EFFORT = 1e5


class Pilot:
    """`variance` is that of one replica at `effort`, which is 0 until the first run."""

    def __init__(self, route: Route, context: Context, runner: Runner) -> None:
        self.route, self.context, self.runner = route, context, runner
        self.parents: list[Pilot] = []  # those whose neighbour it is
        self.effort, self.variance, self.replica_work = 0.0, math.inf, 0.0
        self.log_zs = np.zeros(0)  # every replica so far. Each came from a schedule fixed beforehand.
        self.latest = Summary(-math.inf, math.inf, 1)
        self.typical_log_z = -math.inf  # the mean of ln Z over the latest living replicas
        self.work, self.steps = 0.0, 0
        self.refutations, self.exhausted = 0, False
        self._runs = 0

    @cached_property
    def name(self) -> str:
        return f"{self.route.reduction} ({self.route.detail})"

    @property
    def settled(self) -> bool:
        return self.variance <= SETTLED_VARIANCE

    @property
    def score(self) -> float:
        """Work times variance, which effort leaves about the same."""
        return self.variance * self.replica_work if self.effort else math.inf

    def cost(self, replicas_per_variance: float) -> float:
        """The work that a main run would take."""
        return max(FIRST_LOOK * self.replica_work, replicas_per_variance * self.score)

    @property
    def next_effort(self) -> float:
        return self.effort * min(max(2 * self.variance / SETTLED_VARIANCE, 2), 6) if self.effort else 1.0

    @property
    def next_work(self) -> float:
        if self.effort:
            return PILOT_REPLICAS * self.replica_work * self.next_effort / self.effort
        setup, replica = self.route.first_work
        return setup + PILOT_REPLICAS * replica

    def advance(self, count: int = PILOT_REPLICAS, effort: float = 0.0) -> None:
        """Run afresh, by default at the next effort."""
        effort = effort or self.next_effort
        self.work += 0 if self.effort else self.route.first_work[0]
        schedule = self.route.schedule(effort)
        if not schedule.fits or effort > MOST_EFFORT:
            self.exhausted = True
            return
        self.adopt(effort, schedule, self.run(schedule, count))

    def extend(self, count: int) -> None:
        """More replicas at the same effort, as evidence."""
        self.log_zs = np.append(self.log_zs, self.run(self.route.schedule(self.effort), count).log_zs)
        self.latest = summarise(self.log_zs[-self.latest.count - count :])

    def run(self, schedule: Schedule, count: int) -> Replicas:
        replicas = Replicas.join(list(replicate(self.runner, schedule, self.context.device, self.stream(), 0, count)))
        self.work, self.steps = self.work + count * self.work_of(schedule), self.steps + replicas.steps
        return replicas

    def stream(self) -> tuple[int, str, int]:
        """One that has not been used."""
        self._runs += 1
        return self.context.seed, f"{self.name}, {self.context.proposal.chain}", self._runs

    def work_of(self, schedule: Schedule) -> float:
        return schedule.replica_work + CALL_WORK * schedule.calls / schedule.batch(self.context.device)

    def adopt(self, effort: float, schedule: Schedule, replicas: Replicas) -> None:
        """Judge the route by these replicas. A few often look calm by chance, so their weights set a floor."""
        self.effort, self.replica_work = effort, self.work_of(schedule)
        self.log_zs = np.append(self.log_zs, replicas.log_zs)
        log_zs, self.latest = replicas.log_zs, summarise(replicas.log_zs)
        living = log_zs[log_zs > -math.inf]
        if len(living) < max(2, len(log_zs) / 2):
            self.variance = math.inf
            return
        self.typical_log_z = float(living.mean())
        within = float(replicas.weight_variance.mean()) / (schedule.tiles * LANES)
        self.variance = max(float(living.var(ddof=1)), self.latest.relative_variance, within)

    def refute(self, log_gap: float) -> None:
        """Its answer was that far off, however calm it looked. More effort may close a small gap."""
        self.refutations, self.variance = self.refutations + 1, math.inf
        self.exhausted |= self.refutations > 2 or log_gap > HOPELESS_GAP
