"""Filling in what a spec's proposal leaves to the compiler, from the structure of the Model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tallywalk.contract.registry import registry
from tallywalk.errors import SpecError
from tallywalk.model import Model, PluginMove, Proposal, Resample, Rewrite, Rule, Swap
from tallywalk.model.factors import Array
from tallywalk.model.patterns import is_at_most_one
from tallywalk.model.proposal import Moves

ALL_PAIRS = 12  # a longer list of variables is paired at distances 1, 2, 4, ...
SMALL_BLOCK = 256
TRANSFER = Rule(np.array([[[1, -1], [-1, 1]]]), np.full((1, 2), 0.5), np.zeros((1, 2)))


def declared(model: Model, proposal: Proposal) -> Proposal:
    """The chain as the spec declares it, with the documented defaults."""
    moves = (each_variable(model),) if proposal.moves is None else proposal.moves
    if proposal.moves is None and proposal.chain is None and proposal.scan is None and not proposal.lazy:
        moves += suited_moves(model)
    return Proposal(proposal.chain or "gibbs", moves, proposal.scan or "random", proposal.lazy)


def for_counting(model: Model, proposal: Proposal, relaxed: bool = True) -> Proposal:
    """The chain that an estimator runs. Where the spec is silent it takes the quickest choice.

    On `relaxed` stages single-site moves join the spec's own, since a swap alone cannot reach the relaxed states.
    """
    singles, chain = each_variable(model), proposal.chain or "gibbs"
    moves = (singles, *suited_moves(model)) if proposal.moves is None else proposal.moves
    resampled = np.zeros(model.variable_count, bool)
    for move in moves:
        if isinstance(move, Resample):
            resampled[move.variables] = True
    if relaxed and not resampled.all():
        share = sum(move.rate * binding_count(move) for move in moves) / max(1, model.variable_count)
        moves += (replace(singles, rate=max(share, 1.0)),)
    # A fixed order saves the repeats of random choice, but Metropolis in a fixed order can cycle.
    in_turn = chain == "gibbs" and all(move.rate == 1 for move in moves)
    return Proposal(chain, moves, proposal.scan or ("systematic" if in_turn else "random"), proposal.lazy)


def binding_count(move: Moves) -> int:
    return 1 if isinstance(move, PluginMove) else len(move.variables)


def each_variable(model: Model) -> Resample:
    return Resample(np.arange(model.variable_count)[:, None])


def cluster_moves(model: Model) -> tuple[PluginMove, ...]:
    """The plugins' automatic moves that accept this model."""
    moves = []
    for name, move in registry().moves.items():
        if move.automatic:
            try:
                move.prepare(model)
            except SpecError:
                continue
            moves.append(PluginMove(name, move))
    return tuple(moves)


def suited_moves(model: Model) -> tuple[Moves, ...]:
    """Moves on two variables, wherever a constraint can stop either from changing alone."""
    swaps: set[tuple[int, int]] = set()
    transfers: set[tuple[int, int]] = set()
    blocks: set[tuple[int, int]] = set()
    for variables, keeps_total in _tied_groups(model):
        for u, v in _pairs(variables):
            if keeps_total and max(model.sizes[u], model.sizes[v]) > 2:
                (blocks if model.sizes[u] * model.sizes[v] <= SMALL_BLOCK else transfers).add((u, v))
            elif len(variables) > 2 and model.sizes[u] == model.sizes[v]:
                swaps.add((u, v))
            elif model.sizes[u] * model.sizes[v] <= SMALL_BLOCK:
                blocks.add((u, v))
    swapped, moved, paired = (np.array(sorted(pairs), np.int64).reshape(-1, 2) for pairs in (swaps, transfers, blocks))
    return tuple(move for move in (Swap(swapped), Rewrite(moved, TRANSFER), Resample(paired)) if len(move.variables))


def _tied_groups(model: Model) -> Iterator[tuple[Sequence[int], bool]]:
    """Groups of variables under a tight constraint, and whether it fixes their total."""
    for scope, array in model.tables.where(_is_rigid):
        symmetric = array.shape[0] == array.shape[1] and np.array_equal(array, array.swapaxes(0, 1))
        yield scope, not symmetric or len(set(np.argwhere(array > -np.inf).sum(axis=1))) == 1
    sharing: dict[tuple[int, ...], int] = defaultdict(int)
    for factor in model.sums:
        variables = tuple(np.unique(factor.terms.variables).tolist())
        if factor.low == factor.high:
            yield variables, True
        elif is_at_most_one(factor):
            sharing[variables] += 1
    # As many "at most one" Sums on the same variables as they have values: a permutation, or close to one.
    yield from ((group, False) for group, count in sharing.items() if count > 1 and 2 * len(group) > count)


def _is_rigid(array: Array) -> bool:
    """Whether it allows several joint values, no two of which differ in one variable only."""
    allowed = array > -np.inf
    return array.ndim > 1 and allowed.sum() > 1 and all(allowed.sum(axis).max() <= 1 for axis in range(array.ndim))


def _pairs(variables: Sequence[int]) -> Iterator[tuple[int, int]]:
    count = len(variables)
    for distance in range(1, count) if count <= ALL_PAIRS else (1 << k for k in range((count - 1).bit_length())):
        yield from zip(variables, variables[distance:])
