"""From the candidates of a rewrite to its Rule, with the Hastings ratio derived."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallywalk import limits
from tallywalk.compiler.expressions.work import LimitError, spend
from tallywalk.errors import SpecError
from tallywalk.model import Rule
from tallywalk.model.factors import Array

HOLD = Rule(np.zeros((1, 1, 1), np.int64), np.zeros((1, 1)), np.zeros((1, 1)))


@dataclass(frozen=True, eq=False)
class Steps:
    """Proposal k adds `deltas[k]` to the positions of joint value `rows[k]`, with `chances[k]`.

    Without `rows`, each proposal applies to every joint value.
    """

    sizes: tuple[int, ...]
    rows: Array | None
    deltas: Array
    chances: Array


class IrreversibleError(SpecError):
    """A proposal, from the positions `old` to `new`, that no proposal undoes."""

    old: Sequence[int]
    new: Sequence[int]


def row_count(sizes: Sequence[int]) -> int:
    if math.prod(sizes) > limits.TABLE_SIZE:
        raise LimitError(
            f"these variables have more joint values than the limit of {limits.TABLE_SIZE:,}",
            hint="Rewrite fewer at once, or add constants with no `if`, as in `(a + s, b - s) for s in [-1, 1]`.",
        )
    return math.prod(sizes)


def positions_of(rows: Array, sizes: Sequence[int]) -> Array:
    """[row, variable]: the positions that these joint values stand for."""
    return np.stack(np.unravel_index(rows, sizes), axis=1)


def _by_row(steps: Steps) -> Steps:
    if steps.rows is not None:
        return steps
    count = row_count(steps.sizes)
    spend(4 * count * steps.deltas.size)
    rows = np.repeat(np.arange(count), len(steps.chances))
    deltas, chances = np.tile(steps.deltas, (count, 1)), np.tile(steps.chances, count)
    targets = positions_of(rows, steps.sizes) + deltas
    inside = ((targets >= 0) & (targets < steps.sizes)).all(axis=1)
    return Steps(steps.sizes, rows[inside], deltas[inside], chances[inside])


def reordered(steps: Steps, order: Sequence[int]) -> Steps:
    """The same proposals, with variable `order[k]` listed k-th."""
    order, rows = list(order), steps.rows
    sizes = tuple(steps.sizes[k] for k in order)
    if rows is not None:
        rows = np.asarray(np.ravel_multi_index(tuple(positions_of(rows, steps.sizes).T[order]), sizes))
    return Steps(sizes, rows, steps.deltas[:, order], steps.chances)


def rule_of(mixture: list[tuple[Steps, float]], is_plain: bool = False) -> Rule:
    """The rule that draws from each `Steps` with its share of the chance. A plain one has no Hastings ratio."""
    sizes, is_uniform = mixture[0][0].sizes, all(steps.rows is None for steps, _ in mixture)
    parts: list[Any] = [steps if is_uniform else _by_row(steps) for steps, _ in mixture]
    deltas = np.concatenate([part.deltas for part in parts])
    chances = np.concatenate([part.chances * share for part, (_, share) in zip(parts, mixture)])
    rows = np.zeros(len(chances), np.int64) if is_uniform else np.concatenate([part.rows for part in parts])
    moving = deltas.any(axis=1) & (np.abs(deltas) < sizes).all(axis=1)
    rows, deltas, chances = rows[moving], deltas[moving], chances[moving]
    spend(200 + 6 * deltas.size)
    if is_uniform:  # a step and its inverse are numbered as the two ends of a move would be
        codes = np.unique(np.concatenate([deltas, -deltas]), axis=0, return_inverse=True)[1].reshape(2, -1)
        forward, backward = codes
    else:
        count = row_count(sizes)
        targets = rows + deltas @ (count // np.cumprod(sizes))
        forward, backward = rows * count + targets, targets * count + rows
    forward, first, group = np.unique(forward, return_index=True, return_inverse=True)
    rows, deltas, backward, chances = rows[first], deltas[first], backward[first], np.bincount(group, chances)
    inverse = np.minimum(np.searchsorted(forward, backward), len(forward) - 1)
    if is_plain:
        inverse = np.arange(len(forward))
    elif len(lost := np.flatnonzero(forward[inverse] != backward)):
        error = IrreversibleError("this move cannot be undone")
        error.old = np.maximum(-deltas[lost[0]], 0) if is_uniform else positions_of(rows[lost[:1]], sizes)[0]
        error.new = error.old + deltas[lost[0]]
        raise error
    column = np.arange(len(rows)) - np.searchsorted(rows, rows)
    shape = (1 if is_uniform else row_count(sizes), int(column.max(initial=0)) + 1)
    spend(2 * math.prod(shape) * (len(sizes) + 2))
    rule = Rule(np.zeros((*shape, len(sizes)), np.int64), np.zeros(shape), np.zeros(shape))
    rule.deltas[rows, column], rule.chances[rows, column] = deltas, chances
    rule.log_hastings[rows, column] = np.log(chances[inverse] / chances)
    return rule
