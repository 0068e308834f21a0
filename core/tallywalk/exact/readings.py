"""Exact observables, marginals and Z by value: from elimination, or from a list of the valid states."""

import math
from collections.abc import Generator, Iterable
from dataclasses import replace

import numpy as np

from tallywalk.budget import Budget
from tallywalk.compiler.grounding import Observable
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive
from tallywalk.exact.arithmetic import Counted, Reals
from tallywalk.exact.elimination import Elimination, ordered, within_memory
from tallywalk.exact.listing import listed
from tallywalk.exact.normal_form import normal_form
from tallywalk.exact.order_search import OrderSearch
from tallywalk.model import Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import owners
from tallywalk.model.restriction import Restricted, Table
from tallywalk.model.whole import is_whole
from tallywalk.result import Average, Derived, Level, integer_text
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import normalised
from tallywalk.tuning import TUNING

ROUNDING = 1e-13  # of a mean, relative to what was added up
CANCELLED = 1e-9  # a variance below this share of the mean square has lost most of its digits


def marginals(part: Part, query: Query) -> Turns:
    """The derivative of Z by a weight on one value is that value's part of Z."""
    search, sizes = (yield from ordered(part, query)), part.model.sizes
    yield Evidence(forecast=3 * search.work, decisive=True)
    form, model = part.kept(normal_form)(query.budget), search.model
    ones = Tables.of(((variable,), np.zeros(size)) for variable, size in enumerate(model.sizes[: len(sizes)].tolist()))
    plan = within_memory(replace(model, tables=model.tables + ones), search.order, query.budget, keeps=True)
    yield Evidence(forecast=3 * plan.work, decisive=True)
    log_z, log_parts = plan.derivatives(len(ones), query.budget)
    if log_z > -math.inf:
        chances = np.zeros(sizes.sum())
        literals = starts_of(sizes)[owners(model.sizes[: len(sizes)])] + form.old_values[: len(log_parts)]
        chances[literals] = np.minimum(np.exp(log_parts - log_z), 1)
        yield Evidence("exact", marginals=chances)


def by_value(part: Part, query: Query) -> Turns:
    assert query.by
    plan = yield from _plan(part, query, query.by.terms, 1)
    counted = Counted(plan, is_whole(part.kept(normal_form)(query.budget).model), query.budget)
    integers = query.budget.attempt(TUNING.cheap_work + plan.work, counted.integers) if counted.whole else None
    yield Evidence("exact", by=_levels(query.by.levels, counted.log_values, integers))


def observables(part: Part, query: Query) -> Turns:
    if any(one.terms is None and not one.tally for one in query.observables.values()):
        raise Inconclusive("an observable is no function of a few sums")
    moments = []
    for done, observable in enumerate(query.observables.values()):
        moments.append((yield from _moments(part, query, observable, len(query.observables) - done)))
    yield _with_moments(Evidence("exact"), query, moments)


def from_list(part: Part, query: Query) -> Turns:
    if not len(states := (yield from listed(part, query))):
        return
    law, answer = normalised(log_weights := part.model.log_weights(states)), Evidence("exact")
    if query.marginals:
        literals, sizes = starts_of(part.model.sizes)[:-1] + states, part.model.sizes
        answer = replace(answer, marginals=np.bincount(literals.ravel(), np.repeat(law, len(sizes)), sizes.sum()))
    if query.by:
        weights = np.exp(log_weights).round().astype(np.int64).tolist() if _are_small(part, log_weights) else None
        answer = replace(answer, by=_levels(query.by.levels[query.by.terms.total(states)], log_weights, weights))
    yield _with_moments(answer, query, [_of_law(law, observable(states)) for observable in query.observables.values()])


ENGINES = {
    "elimination for observables": Engine(observables, "exact", ("observables",)),
    "elimination for marginals": Engine(marginals, "exact", ("marginals",)),
    "elimination for each value": Engine(by_value, "exact", ("by",)),
    "reading a list of the states": Engine(from_list, "exact", ("observables", "marginals", "by")),
}


def _are_small(part: Part, log_weights: Array) -> bool:
    """Whether they are of whole numbers that a logarithm pins down."""
    model = part.model
    return is_whole(model) and not model.compiled and not model.log_constant and log_weights.max() < 25


def _moments(
    part: Part, query: Query, observable: Observable, remaining: int
) -> Generator[Evidence, None, tuple[float, float]]:
    """The mean and the variance: from Z times exp(t f) as far as t squared, or else from Z at each total."""
    terms = observable.terms
    for sign in (1, -1):  # measured from one end of its range, or else from the other
        if terms is None:
            break
        least = sum(float((sign * array).min()) for _, array in terms)
        shifted = replace(terms, arrays=tuple(sign * array - (sign * array).min() for array in terms.arrays))
        plan = yield from _plan(part, query, shifted, remaining, length=3)
        logs = np.append((reals := Reals(query.budget, False)).logs(plan(reals)), [-np.inf] * 2)
        if logs[0] == -np.inf:
            raise Inconclusive("no state is valid")
        mean, square = math.exp(logs[1] - logs[0]), 2 * math.exp(logs[2] - logs[0])
        if square - mean**2 >= CANCELLED * square:
            value = observable.offset + sign * least + sign * mean
            return 0.0 if abs(value) < ROUNDING * mean else value, square - mean**2
    if not (tally := observable.tally):
        raise Inconclusive("the variance of an observable would be lost to rounding")
    plan = yield from _plan(part, query, tally.terms, remaining)
    if (logs := (reals := Reals(query.budget, False)).logs(plan(reals))).max() == -np.inf:
        raise Inconclusive("no state is valid")
    return _of_law(normalised(logs), np.nan_to_num(tally.values[: len(logs)]))


def _of_law(law: Array, values: Array) -> tuple[float, float]:
    """Taken about the likeliest value, which keeps a constant exact."""
    deviations = values - (centre := values[law.argmax()])
    shift = float(law @ deviations)
    return float(centre + shift), float(law @ (deviations - shift) ** 2)


def _with_moments(answer: Evidence, query: Query, moments: list[tuple[float, float]]) -> Evidence:
    averages = (Average(mean, mean, mean, variance, "exact") for mean, variance in moments)
    values = {name: float(formula(np.reshape(moments, (1, -1)))[0]) for name, formula in query.derived.items()}
    derived = {name: Derived(value, value, value, "exact") for name, value in values.items()}
    return replace(answer, observables=dict(zip(query.observables, averages)), derived=derived)


def _plan(
    part: Part, query: Query, terms: Tables, remaining: int, length: int = 0
) -> Generator[Evidence, None, Elimination]:
    """For Z as a polynomial in t, times t ** term for each term; or with a `length`, times exp(t * term) so far."""
    search, budget = (yield from ordered(part, query)), query.budget
    yield Evidence(forecast=remaining * search.work, decisive=True)
    form = part.kept(normal_form)(budget)
    own = list(_restricted(terms, form))
    model, ties = search.model, Tables.of((scope, np.zeros(array.shape)) for scope, array in own)
    if (ties.arities > 1).any() and search.work_of(model.tables + ties) > TUNING.growth * search.work:
        search = OrderSearch(replace(model, tables=model.tables + ties), budget)
        yield from search.improve(budget)
    series = Tables.of((scope, _series(array, length, budget)) for scope, array in own)
    plan = within_memory(replace(model, tables=model.tables + series), search.order, budget, length=length)
    yield Evidence(forecast=remaining * plan.work, decisive=True)
    return plan


def _series(array: Array, length: int, budget: Budget) -> Array:
    """ln of the coefficients, on a last axis."""
    if not length:
        budget.require(0, 16 * array.size * (array.max() + 1))
        return np.where(array[..., None] == np.arange(array.max() + 1), 0.0, -np.inf)
    with np.errstate(divide="ignore"):
        return np.log(array[..., None] ** np.arange(length) / [math.factorial(power) for power in range(length)])


def _restricted(terms: Tables, form: Restricted) -> Iterable[Table]:
    """On the values that the normal form keeps. One that is then constant goes on its last variable."""
    sizes, starts = form.model.sizes, starts_of(form.model.sizes)
    for scope, array in terms:
        array = array[np.ix_(*(form.old_values[starts[v] : starts[v + 1]] for v in scope))]
        varying = [v for v in scope if sizes[v] > 1]
        yield (varying, array.squeeze()) if varying else ([len(sizes) - 1], array.reshape(1))


def _levels(values: Array, log_zs: Array, integers: list[int] | None) -> tuple[Level, ...]:
    """Added up by value."""
    occurring = np.flatnonzero(log_zs > -np.inf)
    distinct, numbers = np.unique(values[occurring], return_inverse=True)
    np.logaddexp.at(logs := np.full(len(distinct), -np.inf), numbers, log_zs[occurring])
    counts = np.zeros(len(distinct), object)
    if integers:
        np.add.at(counts, numbers, np.array(integers, object)[occurring])
    rows = zip(distinct.tolist(), logs.tolist(), counts)
    return tuple(
        Level(value, log_z, log_z, log_z, integer_text(count) if count else None) for value, log_z, count in rows
    )
