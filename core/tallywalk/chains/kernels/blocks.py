"""Moves on a block of variables: Metropolis-Hastings for any proposal, and Gibbs by enumeration.

Both change one variable at a time and add up the change in log weight, so they cost only the factors touched.
"""

from typing import Any, NamedTuple

from tallywalk.chains.kernels.arithmetic import draw_key, lane_uniform, larger, log32
from tallywalk.chains.kernels.calls import CALL_RANK, Calls, Frame, call_lanes
from tallywalk.chains.kernels.conditional import add_terms, locate, other_end, soften
from tallywalk.chains.kernels.lanes import f64, lanes, u16
from tallywalk.chains.kernels.layout import (
    EQUAL,
    HARD,
    INDICATOR,
    KEY,
    KIND,
    OFFSET,
    OWNER,
    RANK,
    ROW,
    Factors,
    Level,
    Tile,
    strength,
)
from tallywalk.chains.kernels.sums import open_sum, sum_score
from tallywalk.jit import inlined, shared
from tallywalk.model.factors import Array

RESULT, VIOLATIONS, CHANGE, BEST = range(4)  # rows of `doubles`


class Block(NamedTuple):
    """The variables being moved, the Compiled factors that read them, and rows for their new and old values."""

    variables: Array
    compiled: Array
    new: Array
    old: Array


@shared
def assign(factors: Factors, site: int, new: Array, level: Level, tile: Tile) -> None:
    """Set a variable to `new`, and add the change in the unary weights, tables and Sums to CHANGE."""
    sites, links, terms = factors.sites, factors.sites.tables, factors.sites.terms
    change, position, values = tile.doubles[CHANGE], tile.position, tile.x[site]
    unary = sites.unary[sites.offsets[site] :]
    for lane in lanes():
        change[lane] += f64(unary[new[lane]]) - f64(unary[values[lane]])
    for link in range(links.starts[site], links.starts[site + 1]):
        beta, cost = strength(level, links.rows[link, OWNER])
        entries, penalty = factors.precise_entries[links.rows[link, OFFSET] :], larger(cost, HARD)
        if links.rows[link, KIND] == EQUAL:
            neighbour = tile.x[links.scopes[other_end(links, link), ROW]]
            bonus = soften(entries[0], beta, penalty) - soften(entries[1], beta, penalty)
            for lane in lanes():
                gained = bonus if neighbour[lane] == new[lane] else 0.0
                change[lane] += gained - (bonus if neighbour[lane] == values[lane] else 0.0)
            continue
        stride = locate(links.rows, links.scopes, link, tile.x, position)
        for lane in lanes():
            after = entries[position[lane] + new[lane] * stride]
            before = entries[position[lane] + values[lane] * stride]
            change[lane] += soften(after, beta, penalty) - soften(before, beta, penalty)
    for link in range(terms.starts[site], terms.starts[site + 1]):
        which = terms.rows[link, OWNER]
        beta, penalty = strength(level, factors.sums[which, RANK])
        totals = tile.totals[which]
        if terms.rows[link, KIND] == INDICATOR:
            key, clash = u16(terms.rows[link, KEY]), larger(penalty, HARD)
            for lane in lanes():
                was, becomes = int(values[lane] == key), int(new[lane] == key)
                rest = totals[lane] - was
                cost = clash if rest > 0 else 0.0
                change[lane] += (cost if becomes else 0.0) - (cost if was else 0.0)
                totals[lane] = rest + becomes
            continue
        stride = locate(terms.rows, terms.scopes, link, tile.x, position)
        increments, fields = terms.entries[terms.rows[link, OFFSET] :], open_sum(factors, which)
        for lane in lanes():
            start, total = position[lane], totals[lane]
            totals[lane] = total + increments[start + new[lane] * stride] - increments[start + values[lane] * stride]
            after = sum_score(fields, factors.sum_weights, totals[lane], beta, penalty)
            change[lane] += after - sum_score(fields, factors.sum_weights, total, beta, penalty)
    for lane in lanes():
        values[lane] = new[lane]


@shared
def overwrite(factors: Factors, block: Block, values: Array, tile: Tile) -> None:
    """Set the block's variables, keeping only the totals current."""
    for k in range(len(block.variables)):
        site = block.variables[k]
        for sign in range(-1, 2, 2):
            add_terms(factors.sites, site, sign, tile)
            for lane in lanes():
                tile.x[site, lane] = values[k, lane]


@shared
def add_compiled(calls: Calls, frame: Frame, block: Block, sign: float, level: Level, tile: Tile, row: int) -> None:
    """Add the log weight of the block's Compiled factors, times `sign`, to a row of `doubles`."""
    for which in block.compiled:
        beta, penalty = strength(level, calls.rows[which, CALL_RANK])
        call_lanes(calls, which, frame, tile.x, beta, draw_key(0, 0), tile.doubles, block.new[:0])
        for lane in lanes():
            cost = larger(penalty * tile.doubles[VIOLATIONS, lane], HARD)
            tile.doubles[row, lane] += sign * (beta * tile.doubles[RESULT, lane] + cost)


@inlined
def accept_or_reject(
    factors: Factors, calls: Calls, frame: Frame, block: Block, level: Level, tile: Tile, key: Any
) -> None:
    """Move to `block.new` with chance min(1, exp(change)). CHANGE holds the log Hastings ratio on entry."""
    change = tile.doubles[CHANGE]
    add_compiled(calls, frame, block, -1.0, level, tile, CHANGE)
    for k in range(len(block.variables)):
        for lane in lanes():
            block.old[k, lane] = tile.x[block.variables[k], lane]
        assign(factors, block.variables[k], block.new[k], level, tile)
    add_compiled(calls, frame, block, 1.0, level, tile, CHANGE)
    for lane in lanes():
        change[lane] -= log32(lane_uniform(key, lane))
    for k in range(len(block.variables)):
        new, old = block.new[k], block.old[k]
        for lane in lanes():
            proposed, previous = new[lane], old[lane]
            old[lane] = proposed if change[lane] > 0 else previous
    overwrite(factors, block, block.old, tile)


@inlined
def gibbs_block(factors: Factors, calls: Calls, frame: Frame, block: Block, level: Level, tile: Tile, key: Any) -> None:
    """Visit every joint value, and keep the one whose log weight plus Gumbel noise is largest."""
    offsets, change, best = factors.sites.offsets, tile.doubles[CHANGE], tile.doubles[BEST]
    joint_size = 1
    for site in block.variables:
        joint_size *= offsets[site + 1] - offsets[site]
    for lane in lanes():
        change[lane], best[lane] = 0.0, -1e300
    for joint in range(joint_size):
        stride = 1
        for k in range(len(block.variables)):
            site = block.variables[k]
            size = offsets[site + 1] - offsets[site]
            if joint % stride == 0:
                value = joint // stride % size
                for lane in lanes():
                    block.new[k, lane] = value
                assign(factors, site, block.new[k], level, tile)
            stride *= size
        noise, score = draw_key(key, joint), tile.doubles[BEST + 1]
        for lane in lanes():
            score[lane] = change[lane] - log32(-log32(lane_uniform(noise, lane)))
        add_compiled(calls, frame, block, 1.0, level, tile, BEST + 1)
        for k in range(len(block.variables)):
            for lane in lanes():
                if score[lane] > best[lane]:
                    block.old[k, lane] = block.new[k, lane]
        for lane in lanes():
            best[lane] = larger(best[lane], score[lane])
    overwrite(factors, block, block.old, tile)
