"""`add_variables`: variables join one by one, each drawn with look-ahead from those still to come (twisted SMC).

The look-ahead is positive wherever a completion exists and cancels by the last step, so it changes the variance of
the estimate and never its mean.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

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
from tallywalk.lookahead.partition import Partition, partition
from tallywalk.model.factors import Array
from tallywalk.reductions.context import Context
from tallywalk.reductions.joined_stage import stage_chains
from tallywalk.reductions.joining import JoinPlan, plan_joining
from tallywalk.reductions.schedule import Route, Schedule, Walk
from tallywalk.structure.flat import ranks_of

MARK_WORK = 20.0  # per particle, between looks at the weights
PAUSES = 4  # how often a named chain moves the population
FIRST_CAP = 256
CAP_GROWTH = 8
MOST_ENTRIES = 40_000_000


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
        *(f"variables {a + 1} to {b}" if b > a + 1 else f"variable {b}" for a, b in zip(marks, marks[1:])),
    ]
    shape = Shape.of(model)._replace(rows=int(plan.joining.rows.max()) + 1)
    leg = Join(plan, marks, chains, checked, ready)
    return Schedule((leg,), labels, shape, 1, work, calls, proposal.chain if proposal else None)


def prepare(context: Context, buckets: Partition, beliefs: Beliefs, weighted: bool, kept: Array) -> JoinPlan:
    target = context.lifted
    whole = context.keep_states or context.names_chain or bool(target.model.compiled)
    steps = eliminate(target, buckets, beliefs, weighted, context.clock)
    return plan_joining(target, buckets, steps, beliefs, None if whole else kept)


class AddVariables(Route):
    """Look-ahead by weighted mini-buckets, or else guided by belief propagation, with at most `cap` entries a table."""

    reduction = "add_variables"

    def __init__(self, context: Context, order_name: str, order: Array, weighted: bool, cap: int) -> None:
        self.context, self.order_name, self.order, self.weighted, self.cap = context, order_name, order, weighted, cap

    @cached_property
    def buckets(self) -> Partition:
        return partition(self.context.lifted, self.order, self.cap)

    @property
    def detail(self) -> str:
        if not self.buckets.splits:
            return (
                f"{self.order_name} order, full look-ahead on tables"
                if len(self.buckets.buckets)
                else f"{self.order_name} order"
            )
        size = f" of {self.cap} entries" if self.cap else ""
        return f"{self.order_name} order, {'weighted' if self.weighted else 'belief-guided'} mini-buckets{size}"

    @property
    def first_work(self) -> tuple[float, float]:
        model = self.context.lifted.model
        replica_work = LANES * (3.0 * len(self.buckets.buckets) + float(model.sizes.sum()) + 1.5 * model.variable_count)
        return 5e5 + ENTRY_WORK * self.buckets.entries + 500.0 * model.variable_count, replica_work

    @cached_property
    def plan(self) -> JoinPlan:
        return prepare(self.context, self.buckets, self.context.landscape.central, self.weighted, self.order[:0])

    @cached_property
    def _smallest(self) -> Schedule:
        return join_schedule(self.context, self.plan)

    def schedule(self, effort: float) -> Schedule:
        return self._smallest.with_tiles(effort)

    def successor(self) -> "AddVariables | None":
        cap, splits = self.cap, self.buckets.splits
        while splits and cap < MOST_ENTRIES:
            cap = max(cap * CAP_GROWTH, FIRST_CAP)
            route = AddVariables(self.context, self.order_name, self.order, self.weighted, cap)
            if route.buckets.entries > MOST_ENTRIES:
                break
            if route.buckets.splits < 0.95 * splits:
                return route
        return None
