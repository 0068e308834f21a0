"""`add_variables`: variables join one by one, each drawn with look-ahead from those still to come (twisted SMC).

The look-ahead is positive wherever a completion exists and cancels by the last step, so it changes the variance of
the estimate and never its mean.
"""

from dataclasses import dataclass, field, replace

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.lookahead.beliefs import Beliefs
from tallywalk.lookahead.buckets import ENTRY_WORK, eliminate
from tallywalk.lookahead.partition import Partition
from tallywalk.reductions.context import Context
from tallywalk.reductions.join_leg import join_schedule
from tallywalk.reductions.joining import JoinPlan, plan_joining
from tallywalk.reductions.schedule import Route, Schedule

FIRST_CAP = 512
CAP_GROWTH = 8
MOST_ENTRIES = 70_000_000
BOLDNESSES = {0.0: "belief-guided", 1.0: "weighted", 1.7: "bold", 2.5: "very bold"}
TRUSTS = {1.0: "full look-ahead on sums", 0.4: "tempered look-ahead on sums", 0.0: "bounds on sums"}


@dataclass(frozen=True, eq=False)
class AddVariables(Route):
    """Tables look ahead by mini-buckets of at most `cap` entries, at some `boldness` (see `buckets`)."""

    context: Context
    order_name: str
    cap: int = FIRST_CAP
    boldness: float = 1.0
    trust: float = 1.0  # the power of the Sums' look-ahead
    _prepared: list[Schedule] = field(default_factory=list, init=False, repr=False)
    reduction = "add_variables"

    @property
    def follows_beliefs(self) -> bool:
        return self.trust == 1

    @property
    def family(self) -> str:
        return f"{self.order_name} {self.trust}"

    @property
    def buckets(self) -> Partition:
        return self.context.buckets(self.order_name, self.cap)

    @property
    def may_be_guided(self) -> bool:
        """With several modes, the beliefs of one would hide the rest."""
        landscape = self.context.landscape
        return landscape.weighty == 1 or not any(mode.settled for mode in landscape.modes)

    @property
    def detail(self) -> str:
        words = [f"{self.order_name} order"]
        if self.buckets.splits:
            words.append(f"{BOLDNESSES[self.boldness]} mini-buckets" + (f" of {self.cap} entries" if self.cap else ""))
        elif len(self.buckets.buckets):
            words.append("full look-ahead on tables")
        if self.context.model.sums:
            words.append(TRUSTS[self.trust])
        return ", ".join(words)

    @property
    def first_work(self) -> tuple[float, float]:
        model = self.context.lifted.model
        terms = len(self.context.lifted.factors.sites.terms.rows)
        work = 3.0 * (len(self.buckets.buckets) + terms) + float(model.sizes.sum()) + 1.5 * model.variable_count
        return 1e6 + ENTRY_WORK * self.buckets.entries + 1500.0 * model.variable_count, LANES * work

    def plan(self, beliefs: Beliefs) -> JoinPlan:
        context, target = self.context, self.context.lifted
        tilted = replace(beliefs, log_tilts=self.trust * beliefs.log_tilts)
        steps = eliminate(target, self.buckets, tilted, self.boldness, context.clock)
        whole = context.keep_states or context.names_chain or target.model.compiled
        kept = None if whole else context.landscape.witnesses
        plan = plan_joining(target, self.buckets, steps, beliefs, self.trust, kept)
        if self.boldness and not target.model.sums and not target.model.compiled:
            context.log_upper_bounds.append(steps.log_constant)
        return plan

    def schedule(self, effort: float) -> Schedule:
        if not self._prepared:  # not a cached_property, whose lock would keep two routes from preparing at once
            self._prepared.append(join_schedule(self.context, self.plan(self.context.landscape.central)))
        return self._prepared[0].with_tiles(effort)

    def release(self) -> None:
        if self.buckets.entries > MOST_ENTRIES / 40:
            self._prepared.clear()

    def enlarged(self, most_entries: int = MOST_ENTRIES) -> "AddVariables | None":
        """With the next cap that makes a difference."""
        cap, growth = self.cap, CAP_GROWTH
        while self.buckets.splits and cap < most_entries and growth > 1:
            route = replace(self, cap=max(cap * growth, FIRST_CAP))
            if route.buckets.entries > most_entries:
                growth //= 2
            elif route.buckets.splits < 0.97 * self.buckets.splits or route.buckets.entries > 2 * self.buckets.entries:
                return route
            else:
                cap = route.cap
        return None

    def neighbours(self) -> list[Route]:
        routes = [self.enlarged(), *(replace(self, order_name=name) for name in self.context.orders)]
        if self.buckets.splits:
            ladder = [boldness for boldness in BOLDNESSES if boldness or self.may_be_guided]
            rung = ladder.index(self.boldness)
            routes += [replace(self, boldness=boldness) for boldness in ladder[max(0, rung - 1) : rung + 2]]
        if self.context.sums_overlap:
            routes += [replace(self, trust=trust) for trust in TRUSTS]
        return [route for route in routes if route and route.buckets.entries <= MOST_ENTRIES]
