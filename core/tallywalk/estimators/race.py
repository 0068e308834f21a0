"""Choosing a route by short pilot runs. Costs are counted work, never the clock, so a seed repeats."""

import math
from collections.abc import Callable

from tallywalk.estimators.pilot import FIRST_LOOK, Pilot
from tallywalk.estimators.runner import Runner
from tallywalk.reductions.context import Context
from tallywalk.reductions.routes import routes

PILOT_SHARE = 0.25  # of the leader's cost
FINE_REPLICAS_PER_VARIANCE = 5e4
CONFIRMING_SHARE = 0.07
DEEP_VARIANCE = 0.01
SLOW_SETUP = 3e7
PROMISING = 2.0  # times the best score
LONG_SHOT = 16  # the handicap of a route that is not promising, while none is good enough


class Race:
    def __init__(self, context: Context, runner: Runner, reduction: str, epsilon: float, delta: float) -> None:
        self.context, self.runner = context, runner
        first, others = routes(context, reduction)
        self.pilots = [Pilot(route, context, runner) for route in [*first, *others]]
        self._first = self.pilots[: len(first)]
        self._followed: set[Pilot] = set()
        # About (t / h) ** 2, with Student's t at the first look.
        self.replicas_per_variance = (1.1 * math.sqrt(2 * math.log(4 / delta) - 3.6) / math.log1p(epsilon)) ** 2

    @property
    def work(self) -> float:
        return sum(pilot.work for pilot in self.pilots)

    @property
    def tried(self) -> list[Pilot]:
        return [pilot for pilot in self.pilots if pilot.effort]

    @property
    def saw_solution(self) -> bool:
        return any(pilot.log_zs.max(initial=-math.inf) > -math.inf for pilot in self.pilots)

    def cost(self, pilot: Pilot) -> float:
        return pilot.cost(self.replicas_per_variance)

    def leader(self) -> Pilot | None:
        """The cheapest route that is calm enough to trust and not clearly below another."""
        settled = [pilot for pilot in self.pilots if pilot.settled]
        floor = max((pilot.latest.log_mean - 4 * pilot.latest.error for pilot in settled), default=-math.inf)
        for pilot in settled:
            if pilot.latest.log_mean + 4 * pilot.latest.error + 0.05 < floor:
                pilot.refute(floor - pilot.latest.log_mean)
        trusted = [pilot for pilot in settled if pilot.settled and pilot.route.may_answer]
        # Modes so well apart that their mixture is calm at once are those that any other route may fail to cross.
        deep = [
            pilot for pilot in trusted if pilot.route.covers_modes and pilot.variance * pilot.effort < DEEP_VARIANCE
        ]
        return min(deep or trusted, key=self._merit, default=None)

    def run(self, budget: float = math.inf, meanwhile: Callable[["Race"], None] = lambda race: None) -> Pilot | None:
        """Pilot until more would not pay, or would pass `budget`. None if no route became good enough."""
        for pilot in self._first:
            if not pilot.effort and not pilot.exhausted:
                self._advance(pilot)
        while True:
            leader = self.leader()
            meanwhile(self)
            allowance = min(budget, PILOT_SHARE * self.cost(leader) if leader else math.inf) - self.work
            options = self._options(leader, allowance) if allowance > 0 else []
            if options:
                for pilot in self._prepared_together(options, allowance):
                    self._advance(pilot)
            elif not leader or not self._confirm(leader, budget - self.work):
                return leader

    def _confirm(self, leader: Pilot, allowance: float) -> bool:
        """The best of many short pilots was probably lucky. Measure it better, if that is cheap beside its main run."""
        affordable = min(CONFIRMING_SHARE * self.cost(leader), allowance) / leader.replica_work
        if affordable < max(FIRST_LOOK / 2, 3 * leader.latest.count):
            return False
        count = FIRST_LOOK if affordable >= FIRST_LOOK else FIRST_LOOK // 2
        leader.advance(count, leader.effort * min(max(1, int(affordable / count)), 4))
        return True

    def _merit(self, pilot: Pilot) -> float:
        """Its cost at a fine accuracy. Where every route is cheap, that prefers the one with the lightest tail."""
        return pilot.cost(max(self.replicas_per_variance, FINE_REPLICAS_PER_VARIANCE))

    def _advance(self, pilot: Pilot) -> None:
        self.context.clock.report(f"trying {pilot.route.reduction}")
        pilot.advance()

    def _prepared_together(self, options: list[Pilot], allowance: float) -> list[Pilot]:
        """The first option, or the first two where both are slow to prepare, which takes one thread each."""
        pair = options[:2]
        fresh = [pilot for pilot in pair if not pilot.effort and pilot.route.first_work[0] > SLOW_SETUP]
        if len(fresh) < 2 or pair[1].next_work > min(2 * pair[0].next_work, allowance - pair[0].next_work):
            return pair[:1]
        threads = Runner(self.context.clock, self.runner.jobs)
        list(threads.map(lambda pilot, _: pilot.route.schedule(1), pair, SLOW_SETUP))
        return pair

    def _options(self, leader: Pilot | None, allowance: float) -> list[Pilot]:
        """The steps that could pay, cheapest first: a neighbour of a promising route, or more effort for one."""
        scores = {pilot: score for pilot, score in self._scores().items() if pilot.route.may_answer}
        best = min(scores.values(), default=math.inf)
        for pilot in sorted(scores, key=scores.__getitem__)[2:]:
            if pilot is not leader:
                pilot.route.release()
        for pilot, score in scores.items():
            if score <= PROMISING * best and pilot not in self._followed:
                self._follow(pilot)
        options: list[tuple[float, int, Pilot]] = []
        for pilot in self.pilots:
            if pilot.exhausted or pilot.settled or not pilot.route.may_answer or pilot.next_work > allowance:
                continue
            if not pilot.effort:
                promising = not pilot.parents or min(scores[parent] for parent in pilot.parents) <= PROMISING * best
                kin = [score for other, score in scores.items() if other.route.family == pilot.route.family]
                promising &= len(kin) < 2 or min(kin) <= LONG_SHOT * best
            elif leader:
                promising = (
                    max(self.replicas_per_variance * scores[pilot], FIRST_LOOK / 8 * pilot.next_work)
                    < self.cost(leader) / 1.5
                )
            else:
                promising = scores[pilot] == best
            if promising or not leader:
                options.append((pilot.next_work * (1 if promising else LONG_SHOT), len(options), pilot))
        return [pilot for _, _, pilot in sorted(options)]

    def _scores(self) -> dict[Pilot, float]:
        """Work times variance. A wild route shows its variance less by its spread than by how low it typically is."""
        reference = max((pilot.typical_log_z - math.sqrt(pilot.variance) for pilot in self.tried), default=-math.inf)
        scores = {}
        for pilot in self.tried:
            shortfall = reference - pilot.typical_log_z if reference > -math.inf else 0.0
            variance = max(pilot.variance, 2 * shortfall * (not pilot.settled))
            scores[pilot] = max(variance, variance**1.5) * pilot.replica_work
        return scores

    def _follow(self, parent: Pilot) -> None:
        self._followed.add(parent)
        for route in parent.route.neighbours():
            pilot = Pilot(route, self.context, self.runner)
            if known := next((other for other in self.pilots if other.name == pilot.name), None):
                known.parents.append(parent)
            else:
                pilot.parents.append(parent)
                self.pilots.append(pilot)
