"""Whether every valid state of one Model is valid in another. Either answer is a proof.

Each constraint of the outer model is matched with one of the inner that plainly implies it. Failing that, a complete
search looks for a state of the inner model that breaks it.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from tallywalk.clock import Clock
from tallywalk.exact import find_state
from tallywalk.model import Model, Sum, Tables
from tallywalk.model.components import call_key
from tallywalk.model.factors import Array
from tallywalk.model.network import tables_with_zeros

SEARCH_WORK = 2e8


def is_within(inner: Model, outer: Model, clock: Clock) -> bool | None:
    """For two models on the same variables. None if it cannot be decided."""
    calls = {call_key(call) for call in inner.compiled}
    decided = all(call_key(call) in calls for call in outer.compiled)
    for breach in _breaches(inner, outer):
        search = find_state(breach, np.random.default_rng(0), SEARCH_WORK, clock)
        if search.state is not None:
            return False
        if not search.exhausted:
            return None
    return True if decided else None


def is_free(model: Model) -> bool:
    """Whether its variables are plainly independent: every factor on several of them is a constant."""
    wide = model.tables.select(model.tables.arities > 1)
    flat = all(array.min() == array.max() > -np.inf for array in wide.arrays)
    slack = all(factor.log_weights is None and not any(_outside(factor)) for factor in model.sums)
    return flat and slack and not model.compiled


def _breaches(inner: Model, outer: Model) -> Iterator[Model]:
    """The inner model with, in turn, each way to break a constraint of the outer that it does not plainly imply."""
    if outer.log_constant == -np.inf:
        yield inner
    forbidden: dict[tuple[int, ...], Array] = {}
    for scope, array in tables_with_zeros(inner.tables):
        forbidden[scope] = forbidden.get(scope, False) | (array == -np.inf)
    for scope, array in tables_with_zeros(outer.tables):
        if scope not in forbidden or ((array == -np.inf) > forbidden[scope]).any():
            yield replace(inner, tables=inner.tables + Tables.of([(scope, _negated(array))]))
    by_terms: dict[Hashable, list[Sum]] = {}
    for factor in inner.sums:
        by_terms.setdefault(_terms_key(factor), []).append(factor)
    for factor in outer.sums:
        alike = by_terms.get(_terms_key(factor), [])
        if not any(_implies(own, factor) for own in alike):
            yield from (replace(inner, sums=(*inner.sums, outside)) for outside in _outside(factor))


def _outside(factor: Sum) -> Iterator[Sum]:
    """Sums that between them allow just the totals that this one forbids."""
    terms = factor.terms
    least = sum(int(terms.arrays[table].min()) for table in terms.ids.tolist())
    most = sum(int(terms.arrays[table].max()) for table in terms.ids.tolist())
    if least < factor.low:
        yield Sum(terms, least, min(most, factor.low - 1))
    if factor.high < most:
        yield Sum(terms, max(least, factor.high + 1), most)
    if factor.log_weights is not None and (factor.log_weights == -np.inf).any():
        yield replace(factor, log_weights=_negated(factor.log_weights))


def _implies(own: Sum, other: Sum) -> bool:
    """For two Sums of the same terms."""
    if own.low < other.low or own.high > other.high:
        return False
    if other.log_weights is None:
        return True
    totals = np.arange(own.low, own.high + 1)
    return not ((own.log_weight(totals) > -np.inf) & (other.log_weight(totals) == -np.inf)).any()


def _negated(log_weights: Array) -> Array:
    return np.where(log_weights == -np.inf, 0.0, -np.inf)


def _terms_key(factor: Sum) -> Hashable:
    return tuple((scope, array.tobytes()) for scope, array in factor.terms)
