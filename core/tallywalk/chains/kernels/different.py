"""A site that only has to differ from its neighbours: the values that they rule out fit in one word."""

from typing import Any

from tallywalk.chains.kernels.arithmetic import lane_uniform
from tallywalk.chains.kernels.conditional import PEAK, SPARE, TOTAL, other_end
from tallywalk.chains.kernels.lanes import f32, i32, lanes, multiply32, u32
from tallywalk.chains.kernels.layout import EQUAL, HARD, KIND, OFFSET, OWNER, ROW, Level, Sites, Tile
from tallywalk.jit import inlined, shared
from tallywalk.model.factors import Array

WORD = 32


@inlined
def only_differs(sites: Sites, site: int, level: Level) -> bool:
    links, first, stop = sites.tables, sites.offsets[site], sites.offsets[site + 1]
    if stop - first > WORD or sites.terms.starts[site] < sites.terms.starts[site + 1]:
        return False
    for link in range(links.starts[site], links.starts[site + 1]):
        if links.rows[link, KIND] != EQUAL or level.first <= links.rows[link, OWNER] < level.stop:
            return False
        if links.entries[links.rows[link, OFFSET]] > f32(HARD):
            return False
    for literal in range(first + 1, stop):
        if sites.unary[literal] != sites.unary[first]:
            return False
    return True


@shared
def draw_different(sites: Sites, site: int, level: Level, tile: Tile, key: Any, out: Array) -> None:
    """Where `only_differs`, the same as `score_tables` and then `draw`."""
    links, taken, size = sites.tables, tile.position, sites.offsets[site + 1] - sites.offsets[site]
    peak, total, threshold = tile.floats[PEAK], tile.floats[TOTAL], tile.floats[SPARE]
    score = sites.unary[sites.offsets[site]]
    for lane in lanes():
        taken[lane] = 0
    for link in range(links.starts[site], links.starts[site + 1]):
        if links.rows[link, OWNER] < level.first:
            neighbour = tile.x[links.scopes[other_end(links, link), ROW]]
            score += links.entries[links.rows[link, OFFSET] + 1]
            for lane in lanes():
                taken[lane] |= u32(u32(1) << u32(neighbour[lane] & 31))
    every = u32((1 << size) - 1)
    for lane in lanes():
        taken[lane] = every & ~taken[lane]
        count = f32(i32(_bit_count(taken[lane])))
        peak[lane], total[lane] = (score, count) if count > 0 else (f32(HARD), f32(1))
    for lane in lanes():
        threshold[lane] = lane_uniform(key, lane) * total[lane]
    for _ in range(size - 1):  # strike out that many free values, lowest first
        for lane in lanes():
            free, left = taken[lane], threshold[lane] - f32(1)
            taken[lane], threshold[lane] = (u32(free & (free - u32(1))) if left >= 0 else free), left
    for lane in lanes():
        free = taken[lane]
        out[lane] = _bit_count(u32(~free & (free - u32(1)))) if free else 0


@inlined
def _bit_count(word: Any) -> Any:
    word = u32(word - (u32(word >> u32(1)) & u32(0x55555555)))
    word = u32((word & u32(0x33333333)) + (u32(word >> u32(2)) & u32(0x33333333)))
    return u32(multiply32(u32(u32(word + (word >> u32(4))) & u32(0x0F0F0F0F)), u32(0x01010101)) >> u32(24))
