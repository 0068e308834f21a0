"""Beam search under weighted mini-buckets, which proves both bounds where a few states carry most of Z.

The steps of the look-ahead so far bound the weight of all that completes a partial state. What the beam keeps to the
end is a lower bound on Z. With the bounds of what it dropped, that is an upper bound.
"""

import math
from itertools import count

import numpy as np

from tallywalk.budget import MEMORY, Budget
from tallywalk.chains.kernels.layout import HARD
from tallywalk.contract.extension import Engine
from tallywalk.lookahead.mini_buckets import ENTRY_WORK, eliminate
from tallywalk.model.buckets import STEP, WIDTH, BucketTree
from tallywalk.model.factors import Array
from tallywalk.model.flat import grouped, ranks_of
from tallywalk.result import Check
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

NAME = "beam search"
CALL_WORK, READ_WORK, VALUE_WORK = 3e3, 3.0, 40.0  # for each table's variable; and for each state, that and each value


def start(part: Part, query: Query) -> Turns:
    """Each round has four times the work. It has a full share of the turns while search closes a quarter of the gap."""
    if part.model.sums or part.model.compiled or part.model.is_free or query.guarantee == "exact":
        return
    work = TUNING.growth * (TUNING.head_start + CALL_WORK * len(part.model.tables.variables))
    yield Evidence(forecast=work, share=math.sqrt(TUNING.known_share * TUNING.spare_share))
    orders, (low, high) = list(part.orders.values()), query.log_bounds()
    while work / ENTRY_WORK <= TUNING.growth * TUNING.most_entries:
        trees = (_largest_tree(part, order, work / ENTRY_WORK / 2 / len(orders)) for order in orders)
        found = [_search(part, tree, work / 2 / len(orders), query.budget) for tree in trees]
        lows, highs, unsearched = zip(*found)
        orders, low, high = [orders[best := int(np.argmin(highs))]], max(low, *lows), min(high, *highs)
        if high - low <= math.log1p(query.epsilon):
            basis = "a beam search under mini-buckets, whose proved bounds meet"
            yield Evidence("certified", (low + high) / 2, (low, high), basis=basis)
        may_answer = not query.names_method and highs[best] - low < 0.75 * (unsearched[best] - low)
        share = 1.0 if may_answer else TUNING.spare_share
        work *= TUNING.growth
        yield Evidence(bounds=(Check(NAME, "lower", low), Check(NAME, "upper", high)), forecast=work, share=share)


engine = Engine(start, "exact")


def _largest_tree(part: Part, order: Array, entries: float) -> BucketTree:
    tree = part.tree(order, 0)
    for power in count():
        larger = part.tree(order, TUNING.first_i_bound * 8**power)
        if larger.entries > entries or not tree.splits or TUNING.first_i_bound * 8**power > entries:
            break
        tree = larger
    return tree


def _search(part: Part, tree: BucketTree, work: float, budget: Budget) -> tuple[float, float, float]:
    """Two bounds on ln Z, and the tree's own. Past the last split bucket it stops: the rest is exact."""
    budget.record(ENTRY_WORK * tree.entries)
    steps, sizes = eliminate(part.lifted, tree, None, 1.0, part.clock), part.model.sizes
    firsts, buckets = grouped(tree.buckets[:, STEP], len(sizes))
    depth, offsets = np.flatnonzero(np.diff(firsts) > 1).max(initial=-1) + 1, part.lifted.factors.sites.offsets
    read = tree.buckets[buckets[: firsts[depth]], WIDTH]
    state_work = READ_WORK * (read + 1).sum() + VALUE_WORK * sizes[tree.order[:depth]].sum() + depth**2 / 2 + 1
    width = int(max(1, min(work / state_work, MEMORY / (4 * len(sizes) + 40 * sizes.max()))))
    values, log_kept, log_dropped = np.zeros((depth, 1), np.uint16), np.array([steps.log_constant]), -math.inf
    rows = ranks_of(tree.order)
    for step, variable in enumerate(tree.order[:depth]):
        budget.record((state_work * len(log_kept) + CALL_WORK * (read + 2).sum()) / depth)
        scores = log_kept[:, None] + steps.unary[offsets[variable] : offsets[variable + 1]]
        for bucket in buckets[firsts[step] : firsts[step + 1]]:
            places = np.zeros(len(log_kept), np.int64)
            for parent in tree.parents[bucket, : tree.buckets[bucket, WIDTH]][::-1]:
                places = places * sizes[parent] + values[rows[parent]]
            scores += steps.entries[steps.starts[bucket] : steps.starts[bucket + 1]].reshape(-1, sizes[variable])[
                places
            ]
        kept = np.flatnonzero((scores := scores.ravel()) > HARD / 2)
        if len(kept) > width:
            kept, dropped = np.split(kept[np.argpartition(-scores[kept], width)], [width])
            log_dropped = np.logaddexp(log_dropped, _log_total(scores[dropped]))
        values, log_kept = values[:, kept // sizes[variable]], scores[kept]
        values[step] = kept % sizes[variable]
    log_z = _log_total(log_kept)
    return log_z - part.rounding, float(np.logaddexp(log_z, log_dropped)) + part.rounding, steps.log_constant


def _log_total(log_weights: Array) -> float:
    peak = float(log_weights.max(initial=-math.inf))
    return peak + math.log(np.exp(log_weights - peak).sum()) if peak > -math.inf else peak
