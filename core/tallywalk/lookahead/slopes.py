"""Tilting independent variables so that their Sums' totals fall where they have weight.

The slopes solve a convex problem, the dual of maximum entropy. On a permutation that is Sinkhorn's scaling. Unlike
belief propagation, it never drives the chance of a value that matters to zero.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from tallywalk.chains.target import Target
from tallywalk.lookahead.beliefs import Beliefs, Propagation
from tallywalk.model import Sum
from tallywalk.model.factors import Array, spans, starts_of
from tallywalk.model.flat import all_terms, owners, unary_entries

Profile = tuple[Array, Array]
STEEPEST = 512.0  # for each unit of a Sum's largest term


def profile(factor: Sum) -> Profile:
    """The totals that have weight, and their log weights. A plain constraint needs only its ends."""
    if factor.log_weights is None:
        return np.array([factor.low, factor.high], float), np.zeros(2)
    possible = np.flatnonzero(factor.log_weights > -np.inf)
    return possible + float(factor.low), factor.log_weights[possible]


class Tilting:
    """`increments[row, literal]` is what a literal adds to one of the Sums. `work` is counted as it goes."""

    def __init__(self, target: Target, sums: Sequence[Sum]) -> None:
        from scipy.sparse import csr_array

        (terms, rows), sizes = all_terms(sums), target.model.sizes
        term_of, literals, values = unary_entries(terms, sizes, np.int64)
        self.unary, self.starts, self.work = target.unary, starts_of(sizes), 0.0
        self.increments = csr_array((values.astype(float), (rows[term_of], literals)), (len(sums), self.starts[-1]))
        self.units = np.maximum(abs(self.increments).max(axis=1).toarray().ravel(), 1)

    def best_slopes(self, profiles: list[Profile], rounds: int, tolerance: float) -> Array:
        """Those that minimise Chernoff's bound, when each Sum's largest ratio to its tilt is smoothed into a sum."""
        from scipy.optimize import minimize

        by_literal, runs = self.increments.T.tocsr(), starts_of([len(own) for own, _ in profiles])
        totals, log_weights = map(np.concatenate, zip(*profiles))

        def smooth_bound(scaled: Array) -> tuple[float, Array]:
            self.work += 1e5 + 30.0 * (self.starts[-1] + len(totals)) + 4.0 * self.increments.nnz
            slopes = scaled / self.units
            log_tilted, log_law = _normalised(self.unary + by_literal @ slopes, self.starts)
            log_ratios, log_chances = _normalised(log_weights - slopes.repeat(np.diff(runs)) * totals, runs)
            gradient = self.increments @ np.exp(log_law) - np.add.reduceat(np.exp(log_chances) * totals, runs[:-1])
            return log_tilted + log_ratios, gradient / self.units

        limits, options = [(-STEEPEST, STEEPEST)] * len(profiles), {"maxiter": rounds, "ftol": tolerance, "gtol": 1e-3}
        with _thread_pools().limit(limits=1):  # on matrices this small, BLAS's threads can cost ten times the work
            best = minimize(smooth_bound, np.zeros(len(limits)), jac=True, bounds=limits, options=options)
        return best.x / self.units


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def maximum_entropy(propagation: Propagation) -> Beliefs:
    """For a model of Sums alone: each term's law when every Sum but its own is replaced by its slope."""
    target, terms = propagation.target, propagation.terms
    tilting = Tilting(target, target.model.sums)
    slopes = tilting.best_slopes(list(map(profile, target.model.sums)), 2000, 0.0)
    propagation.work += tilting.work
    log_law = _normalised(target.unary + slopes @ tilting.increments, tilting.starts)[1]
    log_messages = slopes[owners(np.diff(terms.class_starts[terms.starts]))] * terms.increments
    sizes, log_classes = target.model.sizes[terms.variables], np.full(len(log_messages), -np.inf)
    classes = terms.class_starts[:-1].repeat(sizes) + terms.classes[spans(terms.value_starts, sizes)]
    np.logaddexp.at(log_classes, classes, log_law[spans(tilting.starts[terms.variables], sizes)])
    log_term_laws = _normalised(log_classes - log_messages, terms.class_starts)[1]
    log_tilts = propagation.tilts(log_messages, log_term_laws)
    return replace(propagation.prior, law=np.exp(log_law), log_tilts=log_tilts, log_term_laws=log_term_laws)


def _normalised(log_weights: Array, starts: Array) -> tuple[float, Array]:
    """The log of the product of the runs' totals, and each run as a log law."""
    log_totals = np.logaddexp.reduceat(log_weights, starts[:-1])
    return float(log_totals.sum()), log_weights - log_totals.repeat(np.diff(starts))
