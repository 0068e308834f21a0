"""Evaluate a rewrite's `to` at every joint value of its variables."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tallywalk.compiler.expressions import logic
from tallywalk.compiler.expressions.compiler import Code
from tallywalk.compiler.expressions.containers import hashable, items_of, positions
from tallywalk.compiler.expressions.loops import Frame
from tallywalk.compiler.expressions.numbers import is_number, signed_log
from tallywalk.compiler.expressions.source import show
from tallywalk.compiler.expressions.symbolic import lift
from tallywalk.compiler.expressions.tables import as_array, tabulate
from tallywalk.compiler.expressions.terms import Shape, Sometimes, Term, apply, constant
from tallywalk.compiler.expressions.work import LimitError, derive, foresee, spend
from tallywalk.compiler.grounding.rules import Steps, positions_of, row_count
from tallywalk.errors import SpecError
from tallywalk.model.factors import Array

OUTSIDE = -1
FEW_CANDIDATES = 64


def swap_steps(blanks: Sequence[Shape]) -> Steps:
    first, second = (Term(blank, (k,)) for k, blank in enumerate(blanks))
    return _tabulated([(second, first)], blanks)


def rewrite_steps(to: Code, frame: Frame, slots: Sequence[int], blanks: Sequence[Shape], is_tuple: bool) -> Steps:
    """`to` reads the present values from `slots`. With `is_tuple`, a candidate is a tuple of the new values."""

    def candidates_at(values: Sequence[Any]) -> tuple[list[Any], list[float] | None]:
        """With their chances, unless those are equal."""
        for slot, value in zip(slots, values):
            frame[slot] = value
        result = to.run(frame)
        found = items_of(result) if isinstance(result, list | range | set | dict | np.ndarray) else [result]
        spend(to.steps + 20 * len(found) * len(slots))
        if not is_tuple and tuple in map(type, found) and tuple not in map(type, blanks[0].value):
            raise SpecError("a candidate for one variable is a value, not a tuple", hint="List several in [...].")
        chances = _chances(list(result.values())) if isinstance(result, dict) else None
        return [_as_tuple(each, len(slots), is_tuple) for each in found], chances

    try:  # first with the values left unknown, which is far quicker and shows up translations
        candidates, given = candidates_at([Term(blank, (k,)) for k, blank in enumerate(blanks)])
        is_quick = len(candidates) <= FEW_CANDIDATES or not any(type(each) is Sometimes for each in candidates)
        if is_quick and given is None:
            return _tabulated(candidates, blanks)
    except LimitError:
        raise
    except SpecError:
        pass
    domains = [blank.value for blank in blanks]
    sizes, places = tuple(map(len, domains)), [derive(positions, domain) for domain in domains]
    foresee(row_count(sizes) * (to.steps + 20))
    rows, targets, chances = [], [], list[float]()
    for row, values in enumerate(itertools.product(*domains)):
        candidates, given = candidates_at(values)
        chances += given or [1 / max(1, len(candidates))] * len(candidates)
        for candidate in candidates:
            rows.append(row)
            targets.append([place.get(hashable(value), OUTSIDE) for place, value in zip(places, candidate)])
    return _inside(
        sizes, np.array(rows, np.int64), np.array(targets, np.int64).reshape(-1, len(sizes)), np.array(chances)
    )


def _chances(weights: list[Any]) -> list[float]:
    """In proportion to these. If all are 0, the chain holds."""
    for weight in weights:
        if not is_number(weight) or not 0 <= weight < math.inf:
            raise SpecError(f"a candidate's chance must be a number, 0 or more, not {show(weight)}")
    logs = np.array([signed_log(weight)[1] for weight in weights])
    return np.exp(logs - np.logaddexp.reduce(logs)).tolist() if any(weights) else [0.0] * len(weights)


def _as_tuple(candidate: Any, count: int, is_tuple: bool) -> Any:
    if type(candidate) is Sometimes:
        return Sometimes(_as_tuple(candidate.item, count, is_tuple), candidate.present)
    if not is_tuple:
        return (candidate,)
    if not isinstance(candidate, tuple | list) or len(candidate) != count:
        raise SpecError(f"a candidate must be a tuple of {count} values, not {show(candidate)}")
    return candidate


def _inside(sizes: tuple[int, ...], rows: Array, targets: Array, chances: Array) -> Steps:
    kept = (targets != OUTSIDE).all(axis=1) & (chances > 0)
    return Steps(sizes, rows[kept], targets[kept] - positions_of(rows[kept], sizes), chances[kept])


def _tabulated(candidates: list[Any], blanks: Sequence[Shape]) -> Steps:
    sizes = tuple(len(blank.value) for blank in blanks)
    conditions = [each.present if type(each) is Sometimes else None for each in candidates]
    targets = [
        [
            _target(value, condition, blank, sizes)
            for value, blank in zip(each if condition is None else each.item, blanks)
        ]
        for each, condition in zip(candidates, conditions)
    ]
    if all(condition is None for condition in conditions):
        shifts = [[_shift(target, axis, sizes[axis]) for axis, target in enumerate(each)] for each in targets]
        if not any(None in each for each in shifts):
            deltas = np.array(shifts, np.int64).reshape(-1, len(sizes))
            return Steps(sizes, None, deltas, np.ones(len(deltas)) / max(len(deltas), 1))
    count = row_count(sizes)
    spend(3 * count * len(candidates) * (len(sizes) + 2))
    present = np.array(
        [np.broadcast_to(True if c is None else _spread(c, bool, sizes), sizes).ravel() for c in conditions]
    )
    flat = np.array([[np.broadcast_to(target, sizes).ravel() for target in each] for each in targets])
    rows = np.tile(np.arange(count), len(candidates))
    chances = present / np.maximum(present.sum(axis=0), 1)
    return _inside(sizes, rows, flat.transpose(0, 2, 1).reshape(-1, len(sizes)), chances.ravel())


def _target(value: Any, condition: Term | None, blank: Shape, sizes: tuple[int, ...]) -> Array:
    """The position of the new value, with an axis for each variable; of length 1 if it does not depend on that."""
    term = value if type(value := lift(value)) is Term else constant(value)
    if condition is not None and not tabulate(term).is_defined:
        term = apply(logic.choose, (condition, term, None))
    places = derive(positions, blank.value)
    return _spread(term, lambda each: places.get(_not_a_list(each), OUTSIDE), sizes)


def _not_a_list(value: Any) -> Any:
    if isinstance(value, list | range | set | dict | np.ndarray):
        raise SpecError("this is a list of candidates")
    return value


def _spread(term: Term, convert: Any, sizes: tuple[int, ...]) -> Array:
    scope, array = as_array(term, convert)
    return array.transpose(np.argsort(scope)).reshape([size if axis in scope else 1 for axis, size in enumerate(sizes)])


def _shift(target: Array, axis: int, size: int) -> int | None:
    """The constant that it adds to its own variable's position, if that is what it does."""
    if target.size != size or target.shape[axis] != size:
        return None
    target = target.ravel()
    inside = np.flatnonzero(target != OUTSIDE)
    shift = int(target[inside[0]] - inside[0]) if len(inside) else size
    shifted = np.arange(size) + shift
    return shift if np.array_equal(target, np.where((shifted >= 0) & (shifted < size), shifted, OUTSIDE)) else None
