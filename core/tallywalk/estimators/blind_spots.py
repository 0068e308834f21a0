"""Signs that a run never went where there is weight. Unlike the bounds in `checks`, these are not proofs."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tallywalk.estimators.pilot import Pilot
from tallywalk.estimators.statistics import log_mean, normalised
from tallywalk.exact import count_exactly
from tallywalk.lookahead.modes import Landscape
from tallywalk.model import Tables
from tallywalk.model.factors import Array
from tallywalk.reductions.context import Context, generator
from tallywalk.result import Check

CALM = 0.03  # the variance at which a mixture's pilot would have exposed a missing mode
UNVISITED = 0.03  # of a mode's expected share
NEGLECTED = 1e-5  # the chance of a value in every mode
NOTICEABLE = 5e-3  # of Z
PROBES = 2
PROBE_WORK = 5e8


def unvisited_modes(
    landscape: Landscape, rivals: Sequence[Pilot], visits: Array, log_zs: Array, epsilon: float
) -> tuple[Check, ...]:
    """A failed check if the modes absent from `visits[replica, mode]` outweigh epsilon, by Bethe's estimate."""
    log_masses = np.array([mode.log_mass if mode.settled else -np.inf for mode in landscape.modes])
    vouched = any(rival.route.covers_modes and rival.route.may_answer and rival.variance < CALM for rival in rivals)
    if vouched or log_masses.max() == -np.inf:
        return ()
    expected, seen = normalised(log_masses), normalised(log_zs)
    missed = min(float(expected[seen @ visits < UNVISITED * expected].sum()), 0.999)
    log_fuller = float(log_mean(log_zs)) - math.log1p(-missed)
    return (Check("the modes that it never visited", "lower", log_fuller, False),) if missed > epsilon else ()


def neglected_values(context: Context, log_z: float) -> tuple[Check, ...]:
    """A failed check if a value that the look-ahead all but rules out has a noticeable part of Z.

    Belief propagation can lose a whole phase where Sums overlap. Fixing one of that phase's values often leaves a
    problem that can be counted exactly.
    """
    target, landscape = context.lifted, context.landscape
    if not context.sums_overlap:
        return ()
    covered = np.maximum.reduce([mode.law for mode in landscape.modes if mode.settled] or [landscape.central.law])
    suspects = np.flatnonzero((covered < NEGLECTED) & (target.unary > math.log(NOTICEABLE)))
    for literal in generator(context.seed, "probes").permutation(suspects)[:PROBES].tolist():
        variable = int(np.searchsorted(landscape.offsets, literal, "right")) - 1
        only = np.where(np.arange(*landscape.offsets[variable : variable + 2]) == literal, 0.0, -np.inf)
        model = replace(target.model, tables=target.model.tables + Tables.of([((variable,), only)]))
        exact = count_exactly(model, PROBE_WORK, context.clock)
        if exact and exact.log_z > log_z + math.log(NOTICEABLE):
            return (
                Check("states that its look-ahead rules out", "lower", float(np.logaddexp(log_z, exact.log_z)), False),
            )
    return ()
