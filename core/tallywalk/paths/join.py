"""Joining variables, with what happens between steps: checks, resampling and a named chain."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.layout import FORBID
from tallywalk.chains.moves import for_counting
from tallywalk.chains.population import Shape
from tallywalk.chains.target import Target
from tallywalk.contract.extension import UNSET
from tallywalk.model.factors import Array
from tallywalk.model.flat import ranks_of
from tallywalk.paths.epochs import Epoch, plan_epochs
from tallywalk.paths.joined_stage import stage_chains
from tallywalk.paths.joining import JoinPlan
from tallywalk.paths.path import Path, Segment, Walk
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query

MARK_WORK = 30.0  # per particle, between looks at the weights
PAUSES = 4  # how often a named chain moves the population


@dataclass(frozen=True, eq=False)
class Join:
    """A stage from each of `marks` to the next. `chains` run on reaching their marks.

    `checked` ranks the Compiled factors last, in the order that they can be read; `ready[mark]` ends those that can.
    """

    plan: JoinPlan
    marks: Array
    epochs: list[Epoch]
    chains: dict[int, Chain] = field(default_factory=dict)
    checked: Target | None = None
    ready: Array | None = None

    def run(self, walk: Walk) -> None:
        population, plan, last = walk.population, self.plan, len(self.marks) - 1
        if self.checked:
            population.fill(UNSET)
        trace = np.zeros((last, population.replicas))
        stride = 1 if self.checked else max(1, int(population.device.slice_work * last / (plan.work * population.size)))
        ancestors, mark = population.own_ancestors(len(self.epochs) - 1), 0
        for number, epoch in enumerate(self.epochs):
            population.catch_up(epoch.stale, epoch.since, ancestors)
            while mark < epoch.end:
                stop = min(mark + stride, epoch.end, *(pause for pause in self.chains if pause > mark))
                start, mark = mark, population.join(plan.joining, self.marks, mark, stop, trace)
                walk.trace += list(trace[start : mark - 1])
                self._interlude(walk, mark, epoch.touched)
                population.inherit(ancestors, np.arange(number))
                if not walk.alive:
                    return

    def _interlude(self, walk: Walk, mark: int, touched: Array) -> None:
        population, plan, step = walk.population, self.plan, self.marks[mark]
        if self.checked and self.ready is not None:
            population.measure(
                self.checked, self.checked.full.stop - len(self.checked.model.compiled), int(self.ready[mark])
            )
            population.weigh(float(step == len(plan.order)), FORBID)
        rows = plan.joining.rows[touched[(touched < step) & (plan.last_reads[touched] >= step)]]
        sums = np.flatnonzero((plan.sum_spans[:, 0] < step) & ((plan.sum_spans[:, 1] >= step) | bool(self.chains)))
        if chain := self.chains.get(mark):
            population.resample(rows, sums, limit=0.0)  # moves assume that every particle is alive
            population.move(chain, chain.target.full, chain.sweep)
        else:
            population.resample(rows, sums)
        walk.end_stage()


def join_path(part: Part, query: Query, plan: JoinPlan) -> Path:
    """One tile's worth."""
    model, count = part.lifted.model, len(plan.order)
    every = max(1, round(MARK_WORK * count / plan.work))
    marks = np.append(np.arange(0, count, every), count)
    work, calls, chains, checked, ready = plan.work + 2.0 * len(marks), 4 + len(marks) // 16, {}, None, None
    proposal = for_counting(part.model, query.proposal) if query.names_chain else None
    if proposal:
        pauses = sorted({math.ceil((len(marks) - 1) * k / PAUSES) for k in range(1, PAUSES + 1)})
        chains = dict(zip(pauses, stage_chains(model, plan, proposal, marks[pauses[:-1]].tolist())))
        chains[pauses[-1]] = Chain(
            part.lifted if model.variable_count > part.model.variable_count else part.target, proposal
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
    row_of = plan.joining.rows[ranks_of(plan.order)]
    join = Join(plan, marks, plan_epochs(plan, marks, bool(chains or checked)), chains, checked, ready)
    segment = Segment((join,), len(marks) - 1, shape, 1, work, calls, row_of=row_of)
    return Path(plan.log_constant, (segment,), labels, proposal.chain if proposal else None)
