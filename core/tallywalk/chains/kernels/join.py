"""Variables join one by one. Each is drawn from its conditional law, whose normaliser multiplies the weight."""

from typing import Any, NamedTuple

from tallywalk.chains.kernels.arithmetic import draw_key, log32
from tallywalk.chains.kernels.conditional import (
    COMMON,
    PEAK,
    PRODUCT,
    SPARE,
    TOTAL,
    add_terms,
    draw,
    open_tile,
    score_tables,
)
from tallywalk.chains.kernels.different import draw_different, only_differs
from tallywalk.chains.kernels.lanes import f32, lanes, multiply_add, tiles, u64
from tallywalk.chains.kernels.layout import (
    FORBID,
    HARD,
    INDICATOR,
    KEY,
    KIND,
    OFFSET,
    OWNER,
    Level,
    Particles,
    Sites,
    Tile,
)
from tallywalk.chains.kernels.resample import LOG_Z, VARIANCE, VARIANCE_LIMIT, survey
from tallywalk.jit import inlined, kernel, shared
from tallywalk.model.factors import Array

# A window: the totals from LOW to HIGH can still be completed. Their log look-ahead is tabulated from START at every
# 2 ** SHIFT totals, and linear in between.
LOW, HIGH, SHIFT, START = range(4)
BEFORE, AFTER = range(2)


class Joining(NamedTuple):
    """Site s is the variable that joins at step s. It is stored in row `rows[s]` of x."""

    sites: Sites
    rows: Array
    windows: Array  # [term link, BEFORE or AFTER, column]
    look_ahead: Array


@inlined
def _look_up(low: int, high: int, shift: int, values: Array, total: int) -> Any:
    inside = low <= total <= high
    distance = total - low if inside else 0
    found = values[u64(distance >> shift)]
    if shift:
        fraction = f32(distance & ((1 << shift) - 1)) / f32(1 << shift)
        found = multiply_add(fraction, values[u64((distance >> shift) + 1)] - found, found)
    return found if inside else f32(HARD)


@shared
def _score_sums(joining: Joining, step: int, size: int, tile: Tile) -> None:
    """Add the change in each Sum's look-ahead to the scores, or to COMMON where it is the same for every value."""
    terms, common, before = joining.sites.terms, tile.floats[COMMON], tile.floats[SPARE]
    for link in range(terms.starts[step], terms.starts[step + 1]):
        totals, old, new = (
            tile.totals[terms.rows[link, OWNER]],
            joining.windows[link, BEFORE],
            joining.windows[link, AFTER],
        )
        old_values, new_values = joining.look_ahead[old[START] :], joining.look_ahead[new[START] :]
        if terms.rows[link, KIND] == INDICATOR:
            scores, free, taken = tile.scores[terms.rows[link, KEY]], new_values[0], new_values[1]
            stays_free, stays_taken = free - old_values[0], taken - old_values[1]
            for lane in lanes():
                scores[lane] += f32(HARD) if totals[lane] else taken - free
                common[lane] += stays_taken if totals[lane] else stays_free
            continue
        low, high, shift = old[LOW], old[HIGH], old[SHIFT]
        for lane in lanes():
            found = _look_up(low, high, shift, old_values, totals[lane])
            before[lane] = found if found > f32(HARD) else f32(0)  # a dead particle must stay dead
        low, high, shift = new[LOW], new[HIGH], new[SHIFT]
        for value in range(size):
            scores, increment = tile.scores[value], terms.entries[terms.rows[link, OFFSET] + value]
            for lane in lanes():
                scores[lane] += _look_up(low, high, shift, new_values, totals[lane] + increment) - before[lane]


@shared
def join_steps(joining: Joining, particles: Particles, seed: int, start: int, stop: int) -> None:
    """Updates `x`, `totals` and `log_weights`."""
    sites, level = joining.sites, Level(1, 1, 1.0, FORBID)
    for number in tiles(len(particles.x)):
        tile, tile_seed = open_tile(particles, number), draw_key(seed, number)
        peak, total, common, product = tile.floats[PEAK], tile.floats[TOTAL], tile.floats[COMMON], tile.floats[PRODUCT]
        for lane in lanes():
            common[lane], product[lane] = 0, 1
        most = 1.0  # that `product` can be
        for step in range(start, stop):
            key, out = draw_key(tile_seed, step), tile.x[joining.rows[step]]
            if only_differs(sites, step, level):
                draw_different(sites, step, level, tile, key, out)
            else:
                size = score_tables(sites, step, level, tile)
                if sites.terms.starts[step] < sites.terms.starts[step + 1]:
                    _score_sums(joining, step, size, tile)
                draw(tile.scores, size, key, tile.floats, tile.position, out)
                add_terms(sites, step, 1, tile)
            for lane in lanes():
                common[lane] += peak[lane]
                product[lane] *= total[lane]
            most *= sites.offsets[step + 1] - sites.offsets[step]
            if most > 1e30 or step == stop - 1:  # one log serves many steps
                most = 1.0
                for lane in lanes():
                    tile.log_weights[lane] += common[lane] + log32(product[lane])
                    common[lane], product[lane] = 0, 1


@kernel
def join_until_uneven(
    joining: Joining,
    particles: Particles,
    seed: int,
    marks: Array,
    start: int,
    stop: int,
    log_weights: Array,
    weights: Array,
    accounts: Array,
    trace: Array,
) -> int:
    """Go from `marks[start]` towards `marks[stop]`, noting ln Z in `trace` at each, until resampling is due.

    Returns the mark reached. Leaving compiled code only then is what keeps small populations fast.
    """
    for mark in range(start, stop):
        join_steps(joining, particles, seed, marks[mark], marks[mark + 1])
        due = False
        for replica in range(len(accounts)):
            survey(log_weights[replica], weights[replica], accounts[replica])
            trace[mark, replica] = accounts[replica, LOG_Z]
            due |= accounts[replica, VARIANCE] > VARIANCE_LIMIT
        if due:
            return mark + 1
    return stop
