"""Restate what is said of a long list, its set or its sorted order, as statements about its items.

Each function returns None for a term that it has no form for.
"""

from itertools import pairwise
from typing import Any

from tallywalk.compiler.expressions import arithmetic, containers, logic, numbers
from tallywalk.compiler.expressions.containers import at_least, at_most, equal, greater, less, unequal
from tallywalk.compiler.expressions.functions import FUNCTIONS
from tallywalk.compiler.expressions.logic import ABSENT, all_of, any_of, not_
from tallywalk.compiler.expressions.tables import size_of, tabulate
from tallywalk.compiler.expressions.terms import Operation, Term, apply, constant
from tallywalk.compiler.expressions.work import ITEM, derive, foresee, spend

ITEM_TABLE = 4096  # entries of an item whose values are worth listing
MOST_PAIRS = 200_000  # of an item and a value, or of two items
SET, SORTED, LENGTH = FUNCTIONS["set"], FUNCTIONS["sorted"], FUNCTIONS["len"]


def restated(compare: Operation, left: Term, right: Term) -> Term | None:
    """A condition that is true when `compare(left, right)` is."""
    if compare is containers.is_in:
        items = _items_under(SET, right)
        return apply(any_of, [apply(equal, (item, left)) for item in items]) if items else None
    if compare is containers.not_in:
        opposite = restated(containers.is_in, left, right)
        return None if opposite is None else apply(not_, [opposite])
    if compare is unequal and (opposite := restated(equal, left, right)) is not None:
        return apply(not_, [opposite])
    for form in (_of_sets, _of_set_size, _of_sorted, _of_rank, _of_spread, _of_sequences):
        if (found := form(compare, left, right)) is not None:
            return found
    return None


def as_steps(term: Term) -> list[Term] | None:
    """For `len(set(...))`, `max` and `min`: summands, each of which asks whether any item does something."""
    if items := _items_under(SET, _argument(LENGTH, term)):
        values = _values(items)
        return [_holds(items, value) for value in values] if values else None
    if term.operation in (logic.largest, logic.smallest):
        items, is_largest = term.parts(), term.operation is logic.largest
        if not (values := _values(items)) or not all(isinstance(value, int) for value in values):
            return None
        values.sort(reverse=not is_largest)
        steps = [constant(values[0])]
        for before, value in pairwise(values):
            reached = apply(any_of, [apply(at_least if is_largest else at_most, (item, value)) for item in items])
            steps.append(apply(arithmetic.multiply, (value - before, reached)))
        return steps
    return None


def _of_sets(compare: Operation, left: Term, right: Term) -> Term | None:
    if compare not in (equal, at_most) or SET not in (left.operation, right.operation):
        return None
    first, second = _members(left), _members(right)
    if first is None or second is None:
        return None
    conditions = []
    for inner, outer in [(first, second)] if compare is at_most else [(first, second), (second, first)]:
        for value, is_inner in inner.items():
            is_outer = outer.get(value, constant(False))
            is_settled = is_outer.is_constant and is_outer.shape.value
            if not is_settled:
                conditions.append(is_outer if is_inner.is_constant else _implies(is_inner, is_outer))
    return _all(conditions)


def _of_set_size(compare: Operation, left: Term, right: Term) -> Term | None:
    """Where it says that the items are all alike, not all alike, all different, or take every value."""
    items = _items_under(SET, _argument(LENGTH, left))
    if not items or not (values := _values(items)) or not _is_number(right):
        return None
    is_fixed, most = _is_fixed(items), min(len(items), len(values))
    sizes = [size for size in range(is_fixed, most + 1) if compare(size, right.shape.value)]
    if is_fixed and sizes == [len(items)]:
        return apply(logic.distinct, items)
    if sizes == [len(values)]:
        return _all([_holds(items, value) for value in values])
    if is_fixed and sizes in ([1], list(range(2, most + 1))):
        alike = _all([apply(equal, pair) for pair in pairwise(items)])
        return alike if sizes == [1] else apply(not_, [alike])
    return None


def _of_sorted(compare: Operation, left: Term, right: Term) -> Term | None:
    """Equal to a sorted list: in order, and with each value as often."""
    first, second = _items_under(SORTED, left), _items_under(SORTED, right) or _items(right, list)
    if compare is not equal or not first or not second or not (values := _values(first + second)):
        return None
    if right.operation is not SORTED and not _is_fixed(second):
        return None
    in_order = [] if right.operation is SORTED else [apply(at_most, pair) for pair in pairwise(second)]
    return _all(in_order + [apply(equal, (count(first, equal, v), count(second, equal, v))) for v in values])


def _of_rank(compare: Operation, left: Term, right: Term) -> Term | None:
    """`sorted(items)[k]` is below a bound when more than k of the items are."""
    if left.operation is not containers.item or compare is unequal:
        return None
    ordered, position = left.parts()
    items, rank = _items_under(SORTED, ordered), position.shape.value
    if not items or not _is_fixed(items) or type(rank) is not int or not -len(items) <= rank < len(items):
        return None
    rank %= len(items)
    sides = (at_most, at_least) if compare is equal else (compare,)
    needed = [rank + 1 if side in (less, at_most) else len(items) - rank for side in sides]
    return _all([apply(at_least, (count(items, side, right), least)) for side, least in zip(sides, needed)])


def _of_spread(compare: Operation, left: Term, right: Term) -> Term | None:
    """`max(...) - min(...)` is the largest of the differences."""
    if left.operation is not arithmetic.subtract:
        return None
    top, bottom = left.parts()
    if top.operation is not logic.largest or bottom.operation is not logic.smallest:
        return None
    highs, lows = top.parts(), bottom.parts()
    if len(highs) * len(lows) > MOST_PAIRS or not (compare in (less, at_most) or _values(highs + lows)):
        return None
    differences = [apply(arithmetic.subtract, (high, low)) for high in highs for low in lows]
    return apply(compare, (apply(logic.largest, differences), right))


def _of_sequences(compare: Operation, left: Term, right: Term) -> Term | None:
    """Lexicographic order: each pair is in order, unless an earlier pair differs."""
    kind = list if left.operation is logic.make_list or isinstance(left.shape.value, list) else tuple
    first, second = _items(left, kind), _items(right, kind)
    if compare in (equal, unequal) or not first or not second or not _is_fixed(first + second):
        return None
    pairs = list(zip(first, second))
    foresee(50 * len(pairs) ** 2)
    differs, in_order = (
        [apply(unequal, pair) for pair in pairs],
        at_least if compare in (greater, at_least) else at_most,
    )
    clauses = [apply(any_of, [*differs[:k], apply(in_order, pair)]) for k, pair in enumerate(pairs)]
    return _all(clauses if compare(len(first), len(second)) else [*clauses, apply(any_of, differs)])


def _argument(function: Operation, term: Term | None) -> Term | None:
    return term.parts()[0] if term is not None and term.operation is function and len(term.shape.parts) == 1 else None


def _items(term: Term, kind: type[list[Any]] | type[tuple[Any, ...]]) -> list[Term] | None:
    if term.is_constant:
        return list(map(constant, term.shape.value)) if isinstance(term.shape.value, kind) else None
    return term.parts() if term.operation is (logic.make_list if kind is list else logic.make_tuple) else None


def _items_under(function: Operation, term: Term | None) -> list[Term] | None:
    """The items, if the term is `function(items)`."""
    argument = _argument(function, term)
    return None if argument is None else _items(argument, list) or _items(argument, tuple)


def _is_fixed(items: list[Term]) -> bool:
    """Whether no item can be left out by a comprehension's `if`."""
    return not any(item.operation is logic.choose and item.shape.parts[2].value is ABSENT for item in items)


def _is_number(term: Term) -> bool:
    return term.is_constant and numbers.is_number(term.shape.value)


def _values(items: list[Term]) -> list[Any] | None:
    """Every value that an item can take, if they are few and each item has one at every state."""
    if any(size_of(item) > ITEM_TABLE for item in items):
        return None
    values = [value for table in dict.fromkeys(map(tabulate, items)) for value in table.values if value is not ABSENT]
    if not all(isinstance(value, int | float | str | tuple) for value in values):
        return None
    distinct = list(dict.fromkeys(values))
    if len(distinct) * len(items) > MOST_PAIRS:
        return None
    spend(ITEM * len(distinct) * len(items))
    return distinct


def _members(term: Term) -> dict[Any, Term] | None:
    """For a set, the condition on which it holds each value."""
    if term.is_constant and isinstance(term.shape.value, set | frozenset):
        return dict.fromkeys(containers.items_of(term.shape.value), constant(True))
    items = _items_under(SET, term)
    return {value: _holds(items, value) for value in values} if items and (values := _values(items)) else None


def _holds(items: list[Term], value: Any) -> Term:
    takers = [item for item in items if value in derive(set, tabulate(item).values)]
    return apply(any_of, [apply(equal, (item, value)) for item in takers])


def count(items: list[Term], compare: Operation, bound: Any) -> Term:
    return apply(arithmetic.total, [apply(compare, (item, bound)) for item in items])


def _implies(condition: Term, consequence: Term) -> Term:
    unmet = apply(not_, [condition])
    return unmet if consequence.is_constant else apply(any_of, (unmet, consequence))


def _all(conditions: list[Term]) -> Term:
    return apply(all_of, conditions or [True])
