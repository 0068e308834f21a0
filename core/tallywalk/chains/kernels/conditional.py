"""The conditional law of one site, for every lane: score its values, draw one, and keep the Sums' totals current.

A Gibbs update and a variable that joins are both this. Scores are float32 logs.
"""

from typing import Any

from tallywalk.chains.kernels.arithmetic import exp32, lane_uniform, larger
from tallywalk.chains.kernels.lanes import f32, i32, lanes, u16, u32, workspace
from tallywalk.chains.kernels.layout import (
    BINARY,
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
    STRIDE,
    Level,
    Links,
    Particles,
    Sites,
    Tile,
    strength,
)
from tallywalk.jit import inlined, shared
from tallywalk.model.factors import Array

PEAK, TOTAL, SPARE, COMMON, PRODUCT = range(5)  # rows of `floats`


@inlined
def open_tile(particles: Particles, tile: int) -> Tile:
    own = workspace(tile)
    return Tile(
        particles.x[tile],
        particles.totals[tile],
        particles.log_weights[tile],
        particles.scores[own],
        particles.floats[own],
        particles.doubles[own],
        particles.position[own],
    )


@inlined
def soften(entry: Any, beta: Any, penalty: Any) -> Any:
    """A table's entry at a level."""
    return penalty if entry <= f32(HARD) else beta * entry


@inlined
def other_end(links: Links, link: int) -> int:
    """For a pair, the row of `scopes` that is not the link's own."""
    return 2 * links.rows[link, FIRST] + 1 - links.rows[link, OWN]


@shared
def locate(rows: Array, scopes: Array, link: int, x: Array, position: Array) -> Any:
    """Find where each lane's entries start within the link's table, given the other variables. Returns their stride."""
    own, entry, stop = rows[link, OWN], rows[link, FIRST], rows[link, STOP]
    for lane in lanes():
        position[lane] = 0
    while entry < stop:
        second = min(entry + 1, stop - 1)
        a, a_stride = x[scopes[entry, ROW]], u32(0 if entry == own else scopes[entry, STRIDE])
        b, b_stride = x[scopes[second, ROW]], u32(0 if second == own or second == entry else scopes[second, STRIDE])
        for lane in lanes():
            position[lane] += a[lane] * a_stride + b[lane] * b_stride
        entry += 2
    return u32(scopes[own, STRIDE])


@inlined
def score_tables(sites: Sites, site: int, level: Level, tile: Tile) -> int:
    """Set `scores[value]` from the site's unary weights and tables, and return its number of values."""
    links, size, position = sites.tables, sites.offsets[site + 1] - sites.offsets[site], tile.position
    for value in range(size):
        scores, unary = tile.scores[value], sites.unary[sites.offsets[site] + value]
        for lane in lanes():
            scores[lane] = unary
    for link in range(links.starts[site], links.starts[site + 1]):
        if links.rows[link, OWNER] >= level.stop:
            continue
        power, cost = strength(level, links.rows[link, OWNER])
        beta, penalty = f32(power), f32(larger(cost, HARD))
        offset, stride = links.rows[link, OFFSET], links.scopes[links.rows[link, OWN], STRIDE]
        if links.rows[link, KIND] == GATHER:
            locate(links.rows, links.scopes, link, tile.x, position)
            for value in range(size):
                scores, entries = tile.scores[value], links.entries[offset + value * stride :]
                if links.rows[link, OWNER] < level.first:
                    for lane in lanes():
                        scores[lane] += entries[position[lane]]
                else:
                    for lane in lanes():
                        scores[lane] += soften(entries[position[lane]], beta, penalty)
            continue
        other, binary = other_end(links, link), links.rows[link, KIND] == BINARY
        neighbour = tile.x[links.scopes[other, ROW]]
        for value in range(size):
            start, key = (offset + value * stride, u16(0)) if binary else (offset, u16(value))
            hit = soften(links.entries[start], beta, penalty)
            miss = soften(links.entries[start + links.scopes[other, STRIDE]], beta, penalty)
            scores = tile.scores[value]
            for lane in lanes():
                scores[lane] += hit if neighbour[lane] == key else miss
    return size


@shared
def draw(scores: Array, size: int, key: Any, floats: Array, position: Array, out: Array) -> None:
    """Draw a value in proportion to exp(scores). The scores' log sum is left as PEAK + ln TOTAL."""
    peak, total, threshold = floats[PEAK], floats[TOTAL], floats[SPARE]
    if size == 2:  # the larger weight is 1, which saves an exp
        for lane in lanes():
            zero, one = scores[0, lane], scores[1, lane]
            peak[lane], threshold[lane] = larger(zero, one), exp32(-abs(zero - one))
        for lane in lanes():
            total[lane] = f32(1) + threshold[lane]
            out[lane] = (lane_uniform(key, lane) * total[lane] < threshold[lane]) == (
                scores[0, lane] >= scores[1, lane]
            )
        return
    for lane in lanes():
        peak[lane], total[lane] = scores[0, lane], 0
    for value in range(1, size):
        row = scores[value]
        for lane in lanes():
            peak[lane] = larger(peak[lane], row[lane])
    for value in range(size):
        row = scores[value]
        for lane in lanes():
            running = total[lane] + exp32(row[lane] - peak[lane])
            row[lane], total[lane] = running, running
    for lane in lanes():
        threshold[lane], position[lane] = lane_uniform(key, lane) * total[lane], 0
    for value in range(size - 1):
        row = scores[value]
        for lane in lanes():
            position[lane] += i32(row[lane] <= threshold[lane])
    for lane in lanes():
        out[lane] = position[lane]


@shared
def add_term(terms: Links, link: int, sign: int, x: Array, totals: Array, position: Array) -> None:
    """Add one term to its Sum's total, or with sign -1 take it out."""
    own, total = terms.rows[link, OWN], totals[terms.rows[link, OWNER]]
    values = x[terms.scopes[own, ROW]]
    if terms.rows[link, KIND] == INDICATOR:
        key = u16(terms.rows[link, KEY])
        for lane in lanes():
            total[lane] += sign if values[lane] == key else 0
        return
    entries, stride = terms.entries[terms.rows[link, OFFSET] :], locate(terms.rows, terms.scopes, link, x, position)
    for lane in lanes():
        total[lane] += sign * entries[position[lane] + values[lane] * stride]


@inlined
def add_terms(sites: Sites, site: int, sign: int, tile: Tile) -> None:
    for link in range(sites.terms.starts[site], sites.terms.starts[site + 1]):
        add_term(sites.terms, link, sign, tile.x, tile.totals, tile.position)
