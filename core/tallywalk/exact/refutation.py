"""Proofs by counting that no state is valid. Search is exponentially slow on just these cases.

Each constraint is relaxed to low <= sum of terms <= high. Adding such rows up, with integer multipliers or modulo 2,
may give one that plainly cannot hold. The multipliers come from floating point, but the check is in integers.
"""

from typing import NamedTuple

import numpy as np

from tallywalk.budget import Budget
from tallywalk.model import Model
from tallywalk.model.factors import Array, spans, starts_of
from tallywalk.model.flat import all_terms, joined, owners, stored_sums, unary_entries
from tallywalk.model.graph import graph_of_edges
from tallywalk.model.network import tables_with_zeros
from tallywalk.model.patterns import must_differ

LINEAR_PROGRAMME_ENTRIES = 60_000  # the solver cannot be interrupted, and takes up to a second or so on this many
CLIQUE_STARTS = 100
SCALES = (1, 720_720, 2**40)  # multipliers are rounded to whole numbers at each of these


class Rows(NamedTuple):
    """Entry k adds values[k] to row rows[k] when literals[k] holds."""

    rows: Array
    literals: Array
    values: Array
    lows: Array
    highs: Array


def is_refuted(model: Model, budget: Budget) -> bool:
    """True only if no state is valid. `model` is in normal form."""
    rows = _rows_of(model, budget)
    if len(rows.lows) < 2:
        return False
    if budget.attempt(budget.left / 2, lambda share: _has_odd_sum(rows, model.sizes, share)):
        return True
    # Fractions satisfy clauses and most other constraints on small tables, so only these are worth the solver's time.
    if not model.sums and not (rows.lows == rows.highs).any():
        return False
    multipliers = _multipliers(rows, model.sizes, budget)
    return multipliers is not None and any(
        _cannot_hold(rows, model.sizes, np.array([round(m * scale) for m in multipliers], object)) for scale in SCALES
    )


def has_crowded_clique(model: Model, budget: Budget) -> bool:
    """Whether a greedy search finds variables that must all differ, and that outnumber their values."""
    budget.spend(1e5 + 5e3 * len(model.tables.arrays) + 200 * len(model.tables))
    pairs = model.tables.where(must_differ).variables
    starts, neighbours = graph_of_edges(model.variable_count, pairs[::2], pairs[1::2])
    degrees = np.diff(starts)
    by_degree = np.argsort(-degrees, kind="stable")
    for variable in by_degree[(degrees >= model.sizes)[by_degree]][:CLIQUE_STARTS]:
        members, values = 1, model.sizes[variable]
        candidates = neighbours[starts[variable] : starts[variable + 1]]
        while members <= values < members + len(candidates):
            budget.spend(3e4 + 30 * degrees[candidates].sum())
            shared = np.isin(neighbours[spans(starts[candidates], degrees[candidates])], candidates)
            variable = candidates[np.bincount(owners(degrees[candidates]), shared, len(candidates)).argmax()]
            members, values = members + 1, max(values, model.sizes[variable])
            candidates = np.intersect1d(candidates, neighbours[starts[variable] : starts[variable + 1]])
        if members > values:
            return True
    return False


def _rows_of(model: Model, budget: Budget) -> Rows:
    """A row for each Sum, and one for each table that bounds the total of its variables' positions."""
    tables = tables_with_zeros(model.tables)
    budget.spend(3e5 + sum(2e4 + 30 * array.size for array in tables.arrays) + 200 * len(tables.variables))
    bounds = np.zeros((len(tables.arrays), 3), np.int64)
    for number, array in enumerate(tables.arrays):
        totals, reach = np.argwhere(array > -np.inf).sum(axis=1), sum(array.shape) - array.ndim
        low, high = totals.min(initial=reach), totals.max(initial=0)
        bounds[number] = low, high, high - low < reach
    binding = bounds[tables.ids, 2] > 0
    bounds, tables = bounds[tables.ids[binding]], tables.select(binding)
    lengths = model.sizes[tables.variables]
    terms, sum_of = all_terms(model.sums)
    term_of, literals, values = unary_entries(terms, model.sizes, np.int64)
    rows = joined([sum_of[term_of], len(model.sums) + np.repeat(owners(tables.arities), lengths)])
    literals = joined([literals, spans(starts_of(model.sizes)[tables.variables], lengths)])
    values = joined([values, spans(np.zeros_like(lengths), lengths)])
    lows, highs, _ = np.concatenate([stored_sums(model.sums)[0], bounds]).T
    return Rows(rows[values != 0], literals[values != 0], values[values != 0], lows, highs)


def _has_odd_sum(rows: Rows, sizes: Array, budget: Budget) -> bool:
    """Whether the equations, with one value for each variable, add up to 0 = 1 modulo 2. Bit 0 is the right side."""
    equations = {row: int(rows.lows[row]) & 1 for row in np.flatnonzero(rows.lows == rows.highs).tolist()}
    odd = (rows.values & 1 == 1) & (rows.lows == rows.highs)[rows.rows]
    starts, variable_of = starts_of(sizes).tolist(), owners(sizes).tolist()
    step_work = 200 + starts[-1] / 30
    budget.require(0, len(equations) * starts[-1] / 4)
    budget.spend(step_work * odd.sum())
    for row, literal in zip(rows.rows[odd].tolist(), rows.literals[odd].tolist()):
        first, end = starts[variable_of[literal]], starts[variable_of[literal] + 1]
        # A variable's first value holds exactly when none of its others does.
        equations[row] ^= 2 << literal if literal > first else (2 << end) - (4 << first) + 1
    pivots: dict[int, int] = {}
    for equation in equations.values():
        steps = 1
        while equation.bit_length() in pivots:
            equation ^= pivots[equation.bit_length()]
            steps += 1
        if equation == 1:
            return True
        if equation:
            pivots[equation.bit_length()] = equation
        budget.spend(1e3 + steps * step_work)
    return False


def _multipliers(rows: Rows, sizes: Array, budget: Budget) -> list[float] | None:
    """The dual solution of the programme that lets variables take fractions of values, and least breaks the rows."""
    count, literal_count = len(rows.lows), int(sizes.sum())
    entries = len(rows.values) + literal_count + 3 * count
    if entries > LINEAR_PROGRAMME_ENTRIES:
        return None
    budget.spend(5e7 + 1e4 * entries)
    from scipy import sparse
    from scipy.optimize import linprog

    totals = sparse.coo_array((rows.values.astype(float), (rows.rows, rows.literals)), (count, literal_count))
    one_each = sparse.coo_array((np.ones(literal_count), (owners(sizes), np.arange(literal_count))))
    identity = sparse.eye_array(count)
    # The columns are the literals, each row's total within its bounds, and its excess and shortfall.
    matrix = sparse.block_array([[totals, -identity, -identity, identity], [one_each, None, None, None]])
    bounds = np.tile([0, np.inf], (literal_count + 3 * count, 1))
    bounds[literal_count : literal_count + count] = np.stack([rows.lows, rows.highs], axis=1)
    costs = np.repeat([0.0, 1.0], [literal_count + count, 2 * count])
    right = np.repeat([0.0, 1.0], [count, len(sizes)])
    solution = linprog(costs, A_eq=matrix, b_eq=right, bounds=bounds, method="highs-ipm", options={"maxiter": 20_000})
    if solution.status != 0 or solution.fun < 1e-7:
        return None
    return list((-solution.eqlin.marginals[:count]).tolist())


def _cannot_hold(rows: Rows, sizes: Array, multipliers: Array) -> bool:
    """Whether the combined row's least possible total is above the most that the bounds allow it."""
    combined = np.zeros(int(sizes.sum()), object)
    np.add.at(combined, rows.literals, multipliers[rows.rows] * rows.values.astype(object))
    least = np.minimum.reduceat(combined, starts_of(sizes)[:-1]).sum()
    return bool(least > (multipliers * np.where(multipliers > 0, rows.highs, rows.lows).astype(object)).sum())
