"""Rewrite a term into parts: conjuncts, summands, multiplicands and cases. Each rewriting keeps its value."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

from tallywalk import limits
from tallywalk.compiler.expressions import arithmetic, containers, logic, numbers
from tallywalk.compiler.expressions.arithmetic import add, divide, multiply, negate, subtract, total
from tallywalk.compiler.expressions.containers import at_least, at_most, equal, greater, less, unequal
from tallywalk.compiler.expressions.logic import Undefined, all_of, and_, any_of, choose, not_, or_
from tallywalk.compiler.expressions.tables import axes_of, size_of, tabulate
from tallywalk.compiler.expressions.terms import Operation, Shape, Term, apply, constant
from tallywalk.compiler.expressions.work import foresee, spend
from tallywalk.compiler.grounding import lists

SMALL_TABLE = 64
MODEST_TABLE = 4096


def _both_ways(*pairs: tuple[Operation, Operation]) -> dict[Operation | None, Operation]:
    return {one: other for pair in pairs for one, other in (pair, pair[::-1])}


OPPOSITE = _both_ways((equal, unequal), (less, at_least), (greater, at_most))
MIRRORED = _both_ways((equal, equal), (unequal, unequal), (less, greater), (at_most, at_least))
SEARCHES = {containers.is_in, containers.not_in}
CONDITIONS = {*OPPOSITE, *SEARCHES, not_, all_of, any_of, logic.distinct, logic.plugin_factor}


def is_small(term: Term) -> bool:
    """Whether it is best as one table, whatever its form."""
    size = size_of(term)
    return size <= SMALL_TABLE or (size <= limits.TABLE_SIZE and len(axes_of(term)) <= 2)


def is_modest(term: Term) -> bool:
    """Whether its table is a reasonable term of a Sum."""
    size = size_of(term)
    return size <= MODEST_TABLE or (size <= limits.TABLE_SIZE and len(axes_of(term)) <= 3)


def is_condition(shape: Shape) -> bool:
    """Whether its form makes it true or false."""
    if shape.operation in (and_, or_, choose):
        return all(map(is_condition, shape.parts[shape.operation is choose :]))
    return shape.operation in CONDITIONS or isinstance(shape.value, bool)


def negation(term: Term) -> Term:
    """`not term`, with the `not` moved inward."""
    operation = term.operation
    if operation in (and_, all_of, or_, any_of):
        return apply(any_of if operation in (and_, all_of) else all_of, map(negation, term.parts()))
    if operation is choose:
        condition, *branches = term.parts()
        return apply(choose, [condition, *map(negation, branches)])
    if operation is not_:
        return apply(all_of, term.parts())
    if (paired := in_pairs(term)) is not term:
        return negation(paired)
    if (operation in MIRRORED or operation in SEARCHES) and (rewritten := as_logic(term)) is not term:
        return negation(rewritten)
    return apply(not_, [term])


def in_pairs(term: Term) -> Term:
    """A long `all_different` as a conjunction, which can stand under `not` and `or`."""
    if term.operation is not logic.distinct or len(term.shape.parts) <= 2 or is_small(term):
        return term
    foresee(100 * len(term.shape.parts) ** 2)
    return apply(all_of, [apply(logic.distinct, pair) for pair in combinations(term.parts(), 2)])


def as_logic(term: Term) -> Term:
    """A term that is true when this one is, as `all_of` or `any_of` where it can be."""
    operation = term.operation
    if operation in (and_, or_):
        return apply(all_of if operation is and_ else any_of, term.parts())
    if operation is not_ and (inner := negation(term.parts()[0])).operation is not not_:
        return as_logic(inner)
    if operation is choose and term.shape.parts[2].value is True and not is_small(term):
        condition, consequence, _ = term.parts()
        return apply(any_of, (negation(condition), consequence))
    if operation and operation in SEARCHES and not is_small(term):
        restated = lists.restated(operation, *term.parts())
        return term if restated is None else as_logic(restated)
    if operation and operation in MIRRORED and not is_small(term):
        left, right = term.parts()
        for extreme, bound, compare in ((left, right, operation), (right, left, MIRRORED[operation])):
            if extreme.operation in (logic.largest, logic.smallest):
                return _bounded(extreme, compare, bound)
            if (restated := lists.restated(compare, extreme, bound)) is not None:
                return as_logic(restated)
            is_upper = compare in (less, at_most)
            if extreme.operation is arithmetic.absolute and is_upper and bound.is_constant:
                inner = extreme.parts()[0]
                above = apply(MIRRORED[compare], (inner, apply(negate, [bound])))
                return apply(all_of, (above, apply(compare, (inner, bound))))
    return term


def _bounded(extreme: Term, compare: Operation, bound: Term) -> Term:
    if compare in (equal, unequal):
        both = apply(all_of, [_bounded(extreme, side, bound) for side in (at_most, at_least)])
        return both if compare is equal else negation(both)
    is_upper = compare in (less, at_most)
    fold = all_of if is_upper == (extreme.operation is logic.largest) else any_of
    return apply(fold, [apply(compare, (part, bound)) for part in extreme.parts()])


def flattened(term: Term, fold: Operation) -> list[Term]:
    """The conjuncts (for `all_of`) or the disjuncts (for `any_of`)."""
    term = as_logic(term)
    if term.operation is not fold and not (term.operation in (all_of, any_of) and len(term.shape.parts) == 1):
        return [term]
    return [piece for part in term.parts() for piece in flattened(part, fold)]


def summands(term: Term, expand: bool = True) -> list[Term]:
    """Terms that add up to this one. With `expand`, variables used as indices are split into cases."""
    operation = term.operation
    if operation in (add, total):
        return [piece for part in term.parts() for piece in (summands(part, expand) if part.operation else (part,))]
    if operation in (subtract, negate):
        *kept, taken = term.parts()
        pieces = [piece for part in kept for piece in summands(part, expand)]
        return pieces + [apply(negate, [piece]) for piece in summands(taken, expand)]
    if len(term.variables) < 2:
        return [term]
    if operation in (multiply, divide):
        left, right = term.parts()
        if _distributes(right, left) and len(pieces := summands(left, expand)) > 1:
            return [apply(operation, (piece, right)) for piece in pieces]
        if operation is multiply and _distributes(left, right) and len(pieces := summands(right, expand)) > 1:
            return [apply(operation, (left, piece)) for piece in pieces]
    if is_small(term):
        return [term]
    if operation is choose and (pieces := _by_branch(term, partial(summands, expand=expand), 0)):
        return pieces
    if expand and not is_modest(term) and (steps := lists.as_steps(term)):
        return steps
    if expand and (split := cases(term, 0)):
        return [piece for case in split for piece in summands(case)]
    return [term]


def _distributes(factor: Term, over: Term) -> bool:
    return not factor.variables or (len(axes_of(factor)) <= 2 and not is_small(over))


def multiplicands(term: Term) -> list[Term]:
    """Terms whose product is this one."""
    operation = term.operation
    if operation in (multiply, arithmetic.product):
        return [piece for part in term.parts() for piece in multiplicands(part)]
    if operation is divide:
        above, below = term.parts()
        is_one = above.is_constant and numbers.is_number(above.shape.value) and above.shape.value == 1
        return ([] if is_one else multiplicands(above)) + [
            apply(divide, (1, piece)) for piece in _all_multiplicands(below)
        ]
    if operation is arithmetic.sqrt and len(pieces := _all_multiplicands(term.parts()[0])) > 1:
        return [apply(operation, [piece]) for piece in pieces]
    if operation is arithmetic.power:
        base, exponent = term.parts()
        if base.is_constant or not is_small(exponent):
            if is_small(base) and len(pieces := summands(exponent)) > 1:
                return [apply(operation, (base, piece)) for piece in pieces]
        elif len(pieces := _all_multiplicands(base)) > 1:
            return [apply(operation, (piece, exponent)) for piece in pieces]
    if operation is choose and not is_small(term) and (pieces := _by_branch(term, _all_multiplicands, 1)):
        return pieces
    return [term]


def _by_branch(choice: Term, split: Callable[[Term], list[Term]], neutral: int) -> list[Term]:
    """The pieces of each branch of `A if C else B`, `neutral` in the other branch. Empty unless a branch splits."""
    condition, if_true, if_false = choice.parts()
    if not is_small(condition):
        return []
    branches = [(piece, neutral) for piece in split(if_true)] + [(neutral, piece) for piece in split(if_false)]
    return [apply(choose, (condition, *pair)) for pair in branches] if len(branches) > 2 else []


def _all_multiplicands(term: Term) -> list[Term]:
    pieces = []
    for piece in multiplicands(term):
        is_exp = piece.operation is arithmetic.exp
        pieces += [apply(arithmetic.exp, [each]) for each in summands(piece.parts()[0])] if is_exp else [piece]
    return pieces


def cases(term: Term, neutral: bool | int) -> list[Term]:
    """Split on the value of a variable index: one term for each value, which is `neutral` at the other values."""
    position = next(_positions(term), None)
    if position is None or not is_modest(position):
        return []
    found = dict.fromkeys(-1 if type(value) is Undefined else value for value in tabulate(position).values)
    return [
        apply(choose, (apply(logic.is_case, (position, case)), _substituted(term, position, case), constant(neutral)))
        for case in found
    ]


def _positions(term: Term) -> Iterator[Term]:
    """The positions of its selections, innermost first."""
    if term.operation and term.variables:
        parts = [_part(term, 0)] if term.operation is logic.select else term.parts()
        for part in parts:
            yield from _positions(part)
        if term.operation is logic.select:
            yield parts[0]


def _part(term: Term, position: int) -> Term:
    shapes = term.shape.parts
    start = sum(len(shape.blanks) for shape in shapes[:position])
    spend(position // 2)
    return Term(shapes[position], term.variables[start : start + len(shapes[position].blanks)])


def _substituted(term: Term, position: Term, case: int) -> Term:
    if term.operation is None or not term.variables:
        return term
    if term.operation is logic.select and _part(term, 0).key == position.key:
        return position if case < 0 else _substituted(_part(term, case + 1), position, case)
    return apply(term.operation, [_substituted(part, position, case) for part in term.parts()])


def multiplied_out(term: Term) -> list[Term]:
    """Terms that add up to this one, with products and squares of sums expanded."""
    operation = term.operation
    if is_small(term) or operation not in (multiply, divide, negate, arithmetic.power):
        pieces = summands(term)
        return pieces if len(pieces) == 1 else [piece for part in pieces for piece in multiplied_out(part)]
    first, *others = term.parts()
    if operation is arithmetic.power:
        is_square = others[0].is_constant and isinstance(others[0].shape.value, int) and others[0].shape.value == 2
        return multiplied_out(apply(multiply, (first, first))) if is_square else [term]
    if operation is not multiply:
        return [apply(operation, (piece, *others)) for piece in multiplied_out(first)]
    lefts, rights = multiplied_out(first), multiplied_out(others[0])
    foresee(200 * len(lefts) * len(rights))
    return [apply(multiply, (left, right)) for left in lefts for right in rights]
