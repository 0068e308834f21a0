"""The proposals that Metropolis-Hastings judges. Each fills `block.new`, with its log Hastings ratio in CHANGE."""

from typing import Any, NamedTuple

from tallywalk.chains.kernels.arithmetic import lane_bits, lane_uniform
from tallywalk.chains.kernels.blocks import CHANGE, RESULT, Block
from tallywalk.chains.kernels.calls import FAILED, Frame
from tallywalk.chains.kernels.lanes import lanes, u32, u64
from tallywalk.chains.kernels.layout import Tile
from tallywalk.jit import inlined
from tallywalk.model.factors import Array

RULE_ROWS, CANDIDATES, CHANCES, DELTAS = range(4)


class Rules(NamedTuple):
    """The rewrite rules, end to end. `thresholds` are the running totals of each row's chances."""

    rows: Array
    thresholds: Array
    log_hastings: Array
    deltas: Array


@inlined
def _joint_values(offsets: Array, block: Block, tile: Tile) -> int:
    """Put each lane's joint value (C order) in `position`, and return how many there are."""
    joint_size = 1
    for lane in lanes():
        tile.position[lane] = 0
    for site in block.variables:
        size, values = u32(offsets[site + 1] - offsets[site]), tile.x[site]
        for lane in lanes():
            tile.position[lane] = tile.position[lane] * size + values[lane]
        joint_size *= int(size)
    return joint_size


@inlined
def propose_other(offsets: Array, block: Block, tile: Tile, key: Any) -> None:
    """One of the other joint values, uniformly."""
    joint_size, position = u32(_joint_values(offsets, block, tile)), tile.position
    for lane in lanes():
        moved = u32(position[lane] + u32(1) + u32((u64(lane_bits(key, lane)) * u64(joint_size - u32(1))) >> u64(32)))
        position[lane] = u32(moved - joint_size) if moved >= joint_size else moved
        tile.doubles[CHANGE, lane] = 0.0
    for k in range(len(block.variables) - 1, 0, -1):
        size = u32(offsets[block.variables[k] + 1] - offsets[block.variables[k]])
        for lane in lanes():
            block.new[k, lane] = position[lane] % size
            position[lane] //= size
    for lane in lanes():
        block.new[0, lane] = position[lane]


@inlined
def propose_swap(block: Block, tile: Tile) -> None:
    first, second = tile.x[block.variables[0]], tile.x[block.variables[1]]
    for lane in lanes():
        block.new[0, lane], block.new[1, lane], tile.doubles[CHANGE, lane] = second[lane], first[lane], 0.0


@inlined
def propose_rewrite(offsets: Array, rules: Rules, which: int, block: Block, tile: Tile, key: Any) -> None:
    rule, arity = rules.rows[which], len(block.variables)
    candidates = rule[CANDIDATES]
    _joint_values(offsets, block, tile)
    for lane in lanes():
        row = int(tile.position[lane]) * candidates if rule[RULE_ROWS] > 1 else 0
        u, chosen = lane_uniform(key, lane), 0
        for k in range(candidates):
            chosen += int(rules.thresholds[rule[CHANCES] + row + k] <= u)
        moves = chosen < candidates
        candidate = row + min(chosen, candidates - 1)
        deltas = rule[DELTAS] + candidate * arity
        for k in range(arity):
            site = block.variables[k]
            value = int(tile.x[site, lane]) + rules.deltas[deltas + k]
            moves &= (value >= 0) & (value < offsets[site + 1] - offsets[site])
        for k in range(arity):
            block.new[k, lane] = int(tile.x[block.variables[k], lane]) + rules.deltas[deltas + k] * int(moves)
        tile.doubles[CHANGE, lane] = rules.log_hastings[rule[CHANCES] + candidate]


@inlined
def adopt_proposal(offsets: Array, address: int, frame: Frame, block: Block, tile: Tile) -> None:
    """Take what a plugin's move has just proposed. A value outside its domain is that kernel's failure."""
    for site in range(len(block.variables)):
        for lane in lanes():
            if block.new[site, lane] >= offsets[site + 1] - offsets[site]:
                block.new[site, lane], frame.cells[FAILED] = 0, address
    for lane in lanes():
        tile.doubles[CHANGE, lane] = tile.doubles[RESULT, lane]
