"""Single-site Gibbs: draw one variable from its conditional law."""

from typing import Any

from tallywalk.chains.kernels.arithmetic import exp32, lane_uniform, larger
from tallywalk.chains.kernels.conditional import PEAK, add_terms, draw, other_end, score_tables, soften
from tallywalk.chains.kernels.different import draw_different, only_differs
from tallywalk.chains.kernels.lanes import f32, lanes
from tallywalk.chains.kernels.layout import (
    HARD,
    INDICATOR,
    KEY,
    KIND,
    OFFSET,
    OWN,
    OWNER,
    RANK,
    ROW,
    STRIDE,
    Factors,
    Level,
    Links,
    Sites,
    Tile,
    strength,
)
from tallywalk.chains.kernels.sums import open_sum, sum_score
from tallywalk.jit import inlined, shared


@shared
def update_site(factors: Factors, site: int, level: Level, tile: Tile, key: Any) -> None:
    """For a variable that shares no term of an active Sum with another, and is in no Compiled factor."""
    sites, terms = factors.sites, factors.sites.terms
    if only_differs(sites, site, level):
        draw_different(sites, site, level, tile, key, tile.x[site])
        return
    size = score_tables(sites, site, level, tile)
    add_terms(sites, site, -1, tile)
    for link in range(terms.starts[site], terms.starts[site + 1]):
        which = terms.rows[link, OWNER]
        if factors.sums[which, RANK] >= level.stop:
            continue
        beta, penalty = strength(level, factors.sums[which, RANK])
        rest = tile.totals[which]
        if terms.rows[link, KIND] == INDICATOR:
            scores, cost = tile.scores[terms.rows[link, KEY]], f32(larger(penalty, HARD))
            for lane in lanes():
                scores[lane] += cost if rest[lane] > 0 else f32(0)
            continue
        fields = open_sum(factors, which)
        for value in range(size):
            scores, increment = tile.scores[value], terms.entries[terms.rows[link, OFFSET] + value]
            for lane in lanes():
                scores[lane] += sum_score(fields, factors.sum_weights, rest[lane] + increment, beta, penalty)
    draw(tile.scores, size, key, tile.floats, tile.position, tile.x[site])
    add_terms(sites, site, 1, tile)


@inlined
def _pull(links: Links, link: int, level: Level) -> tuple[int, Any, Any]:
    """A binary neighbour, and what it adds to the log odds of 0 against 1 when it is 0 and when it is 1."""
    power, cost = strength(level, links.rows[link, OWNER])
    beta, penalty = f32(power), f32(larger(cost, HARD))
    other, start = other_end(links, link), links.rows[link, OFFSET]
    mine, theirs = links.scopes[links.rows[link, OWN], STRIDE], links.scopes[other, STRIDE]
    at_0 = soften(links.entries[start], beta, penalty) - soften(links.entries[start + mine], beta, penalty)
    at_1 = soften(links.entries[start + theirs], beta, penalty) - soften(links.entries[start + 3], beta, penalty)
    return links.scopes[other, ROW], at_0, at_1


@inlined
def update_bit(sites: Sites, site: int, level: Level, tile: Tile, key: Any) -> None:
    """The same law at twice the speed, for a two-valued variable whose factors are all pairs with others like it."""
    links, log_odds, out = sites.tables, tile.floats[PEAK], tile.x[site]
    bias = sites.unary[sites.offsets[site]] - sites.unary[sites.offsets[site] + 1]
    for lane in lanes():
        log_odds[lane] = bias
    link, stop = links.starts[site], links.starts[site + 1]
    while link < stop:
        a_row, a_0, a_1 = _pull(links, link, level)
        b_row, b_0, b_1 = _pull(links, link + 1, level) if link + 1 < stop else (a_row, f32(0), f32(0))
        a, b = tile.x[a_row], tile.x[b_row]
        for lane in lanes():
            log_odds[lane] += (a_1 if a[lane] else a_0) + (b_1 if b[lane] else b_0)
        link += 2
    for lane in lanes():
        odds = exp32(-larger(-log_odds[lane], f32(-80)))
        out[lane] = lane_uniform(key, lane) * (f32(1) + odds) < f32(1)
