"""Mini-bucket elimination, which rewrites a Model's tables as one step of look-ahead for each variable.

A variable with unary weights m and mini-buckets F_1 ... F_R sends on R messages:

- weighted (Liu and Ihler 2011): (sum of m * shift_r * F_r ** p) ** (1 / p), where p = R ** exponent and the shifts,
  which multiply to 1, make the mini-buckets agree on the variable. With an exponent of 1 or more, Hölder's inequality
  makes the constant left at the end at least Z.
- guided (exponent 0): sum of m * F_r, after belief propagation has moved its messages out of the tables and into m.

Its step keeps each F_r divided by its message, so the steps multiply to exactly the Model's tables.
"""

import math
from typing import NamedTuple

import numpy as np

from tallywalk.chains.kernels.layout import BINARY, EQUAL, FIRST, GATHER, HARD, OFFSET, ROW, STOP, STRIDE
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.jit import inlined, kernel, shared
from tallywalk.lookahead.beliefs import Beliefs
from tallywalk.model.buckets import MEMBER, SIZE, STEP, WIDTH, BucketTree
from tallywalk.model.factors import Array, spans, starts_of

ENTRY_WORK = 25.0
SLICE = 2_000_000  # entries between checks of the clock


class Steps(NamedTuple):
    """Mini-bucket g's table starts at `entries[starts[g]]`: its own variable changes fastest, then each parent."""

    unary: Array
    entries: Array
    starts: Array
    kinds: Array
    log_constant: float


class _Tables(NamedTuple):
    offsets: Array
    rows: Array  # one for each table
    scopes: Array
    entries: Array
    log_messages: Array  # empty where the tables are left as they are
    slots: Array


class _Work(NamedTuple):
    unary: Array
    log_tilts: Array
    entries: Array
    starts: Array
    kinds: Array
    shifts: Array
    messages: Array
    message_starts: Array
    joint: Array
    marginals: Array
    places: Array
    moved: Array


def dither(count: int) -> Array:
    """Small shifts, all different, so that equal tables do not all round to float32 the same way."""
    return np.arange(count) * math.sqrt(2) % 1 / 256


def eliminate(target: Target, tree: BucketTree, beliefs: Beliefs | None, exponent: float, clock: Clock) -> Steps:
    """The Sums' tilts steer the messages but are left out of the steps, where the Sums' own look-ahead stands."""
    sites, sizes, steps = target.factors.sites, target.model.sizes, tree.buckets[:, STEP]
    unary, log_messages = target.unary.copy(), beliefs.log_messages if beliefs and not exponent else np.zeros(0)
    if len(log_messages):
        variables = sites.tables.scopes[:, ROW]
        unary += np.bincount(spans(sites.offsets[variables], sizes[variables]), log_messages, len(unary))
    entries = np.where(target.factors.precise_entries > HARD, target.factors.precise_entries, -np.inf)
    slots = beliefs.slots if beliefs else np.zeros(0, np.int64)
    tables = _Tables(sites.offsets, sites.tables.rows[target.homes], sites.tables.scopes, entries, log_messages, slots)
    extents, own_sizes = tree.buckets[:, SIZE], sizes[tree.order[steps]]
    starts, message_starts = starts_of(extents), starts_of(extents // own_sizes)
    largest, step_entries = int(extents.max(initial=1)), np.bincount(steps, extents, len(sizes)).astype(np.int64)
    work = _Work(
        unary,
        beliefs.log_tilts if beliefs else np.zeros(len(unary)),
        np.zeros(starts[-1], np.float32),
        starts,
        np.zeros(len(steps), np.int64),
        dither(len(steps)),
        np.empty(message_starts[-1], np.float32),
        message_starts,
        np.empty(step_entries.max()),
        np.empty((np.bincount(steps, minlength=1).max() + 2, sizes.max())),
        np.empty(largest, np.int64),
        np.empty(largest),
    )
    firsts = np.searchsorted(-steps, -np.arange(-1, len(sizes)))  # step s has mini-buckets firsts[s + 1] to firsts[s]
    cuts = np.unique(np.cumsum(step_entries) // SLICE, return_index=True)[1].tolist()
    log_constant = target.log_constant
    for start, stop in reversed(list(zip(cuts, [*cuts[1:], len(sizes)]))):
        clock.check()
        log_constant += _eliminate(tables, tree, work, firsts, start, stop, float(exponent))
    unary += np.repeat(np.bincount(tree.order[steps], work.shifts, len(sizes)), sizes)
    return Steps(unary, work.entries, starts, work.kinds, log_constant)


@shared
def _log_sum(values: Array, start: int, stride: int, count: int, scale: float, extra: Array) -> float:
    """ln of the sum over k of exp(scale * values[start + k * stride] + extra[k]); `extra` may be empty."""
    peak = -math.inf
    for k in range(count):
        peak = max(peak, scale * values[start + k * stride] + (extra[k] if len(extra) else 0.0))
    if peak == -math.inf:
        return peak
    total = 0.0
    for k in range(count):
        below = scale * values[start + k * stride] + (extra[k] if len(extra) else 0.0) - peak
        total += 1.0 if below == 0 else math.exp(below) if below > -40 else 0.0
    return peak + math.log(total) if total > 1 else peak


@shared
def _add_item(tables: _Tables, tree: BucketTree, work: _Work, bucket: int, item: int, joint: Array) -> None:
    """Add a table or a message to its mini-bucket, building its index one axis at a time."""
    sender, places, moved = item - len(tables.rows), work.places, work.moved
    row = tables.rows[min(item, len(tables.rows) - 1)]
    places[0], moved[0], count = (row[OFFSET] if sender < 0 else work.message_starts[sender]), 0.0, 1
    for axis in range(-1, tree.buckets[bucket, WIDTH]):
        variable = tree.order[tree.buckets[bucket, STEP]] if axis < 0 else tree.parents[bucket, axis]
        stride, slot = 0, -1
        if sender < 0:
            for entry in range(row[FIRST], row[STOP]):
                if tables.scopes[entry, ROW] == variable:
                    stride = tables.scopes[entry, STRIDE]
                    slot = tables.slots[entry] if len(tables.log_messages) else -1
        else:
            running = 1
            for other in tree.parents[sender, : tree.buckets[sender, WIDTH]]:
                stride = running if other == variable else stride
                running *= tables.offsets[other + 1] - tables.offsets[other]
        size = tables.offsets[variable + 1] - tables.offsets[variable]
        for value in range(size - 1, -1, -1):
            taken = tables.log_messages[slot + value] if slot >= 0 else 0.0
            new_places, new_moved = places[value * count :], moved[value * count :]
            for k in range(count):
                new_places[k], new_moved[k] = places[k] + value * stride, moved[k] + taken
        count *= size
    for k in range(count):
        place = np.uint64(places[k])
        joint[k] += tables.entries[place] - moved[k] if sender < 0 else work.messages[place]


@inlined
def _kind(entries: Array, width: int, size: int) -> int:
    equal = width == 1 and len(entries) == size * size and size > 1
    for k in range(len(entries) if equal else 0):
        equal &= entries[k] == entries[0 if k % (size + 1) == 0 else 1]
    return EQUAL if equal else BINARY if width == 1 and len(entries) == 2 * size else GATHER


@kernel
def _eliminate(
    tables: _Tables, tree: BucketTree, work: _Work, firsts: Array, start: int, stop: int, exponent: float
) -> float:
    """Eliminate the variables of steps `stop - 1` down to `start`, and return what they add to the log constant."""
    log_constant = 0.0
    for step in range(stop - 1, start - 1, -1):
        first, last = firsts[step + 1], firsts[step]
        literal = tables.offsets[tree.order[step]]
        size = tables.offsets[tree.order[step] + 1] - literal
        unary, measure, mean = work.unary[literal : literal + size], work.marginals[0, :size], work.marginals[1, :size]
        log_total = _log_sum(work.log_tilts, literal, 1, size, 1.0, unary)
        if log_total == -math.inf:
            return log_total
        log_constant += log_total
        for value in range(size):
            unary[value] -= log_total
            measure[value], mean[value] = unary[value] + work.log_tilts[literal + value], 0.0
        power = float(last - first) ** exponent
        for bucket in range(first, last):
            joint = work.joint[work.starts[bucket] - work.starts[first] : work.starts[bucket + 1] - work.starts[first]]
            for k in range(len(joint)):
                joint[k] = 0.0
            item = tree.buckets[bucket, MEMBER]
            while item >= 0:
                _add_item(tables, tree, work, bucket, item, joint)
                item = tree.following[item]
            for value in range(size):
                marginal = _log_sum(joint, value, size, len(joint) // size, power, mean[:0]) if power > 1 else 0.0
                work.marginals[2 + bucket - first, value] = marginal
                mean[value] += marginal / (last - first)
        for bucket in range(first, last):
            joint, shifted = (
                work.joint[work.starts[bucket] - work.starts[first] :],
                work.marginals[2 + bucket - first, :size],
            )
            entries = work.entries[work.starts[bucket] : work.starts[bucket + 1]]
            for value in range(size):
                shifted[value] = measure[value] + mean[value] - shifted[value] if mean[value] > -math.inf else -math.inf
            peak, sent = -math.inf, work.messages[work.message_starts[bucket] : work.message_starts[bucket + 1]]
            for row in range(len(sent)):
                work.moved[row] = _log_sum(joint, row * size, 1, size, power, shifted) / power
                peak = max(peak, work.moved[row])
            if peak == -math.inf:
                return peak
            log_constant += peak
            for row in range(len(sent)):
                sent[row] = work.moved[row] - peak  # near 0, where float32 is precise
                for k in range(row * size, (row + 1) * size):
                    entries[k] = (
                        max(joint[k] - peak - sent[row] - work.shifts[bucket], HARD) if sent[row] > -math.inf else HARD
                    )
                if tree.buckets[bucket, WIDTH] == 1:
                    work.unary[tables.offsets[tree.parents[bucket, 0]] + row] += sent[row]
            work.kinds[bucket] = _kind(entries, tree.buckets[bucket, WIDTH], size)
    return log_constant
