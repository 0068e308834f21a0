"""Terms over many variables, as Sum factors: comparisons of sums, and any function of a few sums."""

import math
from collections.abc import Callable, Hashable
from itertools import combinations
from typing import Any

import numpy as np

from tallywalk import limits
from tallywalk.compiler.expressions import arithmetic, containers, logic
from tallywalk.compiler.expressions.logic import ABSENT, Undefined, all_of, any_of
from tallywalk.compiler.expressions.tables import Scoped, UndefinedError, as_array, map_rows, size_of, tabulate
from tallywalk.compiler.expressions.terms import Shape, Term, apply
from tallywalk.compiler.expressions.work import spend
from tallywalk.compiler.grounding import forms, lists
from tallywalk.compiler.grounding.linear import PrecisionError, combined, linear, merged
from tallywalk.errors import SpecError
from tallywalk.model import Sum, Tables
from tallywalk.model.factors import Array
from tallywalk.model.totals import possible_totals


def compared(term: Term, split: Callable[[Term], list[Term]] = forms.summands) -> Sum | None:
    """For `a <= b`, its kin and their negations, where both sides add up modest terms."""
    is_negated = term.operation is logic.not_
    comparison = term.parts()[0] if is_negated else term
    if not comparison.operation or comparison.operation not in forms.OPPOSITE:
        return None
    compare = forms.OPPOSITE[comparison.operation] if is_negated else comparison.operation
    left, right = comparison.parts()
    if len(left.variables) < len(right.variables):
        compare, left, right = forms.MIRRORED[compare], right, left
    if isinstance(bound := right.shape.value, float) and math.isinf(bound):
        return Sum(Tables.of([]), 0, 0 if compare(0, bound) else -1)
    if left.operation is arithmetic.divide and right.is_constant and _is_positive_sum(left.parts()[1]):
        left, right = left.parts()[0], apply(arithmetic.multiply, (right, left.parts()[1]))
    pieces = split(apply(arithmetic.subtract, (left, right)))
    if compare is containers.unequal or not _is_sum(pieces):
        return None
    form = linear(pieces)
    if form.slack and compare is containers.equal:
        hint = "Use whole numbers or short decimals, or write an interval: low <= sum(...) <= high."
        raise PrecisionError("this sum has inexact numbers, so it cannot be tested for equality", hint=hint)
    if form.terms and form.slack * 10**6 > max(abs(form.offset), form.finest):
        hint = "Use whole numbers or short decimals, or terms closer in size."
        raise PrecisionError("this sum has inexact numbers of too many sizes to compare reliably", hint=hint)
    # The totals that tie with the bound, which is those within the slack of it.
    first, last = math.ceil((-form.offset - form.slack) / form.unit), math.floor((form.slack - form.offset) / form.unit)
    low, high = {
        containers.less: (0, first - 1),
        containers.at_most: (0, last),
        containers.equal: (first, last),
        containers.at_least: (first, form.top),
        containers.greater: (last + 1, form.top),
    }[compare]
    return Sum(Tables.of(form.terms), max(low, 0), min(high, form.top))


def _is_sum(pieces: list[Term]) -> bool:
    return sum(bool(piece.variables) for piece in pieces) > 1 and all(map(forms.is_modest, pieces))


def _is_positive_sum(term: Term) -> bool:
    if not _is_sum(pieces := forms.summands(term)):
        return False
    form = linear(pieces)
    return form.offset > form.slack


def waived(factor: Sum, waiver: Term) -> Sum | None:
    """A one-sided bound that need not hold where `waiver` is true: one more term then makes room for any total."""
    terms, _, top = merged(factor.terms)
    if factor.low > factor.high or (factor.low > 0 and factor.high < top) or 2 * top > limits.SUM_TOTAL:
        return None
    scope, is_waived = as_array(waiver, bool)
    room = max(factor.low, top - factor.high)
    terms, shift, top = merged([*terms, (scope, is_waived * (room if factor.low else -room))])
    low, high = (factor.low - shift, top) if factor.low else (0, factor.high - shift)
    return Sum(Tables.of(terms), max(low, 0), min(high, top))


def at_least_one(conditions: list[Term]) -> Sum:
    form = linear(conditions, bool)
    return Sum(Tables.of(form.terms), 0 if form.offset else 1, form.top)


def at_most_once_each(items: list[Term]) -> list[Sum]:
    """`all_different`: for each value, at most one item takes it."""
    takers: dict[Hashable, list[Scoped]] = {}
    indicators: dict[Hashable, dict[Hashable, Array]] = {}
    for item in items:
        if (table := tabulate(item)) not in indicators:
            values = table.converted(containers.hashable, item)
            codes = containers.positions(list(dict.fromkeys(values)))
            spend(2 * len(codes) * len(values))
            coded = np.array([codes[value] for value in values]).reshape(table.sizes)
            indicators[table] = {v: np.array(coded == code, np.int64) for v, code in codes.items() if v is not ABSENT}
        spend(10 * len(indicators[table]))
        scope = table.scope(item)
        for value, indicator in indicators[table].items():
            takers.setdefault(value, []).append((scope, indicator))
    sums = []
    for indicated in takers.values():
        if len(indicated) > 1:
            terms, taken, top = merged(indicated)
            sums.append(Sum(Tables.of(terms), 0, min(1 - taken, top)))
    return sums


def different_in_pairs(items: list[Term]) -> list[Sum]:
    """`all_different` of a few items with very many values: no two have the same code."""
    codes: dict[Hashable, int] = {}
    coded = []
    for number, item in enumerate(items):
        values = (table := tabulate(item)).converted(containers.hashable, item)
        spend(2 * len(values) * len(items))
        own = [codes.setdefault((ABSENT, number) if value is ABSENT else value, len(codes)) for value in values]
        coded.append((table.scope(item), np.array(own).reshape(table.sizes)))
    sums = []
    for first, (scope, array) in combinations(coded, 2):
        terms, least, top = merged([first, (scope, -array)])
        sums.append(Sum(Tables.of(terms), 0, top, np.where(np.arange(top + 1) == -least, -np.inf, 0.0)))
    return sums


class Digits:
    """Rewrites a term over many variables as one over a few stand-ins, each of which is a sum of small terms."""

    def __init__(self, most: int = limits.TABLE_SIZE) -> None:
        self.most = most  # joint values
        self.digits: list[tuple[list[Scoped], int]] = []  # the terms of each, and their greatest total
        self.has_sum = False
        self._stand_ins: dict[Hashable, Term | None] = {}

    def rewritten(self, term: Term) -> Term | None:
        if not term.variables:
            return term
        if term.key not in self._stand_ins:
            self._stand_ins[term.key] = self._rewritten(term)
        return self._stand_ins[term.key]

    @property
    def size(self) -> int:
        return math.prod(top + 1 for _, top in self.digits)

    def _rewritten(self, term: Term) -> Term | None:
        if _is_sum(pieces := forms.summands(term)) and (whole := self._sum(pieces)) is not None:
            return whole
        if forms.is_small(term):
            return self._category(term)
        if (counted := _as_count(term)) is not None:
            return self.rewritten(counted)
        if term.operation is None or term.operation is logic.select:
            return None
        parts = []
        for part in term.parts():
            if (rewritten := self.rewritten(part)) is None or self.size > self.most:
                return None
            parts.append(rewritten)
        return apply(term.operation, parts)

    def _sum(self, pieces: list[Term]) -> Term | None:
        try:
            form = linear(pieces)
        except (UndefinedError, PrecisionError):  # its parts may still do, or a guard may keep it from being needed
            return None
        if form.slack or form.top >= self.most:
            return None
        self.has_sum = True
        spend(4 * form.top if form.is_whole else 60 * form.top)
        values = [form.value(total) for total in range(form.top + 1)]
        for number, (terms, top) in enumerate(self.digits):  # a sum scaled, shifted or negated is the same digit
            if top == form.top and [scope for scope, _ in terms] == [scope for scope, _ in form.terms]:
                pairs = {(id(a), id(b)): (a, b) for (_, a), (_, b) in zip(terms, form.terms)}.values()
                if all(np.array_equal(a, b) for a, b in pairs):
                    return _stand_in(number, values)
                if all(np.array_equal(a, b.max() - b) for a, b in pairs):
                    return _stand_in(number, values[::-1])
        self.digits.append((form.terms, form.top))
        return _stand_in(len(self.digits) - 1, values)

    def _category(self, term: Term) -> Term:
        table = tabulate(term)
        labels = [(type(v), v) if isinstance(v, int | float | str) else id(v) for v in table.values]
        values = dict(zip(labels, table.values))
        codes = containers.positions(list(values))
        array = np.array([codes[label] for label in labels], np.int64).reshape(table.sizes)
        self.digits.append(([(table.scope(term), array)] if len(codes) > 1 else [], len(codes) - 1))
        return _stand_in(len(self.digits) - 1, list(values.values()))


def _stand_in(digit: int, values: list[Any]) -> Term:
    return apply(logic.lookup, (values, Term(Shape.blank(range(len(values))), (digit,))))


def _as_count(term: Term) -> Term | None:
    """The same value through sums, for the folds and remainders that allow it."""
    operation = term.operation
    logical = forms.as_logic(forms.in_pairs(term)) if forms.is_condition(term.shape) else term
    if logical.operation in (all_of, any_of):
        parts = forms.flattened(logical, logical.operation)
        deciding = [
            apply(logic.not_ if logical.operation is all_of else all_of, [p]) for p in parts if forms.is_modest(p)
        ]
        if len(deciding) < 2 or not all(tabulate(part).is_defined for part in deciding):
            return None
        count = apply(containers.equal if logical.operation is all_of else containers.unequal, (_total(deciding), 0))
        others = [part for part in parts if not forms.is_modest(part)]
        return apply(logical.operation, [count, *others]) if others else count
    if operation is arithmetic.bit_xor and _all_within(parts := _chained(term), {0, 1}):
        return apply(arithmetic.modulo, (_total(parts), 2))
    if operation in (arithmetic.multiply, arithmetic.product) and _all_within(parts := _chained(term), {-1, 0, 1}):
        zeros, minuses = (lists.count(parts, containers.equal, value) for value in (0, -1))
        return apply(logic.choose, (zeros, 0, apply(arithmetic.power, (-1, minuses))))
    if operation in (logic.largest, logic.smallest) and _all_within(parts := term.parts(), None):
        values = sorted(
            {value for part in parts for value in tabulate(part).values}, reverse=operation is logic.smallest
        )
        result: Any = values[0]
        for value in values[1:6]:
            result = apply(logic.choose, (lists.count(parts, containers.equal, value), value, result))
        return result if 1 < len(values) <= 6 else None
    if operation is lists.LENGTH and (steps := lists.as_steps(term)):
        return _total(steps)
    if operation is arithmetic.modulo:
        dividend, modulus = term.parts()
        pieces = forms.summands(dividend)
        if modulus.is_constant and len(pieces) > 1 and all(piece.operation is not _residue for piece in pieces):
            return apply(operation, (_total([apply(_residue, (piece, modulus)) for piece in pieces]), modulus))
    return None


def _residue(value: Any, modulus: Any) -> Any:
    return arithmetic.modulo(value, modulus)


def _total(parts: list[Term]) -> Term:
    return apply(arithmetic.total, parts)


def _chained(term: Term) -> list[Term]:
    same = (arithmetic.multiply, arithmetic.product) if term.operation is not arithmetic.bit_xor else (term.operation,)
    return [piece for part in term.parts() for piece in (_chained(part) if part.operation in same else [part])]


def _all_within(parts: list[Term], allowed: set[int] | None) -> bool:
    """Whether each is modest and takes only whole numbers, from `allowed` if that is given."""
    return all(
        forms.is_modest(part)
        and all(isinstance(value, int) and (allowed is None or value in allowed) for value in tabulate(part).values)
        for part in parts
    )


def by_total(term: Term, convert: Callable[[Any], float], digits: Digits) -> tuple[Tables, Array]:
    """For a term that `digits` has rewritten: one sum, and `convert` of the term's value at each of its totals.

    It is NaN at a total that no state has, if the term has no value there.
    """
    table = tabulate(term)
    values, failed = map_rows(convert, [table.values], not table.is_defined)
    terms, rows = combined([digits.digits[number] for number in table.scope(term)])
    if failed:
        possible, is_exact = possible_totals(terms)
        for value in (values[row] for row in rows[possible].tolist()):
            if type(value) is Undefined:
                where = "at some state" if is_exact else "at a total that a state may have"
                raise UndefinedError(f"{value.error.cause}, {where}", hint="Guard it: `A if ... else B`.")
    return terms, np.array([math.nan if type(value) is Undefined else value for value in values])[rows]


def function_of_sums(term: Term, log_weight: Callable[[Any], float]) -> Sum | None:
    """The factor exp(log_weight(term)) as a Sum, unless it has no such form or a table would be smaller."""
    digits, table_size = Digits(), size_of(term)
    rewritten = digits.rewritten(term)
    if rewritten is None or digits.size > limits.TABLE_SIZE:
        return None
    if table_size <= limits.TABLE_SIZE and (not digits.has_sum or digits.size >= table_size):
        return None
    try:
        terms, log_weights = by_total(rewritten, log_weight, digits)
    except UndefinedError as error:
        if table_size <= limits.TABLE_SIZE:  # the table will tell at which state
            return None
        raise SpecError(error.cause, hint=error.hint) from None
    log_weights[np.isnan(log_weights)] = -np.inf
    possible = np.flatnonzero(log_weights > -np.inf)
    if not len(possible):
        return Sum(terms, 0, -1)
    inside = log_weights[possible[0] : possible[-1] + 1]
    return Sum(terms, int(possible[0]), int(possible[-1]), inside if inside.any() else None)
