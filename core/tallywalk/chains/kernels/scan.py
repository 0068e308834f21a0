"""Running a chain: choose the next binding, and make its move. The lanes of a tile share that choice."""

from typing import Any, NamedTuple

from tallywalk.chains.kernels.arithmetic import draw_key, key_uniform, lane_uniform
from tallywalk.chains.kernels.blocks import CHANGE, Block, accept_or_reject, gibbs_block
from tallywalk.chains.kernels.calls import Calls, Frame, call_lanes
from tallywalk.chains.kernels.conditional import open_tile
from tallywalk.chains.kernels.gibbs import update_bit, update_site
from tallywalk.chains.kernels.lanes import lanes, tiles, workspace
from tallywalk.chains.kernels.layout import Factors, Level, Particles
from tallywalk.chains.kernels.proposals import Rules, adopt_proposal, propose_other, propose_rewrite, propose_swap
from tallywalk.jit import inlined, kernel
from tallywalk.model.factors import Array

# A binding: its move, its ranges of `members` (variables, then Compiled factors), and its rule or plugin.
MOVE, BLOCK, COMPILED, END, WHICH = range(5)
BIT, SITE, GIBBS_BLOCK, OTHER, SWAP, REWRITE, PLUGIN = range(7)


class Scan(NamedTuple):
    """The bindings. `thresholds` are the running totals of their chances, and empty under systematic scan.

    `lazy` holds a whole tile. `thinning` is the chance that one lane sits out a Metropolis-Hastings move.
    """

    bindings: Array
    members: Array
    thresholds: Array
    lazy: float
    thinning: float = 0.0


class Extras(NamedTuple):
    """What only block moves need."""

    rules: Rules
    factor_calls: Calls
    move_calls: Calls


@inlined
def _choose(scan: Scan, seed: Any, move: int) -> int:
    """The binding that move number `move` uses, or -1 where the chain holds."""
    count, systematic = len(scan.bindings), len(scan.thresholds) == 0
    step = move // count if systematic else move
    if scan.lazy > 0 and key_uniform(draw_key(seed, 3 * step + 1)) < scan.lazy:
        return -1
    if systematic:
        return move - step * count
    u, low, high = key_uniform(draw_key(seed, 3 * move + 2)), 0, count - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if scan.thresholds[middle] <= u else (low, middle)
    return low


@kernel
def run_sites(
    factors: Factors, scan: Scan, level: Level, particles: Particles, seed: int, start: int, stop: int
) -> None:
    """Make moves `start` to `stop`, where every one is single-site Gibbs. Updates `x` and `totals`."""
    for number in tiles(len(particles.x)):
        tile, tile_seed = open_tile(particles, number), draw_key(seed, number)
        for move in range(start, stop):
            binding = _choose(scan, tile_seed, move)
            if binding < 0:
                continue
            site, key = scan.members[scan.bindings[binding, BLOCK]], draw_key(tile_seed, 3 * move)
            if scan.bindings[binding, MOVE] == BIT:
                update_bit(factors.sites, site, level, tile, key)
            else:
                update_site(factors, site, level, tile, key)


@kernel
def run_blocks(
    factors: Factors,
    scan: Scan,
    level: Level,
    particles: Particles,
    seed: int,
    start: int,
    stop: int,
    extras: Extras,
    frame: Frame,
    values: Array,
) -> None:
    """As `run_sites`, for any moves. It takes far longer to compile. `values` is scratch for new and old values."""
    offsets = factors.sites.offsets
    for number in tiles(len(particles.x)):
        tile, tile_seed, own = open_tile(particles, number), draw_key(seed, number), values[workspace(number)]
        for move in range(start, stop):
            binding = _choose(scan, tile_seed, move)
            if binding < 0:
                continue
            row, key = scan.bindings[binding], draw_key(tile_seed, 3 * move)
            block = Block(
                scan.members[row[BLOCK] : row[COMPILED]], scan.members[row[COMPILED] : row[END]], own[0], own[1]
            )
            if row[MOVE] <= SITE:
                update_site(factors, block.variables[0], level, tile, key)
                continue
            if row[MOVE] == GIBBS_BLOCK:
                gibbs_block(factors, extras.factor_calls, frame, block, level, tile, key)
                continue
            if row[MOVE] == OTHER:
                propose_other(offsets, block, tile, key)
            elif row[MOVE] == SWAP:
                propose_swap(block, tile)
            elif row[MOVE] == REWRITE:
                propose_rewrite(offsets, extras.rules, row[WHICH], block, tile, key)
            else:
                call_lanes(extras.move_calls, row[WHICH], frame, tile.x, level.beta, key, tile.doubles, block.new)
                adopt_proposal(offsets, extras.move_calls.addresses[row[WHICH]], frame, block, tile)
            if scan.thinning > 0:
                sit_out, change = draw_key(key, -3), tile.doubles[CHANGE]
                for lane in lanes():
                    change[lane] = -1e300 if lane_uniform(sit_out, lane) < scan.thinning else change[lane]
            accept_or_reject(factors, extras.factor_calls, frame, block, level, tile, draw_key(key, -2))
