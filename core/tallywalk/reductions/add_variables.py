"""`add_variables`: variables join one by one, each drawn with look-ahead from those still to come (twisted SMC).

The look-ahead is positive wherever a completion exists and cancels by the last step, so it changes the variance of
the estimate and never its mean.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.moves import for_counting
from tallywalk.chains.population import Shape
from tallywalk.chains.target import Target
from tallywalk.extension import UNSET
from tallywalk.kernels.lanes import LANES
from tallywalk.kernels.layout import FORBID
from tallywalk.lookahead.beliefs import Beliefs
from tallywalk.lookahead.buckets import ENTRY_WORK, eliminate
from tallywalk.lookahead.partition import Partition
from tallywalk.model.factors import Array
from tallywalk.reductions.context import Context
from tallywalk.reductions.joined_stage import stage_chains
from tallywalk.reductions.joining import JoinPlan, plan_joining
from tallywalk.reductions.schedule import Route, Schedule, Walk
from tallywalk.structure.flat import ranks_of

MARK_WORK = 30.0  # per particle, between looks at the weights
PAUSES = 4  # how often a named chain moves the population
FIRST_CAP = 512
CAP_GROWTH = 8
MOST_ENTRIES = 70_000_000
BOLDNESSES = {0.0: "belief-guided", 1.0: "weighted", 1.7: "bold", 2.5: "very bold"}
TRUSTS = {1.0: "full look-ahead on sums", 0.4: "tempered look-ahead on sums", 0.0: "bounds on sums"}


@dataclass(frozen=True, eq=False)
class Join:
    """The start, then a stage from each of `marks` to the next. `chains` run on reaching their marks.

    `checked` ranks the Compiled factors last, in the order that they can be read; `ready[mark]` ends those that can.
    """

    plan: JoinPlan
    marks: Array
    chains: dict[int, Chain] = field(default_factory=dict)
    checked: Target | None = None
    ready: Array | None = None

    def run(self, walk: Walk) -> None:
        population, plan, last = walk.population, self.plan, len(self.marks) - 1
        population.add_log_weights(plan.log_constant)
        walk.trace.append(np.full(population.replicas, plan.log_constant))
        if self.checked:
            population.fill(UNSET)
        trace = population.device.zeros((last, population.replicas), np.float64)
        stride = 1 if self.checked else max(1, int(population.device.slice_work * last / (plan.work * population.size)))
        mark = 0
        while mark < last and walk.alive:
            pause = min((at for at in self.chains if at > mark), default=last)
            start, mark = mark, population.join(plan.joining, self.marks, mark, min(mark + stride, pause), trace)
            walk.trace += list(population.device.fetch(trace)[start : mark - 1])
            self._interlude(walk, mark)

    def _interlude(self, walk: Walk, mark: int) -> None:
        population, plan, step = walk.population, self.plan, self.marks[mark]
        if self.checked and self.ready is not None:
            population.measure(
                self.checked, self.checked.full.stop - len(self.checked.model.compiled), int(self.ready[mark])
            )
            population.weigh(float(step == len(plan.order)), FORBID)
        rows = plan.joining.rows[:step][plan.last_reads[:step] >= step]
        sums = np.flatnonzero((plan.sum_spans[:, 0] < step) & ((plan.sum_spans[:, 1] >= step) | bool(self.chains)))
        if chain := self.chains.get(mark):
            population.resample(rows, sums, limit=0.0)  # moves assume that every particle is alive
            population.move(chain, chain.target.full, chain.sweep)
        else:
            population.resample(rows, sums)
        walk.end_stage()


def join_schedule(context: Context, plan: JoinPlan) -> Schedule:
    """One tile's worth."""
    model, count = context.lifted.model, len(plan.order)
    every = max(1, round(MARK_WORK * count / plan.work))
    marks = np.append(np.arange(0, count, every), count)
    work, calls, chains, checked, ready = plan.work + 2.0 * len(marks), 4 + len(marks) // 16, {}, None, None
    proposal = for_counting(context.model, context.proposal) if context.names_chain else None
    if proposal:
        pauses = sorted({math.ceil((len(marks) - 1) * k / PAUSES) for k in range(1, PAUSES + 1)})
        chains = dict(zip(pauses, stage_chains(model, plan, proposal, marks[pauses[:-1]].tolist())))
        chains[pauses[-1]] = Chain(
            context.lifted if model.variable_count > context.model.variable_count else context.target, proposal
        )
        work += sum(chain.work * chain.sweep for chain in chains.values())
    if model.compiled:
        positions, plain = ranks_of(plan.order), model.factor_count - len(model.compiled)
        waits = np.array(
            [0 if c.factor.partial else positions[c.variables].max(initial=-1) + 1 for c in model.compiled]
        )
        checked = Target(model, np.append(np.arange(plain), plain + np.argsort(waits)))
        ready = checked.full.stop - len(waits) + np.searchsorted(np.sort(waits), marks, "right")
        work, calls = work + len(marks) * checked.compiled_work, 4 * len(marks)
    labels = [
        "look-ahead",
        *(f"variables {a + 1} to {b}" if b > a + 1 else f"variable {b}" for a, b in pairwise(marks)),
    ]
    shape = Shape.of(model)._replace(rows=int(plan.joining.rows.max()) + 1)
    leg = Join(plan, marks, chains, checked, ready)
    return Schedule((leg,), labels, shape, 1, work, calls, proposal.chain if proposal else None)


@dataclass(frozen=True, eq=False)
class AddVariables(Route):
    """Tables look ahead by mini-buckets of at most `cap` entries, at some `boldness` (see `buckets`)."""

    context: Context
    order_name: str
    cap: int = FIRST_CAP
    boldness: float = 1.0
    trust: float = 1.0  # the power of the Sums' look-ahead
    reduction = "add_variables"

    @property
    def buckets(self) -> Partition:
        return self.context.buckets(self.order_name, self.cap)

    @property
    def sums_overlap(self) -> bool:
        return bool(np.diff(self.context.lifted.factors.sites.terms.starts).max(initial=0) > 1)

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

    def plan(self, beliefs: Beliefs, kept: Array | None = None) -> JoinPlan:
        """The `kept` variables can be read at the end."""
        context, target = self.context, self.context.lifted
        tilted = replace(beliefs, log_tilts=self.trust * beliefs.log_tilts)
        steps = eliminate(target, self.buckets, tilted, self.boldness, context.clock)
        whole = context.keep_states or context.names_chain or target.model.compiled
        kept = None if whole else np.zeros(0, np.int64) if kept is None else kept
        plan = plan_joining(target, self.buckets, steps, beliefs, self.trust, kept)
        if self.boldness and not target.model.sums and not target.model.compiled:
            context.log_upper_bounds.append(plan.log_constant)
        return plan

    @cached_property
    def _smallest(self) -> Schedule:
        return join_schedule(self.context, self.plan(self.context.landscape.central))

    def schedule(self, effort: float) -> Schedule:
        return self._smallest.with_tiles(effort)

    def release(self) -> None:
        if self.buckets.entries > MOST_ENTRIES / 40:
            vars(self).pop("_smallest", None)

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
            ladder = [boldness for boldness in BOLDNESSES if boldness or self.context.landscape.has_one_mode]
            rung = ladder.index(self.boldness)
            routes += [replace(self, boldness=boldness) for boldness in ladder[max(0, rung - 1) : rung + 2]]
        if self.sums_overlap:
            routes += [replace(self, trust=trust) for trust in TRUSTS]
        return [route for route in routes if route and route.buckets.entries <= MOST_ENTRIES]
