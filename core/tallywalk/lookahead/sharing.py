"""When Sums can look ahead each for itself, and how they share their evidence when they cannot."""

from dataclasses import replace

import numpy as np

from tallywalk.lookahead.beliefs import Propagation
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.flat import all_terms, owners, unary_entries

ROUNDING = 1e-9


def are_log_concave(propagation: Propagation) -> Array:
    """For each Sum: whether its terms move in equal steps, under log-concave laws, and its own weight is log-concave.

    Such Sums make a convex problem of their totals, which has one optimum and so one phase.
    """
    terms, sums = propagation.terms, propagation.target.model.sums
    counts = np.diff(terms.class_starts)
    term_of = owners(counts)
    sum_of = owners(np.diff(terms.starts))[term_of]
    possible = propagation.prior.log_term_laws > -np.inf
    log_laws, increments = propagation.prior.log_term_laws[possible], terms.increments[possible]
    term_of, sum_of = term_of[possible], sum_of[possible]
    is_step = term_of[1:] == term_of[:-1]
    steps, step_sums = np.diff(increments)[is_step], sum_of[1:][is_step]
    least = np.full(len(sums), np.iinfo(np.int64).max)
    np.minimum.at(least, step_sums, steps)
    is_dip = (term_of[2:] == term_of[:-2]) & (np.diff(log_laws, 2) > ROUNDING)
    faults = np.bincount(np.append(step_sums[steps > least[step_sums]], sum_of[2:][is_dip]), minlength=len(sums))
    return (faults == 0) & np.array([_is_concave(factor.log_weights) for factor in sums], bool)


def _is_concave(log_weights: Array | None) -> bool:
    if log_weights is None:
        return True
    totals = np.flatnonzero(log_weights > -np.inf)
    return bool((np.diff(totals, 2) == 0).all() and (np.diff(log_weights[totals], 2) <= ROUNDING).all())


def are_margins(model: Model, numbers: list[int]) -> bool:
    """Whether these Sums meet as margins do: each variable is in at most two, or each value in at most one."""
    sums = tuple(model.sums[number] for number in numbers)
    in_pairs = np.bincount(all_terms(sums)[0].variables).max(initial=0) <= 2
    return bool(in_pairs or sharers(replace(model, sums=sums)).max() == 1)


def sharers(model: Model) -> Array:
    """For each term of each Sum, the most Sums that count one of its values, and one more if a table reads it.

    By Hölder's inequality, that many can each look ahead alone if they take power means of that order. Then what pays
    off in all of them together is not lost. `model` has its terms lifted, and what ties a wide term counts as a table.
    """
    term_of, literals, values = unary_entries(terms := all_terms(model.sums)[0], model.sizes, np.int64)
    term_of, literals = term_of[values != 0], literals[values != 0]
    is_tied = np.bincount(model.tables.wide.variables, minlength=model.variable_count) > 0
    counts, powers = (
        np.bincount(literals, minlength=model.sizes.sum()) + is_tied.repeat(model.sizes),
        np.ones(len(terms)),
    )
    np.maximum.at(powers, term_of, counts[literals])
    return powers
