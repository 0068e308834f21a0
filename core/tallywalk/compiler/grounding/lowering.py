"""Split one constraint or weight into factors. Their product is the term's value (1 or 0 for a constraint)."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from tallywalk import limits
from tallywalk.compiler.expressions import arithmetic, containers, logic, numbers
from tallywalk.compiler.expressions.arithmetic import log_of_weight
from tallywalk.compiler.expressions.logic import all_of, any_of, choose
from tallywalk.compiler.expressions.numbers import is_number
from tallywalk.compiler.expressions.source import show
from tallywalk.compiler.expressions.tables import Scoped, UndefinedError, as_array, axes_of, size_of, tabulate
from tallywalk.compiler.expressions.terms import Term, apply
from tallywalk.compiler.expressions.work import LimitError, foresee, spend
from tallywalk.compiler.grounding import forms, sums
from tallywalk.compiler.grounding.linear import PrecisionError
from tallywalk.compiler.grounding.plugin_factors import bind_factor
from tallywalk.errors import SpecError
from tallywalk.model import Compiled, Sum
from tallywalk.model.factors import Array

LogWeight = Callable[[Any], float]
WIDE_PAIR = 2**18  # entries; a smaller table suits elimination and look-ahead better than a Sum
PAIRED_ITEMS, PAIRED_TABLE = 32, 256  # the most items, and entries of each, for `all_different` in pairs
SEVERAL = "For one at each binding, leave off the brackets: `... for i in ...`."


@dataclass(eq=False)
class Pieces:
    """Factors, of which no two tables have the same variables."""

    tables: dict[tuple[int, ...], Array] = field(default_factory=dict)
    sums: list[Sum] = field(default_factory=list)
    compiled: list[Compiled] = field(default_factory=list)
    log_constant: float = 0.0

    def add_table(self, scope: tuple[int, ...], array: Array) -> None:
        if not scope:
            self.log_constant += float(array)
            return
        if len(scope) > 1:
            order = sorted(range(len(scope)), key=scope.__getitem__)
            scope, array = tuple(sorted(scope)), array.transpose(order)
        self.tables[scope] = self.tables[scope] + array if scope in self.tables else array

    def add_sum(self, factor: Sum) -> None:
        last = self.sums[-1] if self.sums else None
        if last and last.log_weights is factor.log_weights is None and last.terms.equals(factor.terms):
            factor = factor.within(last.low, last.high)
            self.sums.pop()
        highs = np.array([array.max() for array in factor.terms.arrays], np.int64)
        if factor.low > factor.high:
            self.log_constant = -math.inf
        elif factor.log_weights is not None and not len(factor.terms):
            self.log_constant += float(factor.log_weights[0])
        elif factor.log_weights is not None or factor.low > 0 or factor.high < highs[factor.terms.ids].sum():
            self.sums.append(factor)

    def add(self, other: "Pieces") -> None:
        for scope, array in other.tables.items():
            self.add_table(scope, array)
        self.sums += other.sums
        self.compiled += other.compiled
        self.log_constant += other.log_constant


def log_of_truth(value: Any) -> float:
    if not is_number(value):
        hint = "Join conditions with `and`." if isinstance(value, tuple) else SEVERAL * isinstance(value, list)
        raise SpecError(f"a constraint is true or false, not {show(value)}", hint=hint)
    return 0.0 if value else -math.inf


def log_itself(value: Any) -> float:
    if not (log_weight := float(numbers.number(value))) < math.inf:
        raise SpecError(f"a weight cannot be exp({show(value)})")
    return log_weight


def add_constraint(pieces: Pieces, term: Term) -> None:
    conjuncts = forms.flattened(term, all_of)
    if len(conjuncts) > 1:
        _add_split(pieces, conjuncts, add_constraint, term, log_of_truth)
        return
    term, operation = conjuncts[0], conjuncts[0].operation
    if operation is logic.plugin_factor:
        compiled = bind_factor(term.shape.parts[0].value)
        if len(compiled.variables):
            pieces.compiled.append(compiled)
        else:
            pieces.log_constant += compiled.log_weight(np.zeros(0, np.int64))
    elif operation is logic.distinct and len(term.shape.parts) > 2:
        _add_distinct(pieces, term.parts())
    elif operation is containers.unequal and (difference := _wide_difference(term)):
        pieces.add_sum(difference)
    elif forms.is_small(term):
        _add_table(pieces, term, log_of_truth)
    else:
        try:
            if not _add_structured(pieces, term):
                _add_whole(pieces, term, log_of_truth)
        except (UndefinedError, PrecisionError) as error:
            _add_whole(pieces, term, log_of_truth, error)


def _wide_difference(term: Term) -> Sum | None:
    """`a != b` on two variables with many values, at a cost that is linear in them."""
    with suppress(UndefinedError):
        if size_of(term) > WIDE_PAIR and [len(axes_of(side)) for side in term.parts()] == [1, 1]:
            return sums.different_in_pairs(term.parts())[0]
    return None


def _add_structured(pieces: Pieces, term: Term) -> bool:
    """Add a constraint on many variables, if it has a form that splits."""
    if term.operation is any_of:
        return _add_clause(pieces, forms.flattened(term, any_of), term)
    sides = term.parts() if term.operation in forms.MIRRORED else []
    is_long = sum(len(forms.summands(side, expand=False)) for side in sides) > 4
    if not is_long and (cases := forms.cases(term, True)):
        _add_split(pieces, cases, add_constraint, term, log_of_truth)
    elif factor := sums.compared(term):
        pieces.add_sum(factor)
    elif term.operation is choose:
        condition, if_true, if_false = term.parts()
        implications = [apply(any_of, pair) for pair in ((forms.negation(condition), if_true), (condition, if_false))]
        _add_split(pieces, implications, add_constraint, term, log_of_truth)
    else:
        return False
    return True


def _add_clause(pieces: Pieces, disjuncts: list[Term], term: Term) -> bool:
    if any(
        part.is_constant and is_number(part.shape.value) and part.shape.value for part in disjuncts[:1] + disjuncts[-1:]
    ):
        return True
    disjuncts = list(map(forms.in_pairs, disjuncts))
    large = [position for position, part in enumerate(disjuncts) if not forms.is_small(part)]
    if len(large) == 1 and len(conjuncts := forms.flattened(disjuncts[at := large[0]], all_of)) > 1:
        clauses = [apply(any_of, [*disjuncts[:at], part, *disjuncts[at + 1 :]]) for part in conjuncts]
        _add_split(pieces, clauses, add_constraint, term, log_of_truth)
        return True
    if len(disjuncts) - len(large) <= 3 and len(large) == 1 and (cases := forms.cases(term, True)):
        _add_split(pieces, cases, add_constraint, term, log_of_truth)
        return True
    if len(large) == 1 and (bound := sums.compared(disjuncts[at])):
        waiver = apply(any_of, disjuncts[:at] + disjuncts[at + 1 :])
        if forms.is_modest(waiver) and (factor := sums.waived(bound, waiver)):
            pieces.add_sum(factor)
            return True
    # Of the cases of a variable index, one holds: the disjunct is true if it is true in some case.
    while split := [(part, forms.cases(part, False)) for part in disjuncts if not forms.is_modest(part)]:
        if not all(cases for _, cases in split):
            return False
        disjuncts = [*filter(forms.is_modest, disjuncts), *(case for _, cases in split for case in cases)]
    pieces.add_sum(sums.at_least_one(disjuncts))
    return True


def _add_distinct(pieces: Pieces, items: list[Term]) -> None:
    if all(map(forms.is_modest, items)) and not _is_better_in_pairs(items):
        sizes = [size_of(item) for item in items]
        by_values = sum(size * _value_count(item) for size, item in zip(sizes, items))
        by_pairs = 2 * len(items) * sum(sizes) if all(item.variables for item in items) else math.inf
        if min(by_values, by_pairs) > limits.DISTINCT_ENTRIES:
            raise LimitError(f"this all_different needs more than the limit of {limits.DISTINCT_ENTRIES:,} entries")
        is_wide = by_values > max(by_pairs, limits.DISTINCT_ENTRIES / 3)  # samplers do better with values
        for factor in sums.different_in_pairs(items) if is_wide else sums.at_most_once_each(items):
            pieces.add_sum(factor)
        return
    foresee(100 * len(items) ** 2)
    for pair in combinations(items, 2):
        may_be_absent = any(item.operation is choose for item in pair)
        add_constraint(pieces, apply(logic.distinct if may_be_absent else containers.unequal, pair))


def _value_count(item: Term) -> int:
    return len(set(tabulate(item).converted(containers.hashable, item)))


def _is_better_in_pairs(items: list[Term]) -> bool:
    """For a few small items that share variables, as differences do. Totals would need far more helper variables.

    With fewer values than items, the totals are kept, since they prove that Z = 0.
    """
    if len(items) > PAIRED_ITEMS or not all(len(axes_of(item)) > 1 and size_of(item) <= PAIRED_TABLE for item in items):
        return False
    variables = [variable for item in items for variable in axes_of(item)]
    values = [value for item in items for value in tabulate(item).values]
    is_numeric = all(isinstance(value, int) for value in values)
    return len(set(variables)) < len(variables) and is_numeric and len(set(values)) >= len(items)


def add_weight(pieces: Pieces, term: Term) -> None:
    base: Any = term.shape.parts[0].value if term.operation is arithmetic.power else None
    if is_number(base) and 0 < base < math.inf:
        add_log_weight(pieces, apply(arithmetic.multiply, (arithmetic.log(base), term.parts()[1])))
    elif len(factors := forms.multiplicands(term)) > 1:
        _add_split(pieces, factors, add_weight, term, log_of_weight)
    elif term.operation is arithmetic.exp:
        add_log_weight(pieces, term.parts()[0])
    elif forms.is_condition(term.shape):
        add_constraint(pieces, term)
    elif (looked_up := _array_lookup(term)) is not None:
        pieces.add_table(*looked_up)
    elif not forms.is_small(term) and (cases := forms.cases(term, 1)):
        for case in cases:
            add_weight(pieces, case)
    else:
        _add_whole(pieces, term, log_of_weight)


def add_log_weight(pieces: Pieces, term: Term) -> None:
    for summand in forms.summands(term):
        if forms.is_small(summand) or not (factor := sums.function_of_sums(summand, log_itself)):
            for part in [summand] if size_of(summand) <= limits.TABLE_SIZE else forms.multiplied_out(summand):
                _add_table(pieces, part, log_itself)
        else:
            pieces.add_sum(factor)


def _add_split(
    pieces: Pieces, parts: list[Term], add: Callable[[Pieces, Term], None], whole: Term, log_weight: LogWeight
) -> None:
    """Add the parts, or else the whole: a part alone can be negative or undefined where the whole is not."""
    split = Pieces()
    try:
        for part in parts:
            add(split, part)
    except UndefinedError as error:
        _add_whole(pieces, whole, log_weight, error)
    else:
        pieces.add(split)


def _add_whole(pieces: Pieces, term: Term, log_weight: LogWeight, why_not_split: SpecError | None = None) -> None:
    if not forms.is_small(term) and (factor := sums.function_of_sums(term, log_weight)):
        pieces.add_sum(factor)
    elif why_not_split and size_of(term) > limits.TABLE_SIZE:
        raise why_not_split
    elif size_of(term) > limits.TABLE_SIZE and (factor := _compared_in_full(term, log_weight)):
        pieces.add_sum(factor)
    else:
        _add_table(pieces, term, log_weight)


def _compared_in_full(term: Term, log_weight: LogWeight) -> Sum | None:
    """The last resort for a constraint, as it has a term for each pair: multiply out its products of sums."""
    return sums.compared(term, forms.multiplied_out) if log_weight is log_of_truth else None


def _add_table(pieces: Pieces, term: Term, log_weight: LogWeight) -> None:
    scope, array = as_array(term, log_weight)
    spend(30 + 4 * array.size)
    pieces.add_table(scope, array)


def _array_lookup(term: Term) -> Scoped | None:
    """For a NumPy array of weights indexed by variables, the table, made without a Python step for each entry."""
    base, indices = term, list[Term]()
    while base.operation is containers.item:
        base, key = base.parts()
        indices[:0] = key.parts() if key.operation is logic.make_tuple else [key]
    array = base.shape.value
    if not (base.is_constant and isinstance(array, np.ndarray) and array.ndim == len(indices) > 0):
        return None
    if array.dtype.kind not in "biuf" or size_of(term) > max(array.size, limits.TABLE_SIZE):
        return None
    scope, positions = tuple(axes_of(term)), []
    for index, length in zip(indices, array.shape):
        table = tabulate(index) if len(index.variables) <= 1 else None
        if not table or not all(isinstance(value, int) and -length <= value < length for value in table.values):
            return None
        positions.append(
            np.array(table.values, np.int64).reshape([-1 if (v,) == table.scope(index) else 1 for v in scope])
        )
    spend(100 + int(size_of(term)) * 2)
    weights = np.asarray(array[tuple(positions)], np.float64)
    if not (weights >= 0).all():
        return None
    with np.errstate(divide="ignore"):
        return scope, np.log(weights)
