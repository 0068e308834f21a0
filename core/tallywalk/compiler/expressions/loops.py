"""Run the `for` and `if` clauses of a comprehension."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tallywalk.compiler.expressions import containers, logic
from tallywalk.compiler.expressions.source import FAILURES, show
from tallywalk.compiler.expressions.terms import Filtered, Sometimes, Term, apply
from tallywalk.compiler.expressions.work import foresee, spend
from tallywalk.errors import SpecError

Frame = list[Any]
Fail = Callable[[BaseException], SpecError]  # gives an error its place
Run = Callable[[Frame], Any]
Visit = Callable[[Frame, Term | None], None]  # the term is the condition for this binding, if it depends on variables
ITEMS_AT_ONCE = 512


class Clause(NamedTuple):
    items: Run
    slot: int  # where the current item is kept
    unpack: Callable[[Frame, Any], None] | None
    test: Run | None
    steps: int
    is_fixed: bool  # whether its items are the same at every turn of the clauses before it


def binder(target: Any, fail: Fail) -> Callable[[Frame, Any], None] | None:
    """What unpacks an item into `target`, a nested list of slots. A single name needs nothing."""
    if isinstance(target, int):
        return None

    def unpack(frame: Frame, value: Any) -> None:
        try:
            _unpack(target, frame, value)
        except FAILURES as error:
            raise fail(error) from None

    if not all(isinstance(slot, int) for slot in target):
        return unpack
    count = len(target)
    slots = slice(target[0], target[0] + count) if target else slice(0)  # the names of a flat tuple are side by side

    def unpack_flat(frame: Frame, value: Any) -> None:
        if (isinstance(value, tuple) or type(value) is list) and len(value) == count:
            frame[slots] = value
        else:
            unpack(frame, value)

    return unpack_flat


def _unpack(target: list[Any], frame: Frame, value: Any) -> None:
    if type(value) is Term:
        parts: Sequence[Any] = [apply(_part, (value, k, len(target))) for k in range(len(target))]
    else:
        parts = _parts(value, len(target))
    for slot, part in zip(target, parts):
        if isinstance(slot, int):
            frame[slot] = part
        else:
            _unpack(slot, frame, part)


def _parts(value: Any, count: int) -> Sequence[Any]:
    parts = () if isinstance(value, int | float | Filtered) else containers.items_of(value)
    if len(parts) != count:
        hint = containers.PARALLEL_EDGES if isinstance(value, tuple) and (len(parts), count) == (3, 2) else ""
        raise SpecError(f"cannot split {show(value)} into {count} names", hint=hint)
    return parts


def _part(value: Any, position: int, count: int) -> Any:
    return _parts(value, count)[position]


def looped(clauses: Sequence[Clause], visit: Visit, steps: int) -> Visit:
    """What calls `visit`, which takes about `steps`, at each binding of the clauses."""
    for depth in reversed(range(len(clauses))):
        visit = _loop(clauses[depth], visit, steps)
        steps = 8
    if len(clauses) < 2:
        return visit

    def foreseeing(frame: Frame, present: Term | None) -> None:
        turns = 1
        for clause in clauses:
            if not clause.is_fixed or not turns:
                break
            turns *= len(clause.items(frame))
            foresee(turns * clause.steps)
            if clause.test:
                break
        visit(frame, present)

    return foreseeing


def _loop(clause: Clause, visit: Visit, visit_steps: int) -> Visit:
    get_items, slot, unpack, test, steps, _ = clause
    steps += 0 if test else visit_steps

    def loop(frame: Frame, outer: Term | None) -> None:
        items = get_items(frame)
        count, filtered = len(items), type(items) is Filtered
        for chunk in (items,) if count <= ITEMS_AT_ONCE else _chunks(items, steps):
            spend(len(chunk) * steps)
            for item in chunk:
                present = outer
                if filtered and type(item) is Sometimes:
                    item, present = item.item, _both(present, item.present)
                frame[slot] = item
                if unpack:
                    unpack(frame, item)
                if test:
                    if type(passed := test(frame)) is Term:
                        present = _both(present, passed)
                    elif not passed:
                        continue
                    spend(visit_steps)
                visit(frame, present)

    return loop


def mapped(clause: Clause, element: Run, steps: int, fail: Fail) -> Run:
    """The list of `element` at each plain item of one `for NAME in ...`: the commonest comprehension, made quicker."""
    get_items, slot, steps = clause.items, clause.slot, steps + clause.steps

    def run(frame: Frame) -> list[Any]:
        try:
            items, values = get_items(frame), []
            for chunk in (items,) if len(items) <= ITEMS_AT_ONCE else _chunks(items, steps):
                spend(len(chunk) * steps)
                for frame[slot] in chunk:
                    values.append(element(frame))
        except FAILURES as error:
            raise fail(error) from None
        return values

    return run


def _chunks(items: Sequence[Any], steps: int) -> Iterator[Sequence[Any]]:
    foresee(len(items) * steps)
    for start in range(0, len(items), ITEMS_AT_ONCE):
        yield items[start : start + ITEMS_AT_ONCE]


def _both(first: Term | None, second: Term) -> Term:
    return second if first is None else apply(logic.all_of, (first, second))
