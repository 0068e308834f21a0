"""Arc consistency on tables and bounds reasoning on Sums, with a trail so that a search can undo them.

Propagation removes only values that are in no state of positive weight. Once every variable has one value left, it
has succeeded exactly when no table or Sum is zero there.
"""

from typing import NamedTuple

import numpy as np

from tallywalk.jit import kernel, shared
from tallywalk.model import Model
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import owners, unary_entries
from tallywalk.model.network import SumNetwork, TableNetwork, sum_network, table_network, tables_with_zeros

REMOVED, ALIVE, FRESHLY_REMOVED = 0, 1, 2
HEAD, TAIL, TRAIL, STEPS, CULPRIT, VISIT = range(6)  # the cells of `Domains.marks`


class Domains(NamedTuple):
    """What is still possible. Kernels update it in place."""

    starts: Array  # the first literal of each variable
    variables: Array  # of each literal
    status: Array  # of each literal
    counts: Array  # of each variable's values
    term_bounds: Array  # [term, least or greatest]
    term_visits: Array  # the number of the latest visit to its variable that looked at it
    sum_bounds: Array
    trail: Array  # rows of (~literal, 0, 0) or (term, its former bounds)
    queue: Array  # a ring of variables, and of Sums numbered after them
    queued: Array
    marks: Array  # the queue's ends, the trail's length, the steps taken, the variable that last failed, and the visits


class Problem(NamedTuple):
    tables: TableNetwork
    sums: SumNetwork
    domains: Domains


def problem_of(model: Model) -> Problem:
    """The constraints of `model`, whose terms are each on one variable, queued for `propagate`."""
    sizes, tables = model.sizes.astype(np.int64), tables_with_zeros(model.tables)
    sums, term_bounds = sum_network(model)
    sum_bounds = np.zeros((len(model.sums), 2), np.int64)
    np.add.at(sum_bounds, sums.term_sums, term_bounds)
    variables = owners(sizes)
    status = np.full(len(variables), ALIVE, np.uint8)
    _, literals, log_weights = unary_entries(tables.select(tables.arities == 1), sizes, np.float64)
    status[literals[log_weights == -np.inf]] = FRESHLY_REMOVED
    items = len(sizes) + len(model.sums)
    domains = Domains(
        starts_of(sizes),
        variables,
        status,
        np.bincount(variables[status == ALIVE], minlength=len(sizes)),
        term_bounds,
        np.zeros(len(term_bounds), np.int64),
        sum_bounds,
        np.empty((len(variables) + len(term_bounds) + len(sums.entry_values), 3), np.int64),
        np.arange(items + 1),
        np.ones(items, bool),
        np.array([0, items, 0, 0, 0, 0]),
    )
    return Problem(table_network(tables.wide, len(sizes)), sums, domains)


def is_settled(problem: Problem) -> bool:
    """Whether a fresh problem plainly gives `propagate` nothing to do."""
    tables, sums, domains = problem
    least, greatest = domains.sum_bounds.T
    widths = np.zeros(len(least), np.int64)
    np.maximum.at(widths, sums.term_sums, sums.term_widths)
    return bool(
        (domains.status == ALIVE).all()
        and (tables.arc_wakes < np.repeat(domains.counts, np.diff(tables.arc_starts))).all()
        and (np.minimum(sums.highs - least, greatest - sums.lows) >= widths).all()
        and (least < greatest).all()
    )


@shared
def enqueue(domains: Domains, item: int) -> None:
    if not domains.queued[item]:
        tail = domains.marks[TAIL]
        domains.queued[item], domains.queue[tail] = True, item
        domains.marks[TAIL] = tail + 1 if tail + 1 < len(domains.queue) else 0


@shared
def remove(domains: Domains, literal: int) -> None:
    """Rule out a literal that is alive."""
    domains.status[literal] = FRESHLY_REMOVED
    domains.counts[domains.variables[literal]] -= 1
    domains.trail[domains.marks[TRAIL], 0] = ~literal
    domains.marks[TRAIL] += 1
    enqueue(domains, domains.variables[literal])


@shared
def set_bounds(domains: Domains, term: int, factor: int, least: int, greatest: int) -> None:
    domains.sum_bounds[factor, 0] += least - domains.term_bounds[term, 0]
    domains.sum_bounds[factor, 1] += greatest - domains.term_bounds[term, 1]
    domains.term_bounds[term, 0], domains.term_bounds[term, 1] = least, greatest


@kernel
def propagate(tables: TableNetwork, sums: SumNetwork, domains: Domains) -> bool:
    """Empty the queue. False means that no state of positive weight is left."""
    marks, count, consistent = domains.marks, len(domains.counts), True
    while marks[HEAD] != marks[TAIL]:
        item = domains.queue[marks[HEAD]]
        marks[HEAD] = marks[HEAD] + 1 if marks[HEAD] + 1 < len(domains.queue) else 0
        domains.queued[item] = False
        if not consistent:
            continue
        if item >= count:
            consistent = _revise_sum(sums, domains, item - count)
            continue
        marks[CULPRIT], consistent = item, domains.counts[item] > 0
        if consistent and len(sums.lows):
            _update_terms(sums, domains, item)
        marks[STEPS] += 1 + tables.arc_starts[item + 1] - tables.arc_starts[item]
        for arc in range(tables.arc_starts[item], tables.arc_starts[item + 1]):
            if consistent and domains.counts[item] <= tables.arc_wakes[arc]:
                consistent = _revise_table(tables, domains, tables.arc_tables[arc], item)
    return consistent


@shared
def _revise_table(tables: TableNetwork, domains: Domains, table: int, changed: int) -> bool:
    """Remove the values of the other variables that no allowed entry supports."""
    starts, status, allowed, offset = domains.starts, domains.status, tables.allowed, tables.offsets[table]
    scope = tables.scope_variables[tables.scope_starts[table] : tables.scope_starts[table + 1]]
    entries = 1
    for variable in scope:
        entries *= starts[variable + 1] - starts[variable]
    stride, steps = entries, 0
    for variable in scope:
        size = starts[variable + 1] - starts[variable]
        stride //= size
        if variable == changed:
            continue
        steps += size
        for value in range(size):
            if status[starts[variable] + value] != ALIVE:
                continue
            supported = False
            if len(scope) == 2:
                other_stride = size if variable == scope[1] else 1
                for other in range(starts[changed + 1] - starts[changed]):
                    steps += 1
                    if status[starts[changed] + other] == ALIVE:
                        supported = allowed[offset + value * stride + other * other_stride]
                        if supported:
                            break
            else:
                for line in range(entries // size):
                    entry = (line // stride * size + value) * stride + line % stride
                    supported, axis = allowed[offset + entry], len(scope)
                    steps += 2
                    while supported and axis > 0:
                        axis -= 1
                        first, length = starts[scope[axis]], starts[scope[axis] + 1] - starts[scope[axis]]
                        supported = status[first + entry % length] == ALIVE
                        entry //= length
                        steps += 2
                    if supported:
                        break
            if not supported:
                remove(domains, starts[variable] + value)
        if domains.counts[variable] == 0:
            domains.marks[CULPRIT] = variable
            return False
    domains.marks[STEPS] += steps
    return True


@shared
def _update_terms(sums: SumNetwork, domains: Domains, variable: int) -> None:
    """Tighten the bounds of the variable's terms, and queue the Sums that may now rule something out."""
    status, marks, seen_alive = domains.status, domains.marks, False
    marks[VISIT] += 1
    for literal in range(domains.starts[variable], domains.starts[variable + 1]):
        marks[STEPS] += 1
        # A term that has lost its last 0 has an entry at every value left, so one such value finds it.
        if status[literal] == REMOVED or (status[literal] == ALIVE and seen_alive):
            continue
        if status[literal] == ALIVE:
            seen_alive = True
        else:
            status[literal] = REMOVED
        for watch in range(sums.watch_starts[literal], sums.watch_starts[literal + 1]):
            term = sums.watch_terms[watch]
            if domains.term_visits[term] == marks[VISIT]:
                continue
            domains.term_visits[term] = marks[VISIT]
            least, greatest, listed = 1 << 62, -(1 << 62), 0
            for entry in range(sums.entry_starts[term], sums.entry_starts[term + 1]):
                if status[sums.entry_literals[entry]] == ALIVE:
                    least, greatest = min(least, sums.entry_values[entry]), max(greatest, sums.entry_values[entry])
                    listed += 1
            marks[STEPS] += 3 + sums.entry_starts[term + 1] - sums.entry_starts[term]
            if listed < domains.counts[variable]:
                least, greatest = min(least, 0), max(greatest, 0)
            old_least, old_greatest = domains.term_bounds[term, 0], domains.term_bounds[term, 1]
            if least == old_least and greatest == old_greatest:
                continue
            row, factor = marks[TRAIL], sums.term_sums[term]
            domains.trail[row, 0], domains.trail[row, 1], domains.trail[row, 2] = term, old_least, old_greatest
            marks[TRAIL] += 1
            set_bounds(domains, term, factor, least, greatest)
            width, totals = sums.term_widths[sums.term_starts[factor]], domains.sum_bounds[factor]
            if (
                (least > old_least and sums.highs[factor] - totals[0] < width)
                or (greatest < old_greatest and totals[1] - sums.lows[factor] < width)
                or (sums.offsets[factor] >= 0 and totals[0] == totals[1])
            ):
                enqueue(domains, len(domains.counts) + factor)


@shared
def _revise_sum(sums: SumNetwork, domains: Domains, factor: int) -> bool:
    """Remove the values that put the total out of reach."""
    least, greatest = domains.sum_bounds[factor, 0], domains.sum_bounds[factor, 1]
    room_above, room_below = sums.highs[factor] - least, greatest - sums.lows[factor]
    if room_above < 0 or room_below < 0:
        return False
    if least == greatest:
        return sums.offsets[factor] < 0 or sums.allowed[sums.offsets[factor] + room_below]
    room = min(room_above, room_below)
    for term in range(sums.term_starts[factor], sums.term_starts[factor + 1]):
        domains.marks[STEPS] += 1
        if sums.term_widths[term] <= room:
            break
        if domains.term_bounds[term, 1] - domains.term_bounds[term, 0] <= room:
            continue
        low, high = domains.term_bounds[term, 1] - room_below, domains.term_bounds[term, 0] + room_above
        variable, entry = sums.term_variables[term], sums.entry_starts[term]
        first, last = domains.starts[variable], domains.starts[variable + 1]
        if low <= 0 <= high and entry < sums.entry_starts[term + 1]:
            first, last = sums.entry_literals[entry], sums.entry_literals[sums.entry_starts[term + 1] - 1] + 1
        domains.marks[STEPS] += last - first
        for literal in range(first, last):
            value = 0
            if entry < sums.entry_starts[term + 1] and sums.entry_literals[entry] == literal:
                value = sums.entry_values[entry]
                entry += 1
            if domains.status[literal] == ALIVE and not low <= value <= high:
                remove(domains, literal)
    return True
