"""The plan by which variables join: their tables with look-ahead, where each is stored, and what stays live."""

from dataclasses import dataclass

import numpy as np

from tallywalk.chains.kernels.join import HIGH, LOW, SHIFT, START, Joining
from tallywalk.chains.kernels.layout import (
    EQUAL,
    FIRST,
    GATHER,
    HARD,
    INDICATOR,
    KEY,
    KIND,
    OFFSET,
    OWN,
    OWNER,
    ROW,
    STOP,
    Links,
    Sites,
)
from tallywalk.chains.links import finite
from tallywalk.chains.target import Target
from tallywalk.lookahead.beliefs import Beliefs
from tallywalk.lookahead.mini_buckets import Steps, dither
from tallywalk.lookahead.sums import JOINING_GRID, Terms, order_terms, tabulate
from tallywalk.model.buckets import STEP, WIDTH, BucketTree
from tallywalk.model.factors import Array, spans, starts_of
from tallywalk.model.flat import ranks_of


@dataclass(frozen=True, eq=False)
class JoinPlan:
    """The variable of step s is read until step `last_reads[s]`. Sum k is open between the steps `sum_spans[k]`."""

    joining: Joining
    order: Array
    last_reads: Array
    sum_spans: Array
    terms: Terms
    scope_variables: Array  # for each row of the tables' scopes
    log_constant: float
    log_foreseen: float  # the look-ahead from the start: that constant, without the dither
    work: float


def plan_joining(
    target: Target,
    plan: BucketTree,
    steps: Steps,
    beliefs: Beliefs | None,
    sum_powers: Array,
    slopes: dict[int, float],
    kept: Array | None,
    sharers: Array | None = None,
) -> JoinPlan:
    """Only `kept` variables outlive their last reader. With None all do, each in the row of its own number.

    Each Sum's look-ahead is raised to its entry of `sum_powers`: overlapping Sums count the same evidence again.
    A power of 0 needs no `beliefs`. `slopes` add a multiple of a Sum's total to its log look-ahead.
    A term that has p `sharers` is averaged by the power mean of order p.
    """
    order, sizes, count = plan.order, target.model.sizes, len(plan.order)
    positions, buckets = ranks_of(order), plan.buckets[::-1]
    members = np.column_stack([order[buckets[:, STEP]], plan.parents[::-1, : buckets[:, WIDTH].max(initial=0)]])
    inside = np.arange(members.shape[1]) <= buckets[:, WIDTH, None]
    extents = np.where(inside, sizes[np.where(inside, members, 0)], 1)
    variables, strides = members[inside], (np.cumprod(extents, axis=1) // extents)[inside]

    last_reads = np.arange(count)
    np.maximum.at(last_reads, positions[variables], np.repeat(buckets[:, STEP], buckets[:, WIDTH] + 1))
    last_reads[slice(None) if kept is None else positions[kept]] = count
    rows = order.copy() if kept is None else _reuse_rows(last_reads)
    row_of = rows[positions]

    links, scope_starts = np.zeros((len(buckets), KEY + 1), np.uint32), starts_of(buckets[:, WIDTH] + 1)
    links[:, OWN], links[:, FIRST], links[:, STOP] = scope_starts[:-1], scope_starts[:-1], scope_starts[1:]
    links[:, OFFSET], links[:, KIND] = steps.starts[:-1][::-1], steps.kinds[::-1]
    starts = starts_of(np.bincount(buckets[:, STEP], minlength=count)).astype(np.uint32)
    tables = Links(starts, links, np.stack([row_of[variables], strides], axis=1).astype(np.uint32), steps.entries)

    terms = order_terms(target, positions, JOINING_GRID)
    terms = terms if sharers is None else terms._replace(powers=sharers[terms.numbers])
    term_links, windows, look_ahead = _sum_look_ahead(target, terms, beliefs, sum_powers, order, row_of)
    _add_slopes(terms, slopes, 1 - sum_powers, look_ahead)
    look_ahead, shifts = finite(look_ahead), dither(count) / 3
    unary = finite(steps.unary[spans(target.factors.sites.offsets[order], sizes[order])] - shifts.repeat(sizes[order]))
    joining = Joining(Sites(starts_of(sizes[order]), unary, tables, term_links), rows, windows, look_ahead)
    log_start = look_ahead[terms.first_points].astype(float)
    log_foreseen = float(steps.log_constant + (log_start.sum() if (log_start > HARD).all() else -np.inf))
    log_constant = log_foreseen + float(shifts.sum())
    term_steps = np.append(positions[terms.variables], count)
    sum_spans = np.stack([term_steps[terms.starts[:-1]], term_steps[terms.starts[1:] - 1]], axis=1)
    return JoinPlan(joining, order, last_reads, sum_spans, terms, variables, log_constant, log_foreseen, _work(joining))


def _reuse_rows(last_reads: Array) -> Array:
    """A row for each step's variable, taking over those no longer read. This keeps x within the cache."""
    by_end, ends = np.argsort(last_reads, kind="stable").tolist(), last_reads.tolist()
    rows: list[int] = []
    ended = 0
    for step in range(len(ends)):
        reused = ends[by_end[ended]] < step
        rows.append(rows[by_end[ended]] if reused else step - ended)
        ended += reused
    return np.array(rows, np.int64)


def _sum_look_ahead(
    target: Target, terms: Terms, beliefs: Beliefs | None, sum_powers: Array, order: Array, row_of: Array
) -> tuple[Links, Array, Array]:
    """The terms by step, the windows before and after each, and the look-ahead that those index."""
    by_variable, places = target.factors.sites.terms, ranks_of(terms.numbers)
    counts = np.diff(by_variable.starts).astype(np.int64)[order]
    rows, scopes = (
        by_variable.rows[spans(by_variable.starts[order].astype(np.int64), counts)],
        by_variable.scopes.copy(),
    )
    scopes[:, ROW] = row_of[scopes[:, ROW]]
    look_ahead, class_counts = np.zeros(terms.points), np.diff(terms.class_starts)
    if len(terms.starts) > 1:
        classes = spans(starts_of(class_counts[places])[terms.numbers], class_counts)
        log_laws = beliefs.log_term_laws[classes] if beliefs else np.zeros(len(classes))
        tabulate(terms, 0, len(terms.starts) - 1, log_laws, look_ahead)
        powers = sum_powers.repeat(np.diff(terms.starts) + 1)
        powers[terms.starts[1:] + np.arange(len(terms.starts) - 1)] = 1  # a Sum's last window is its own weight
        lengths = np.diff(terms.windows[:, START], append=len(look_ahead))
        np.multiply(look_ahead, np.repeat(powers, lengths), out=look_ahead, where=look_ahead > -np.inf)
    windows = terms.windows[(places[rows[:, OWN]] + rows[:, OWNER])[:, None] + [0, 1]]
    return Links(starts_of(counts).astype(np.uint32), rows, scopes, by_variable.entries), windows, look_ahead


def tilts_of(target: Target, slopes: dict[int, float]) -> Array:
    """What these slopes add to the log weight of each literal."""
    tilts, offsets = np.zeros(len(target.unary)), target.factors.sites.offsets
    for number, slope in slopes.items():
        for (variable,), increments in target.model.sums[number].terms:
            tilts[offsets[variable] : offsets[variable + 1]] += slope * increments
    return tilts


def _add_slopes(terms: Terms, slopes: dict[int, float], powers: Array, look_ahead: Array) -> None:
    """Each line is the lowest of its slope that lies above the Sum's own weight, raised to its power."""
    ends = np.append(terms.windows[1:, START], len(look_ahead))
    for number, slope in slopes.items():
        height = 0.0
        for place in range(last := terms.starts[number + 1] + number, terms.starts[number] + number - 1, -1):
            window, values = terms.windows[place], look_ahead[terms.windows[place, START] : ends[place]]
            line = slope * np.minimum(window[LOW] + (np.arange(len(values)) << window[SHIFT]), window[HIGH])
            if place == last:
                height = float(
                    (powers[number] * values[values > -np.inf] - line[values > -np.inf]).max(initial=-np.inf)
                )
            else:
                values += line + height


def _work(joining: Joining) -> float:
    sites = joining.sites
    sizes, links, terms = np.diff(sites.offsets), sites.tables.rows, sites.terms.rows
    link_sizes, term_sizes = (np.repeat(sizes, np.diff(some.starts)) for some in (sites.tables, sites.terms))
    gathers = 0.1 * (links[:, STOP] - links[:, FIRST]) + 0.45 * link_sizes
    table_work = np.where(links[:, KIND] == GATHER, gathers, 0.1 * link_sizes).sum()
    term_work = np.where(terms[:, KIND] == INDICATOR, 0.7, 2 + 1.2 * term_sizes).sum()
    draws = (
        0.12
        if len(links) and not len(terms) and (links[:, KIND] == EQUAL).all() and sites.tables.entries[0] <= HARD
        else 0.5
    )
    return float((1.3 + draws * sizes).sum() + table_work + term_work)
