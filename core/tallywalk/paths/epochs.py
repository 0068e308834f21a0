"""Which rows resampling must copy while variables join.

Copying every live row each time would cost more than the joining itself where many stay live for long. So the steps
are cut into epochs. Resampling copies only the rows that the current epoch touches, and one row of ancestors for each
earlier epoch. Any other row catches up through its ancestors when an epoch needs it.
"""

import math
from dataclasses import dataclass

import numpy as np

from tallywalk.chains.kernels.layout import FIRST, STOP
from tallywalk.model.factors import Array
from tallywalk.model.flat import grouped, owners, ranks_of
from tallywalk.paths.joining import JoinPlan

SHORTEST_EPOCH = 64  # steps
LIVE_ROWS = 8  # for each step of an epoch; with fewer on average, a single epoch is cheaper


@dataclass(frozen=True, eq=False)
class Epoch:
    """It ends at mark `end`, and touches the variables of steps `touched`.

    First, the rows `stale` catch up on what has happened since the ends of the epochs `since`.
    """

    end: int
    touched: Array
    stale: Array
    since: Array


def plan_epochs(plan: JoinPlan, marks: Array, whole: bool) -> list[Epoch]:
    """The last epoch has no steps, and brings the kept variables up to date. With `whole`, all rows always are."""
    count, last = len(plan.order), len(marks) - 1
    steps, length = np.arange(count), max(SHORTEST_EPOCH, math.isqrt(count // 2))
    if whole or (plan.last_reads - steps).mean() < LIVE_ROWS * length:
        return [Epoch(last, steps, steps[:0], steps[:0])]
    every = max(1, length // int(marks[1]))
    ends = [*range(every, last, every), last, last]
    epoch_of = np.searchsorted(marks[ends[:-1]], np.arange(count + 1), "right")
    links = plan.joining.sites.tables
    readers = np.repeat(owners(np.diff(links.starts)), links.rows[:, STOP] - links.rows[:, FIRST])
    variables = np.concatenate([steps, steps, ranks_of(plan.order)[plan.scope_variables]])
    times = epoch_of[np.concatenate([steps, plan.last_reads, readers])]
    variables, times = np.divmod(np.unique(variables * len(ends) + times), len(ends))
    before = np.where(np.diff(variables, prepend=-1) == 0, np.roll(times, 1), times)
    starts, members = grouped(times, len(ends))
    epochs = []
    for end, own in zip(ends, np.split(members, starts[1:-1])):
        stale = own[before[own] < times[own] - 1]
        epochs.append(Epoch(end, variables[own], plan.joining.rows[variables[stale]], before[stale]))
    return epochs
