"""Signs that a run never went where there is weight. Unlike the bounds in `checks`, these are not proofs."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tallywalk.estimators.pilot import Pilot
from tallywalk.estimators.statistics import log_mean, normalised
from tallywalk.exact import count_exactly
from tallywalk.lookahead.modes import greatest_chances
from tallywalk.model import Tables
from tallywalk.model.factors import Array
from tallywalk.reductions.context import Context, generator
from tallywalk.reductions.mixture import Mixture
from tallywalk.result import Check

CALM = 0.003  # the variance at which a mixture's pilot would have exposed a missing mode
UNVISITED = 0.03  # of a mode's expected share
CROWDED_TOLERANCE = 0.25  # among modes too many to list, some are overrated by chance
NEGLECTED = 1e-5  # the chance of a value in every mode
NOTICEABLE = 5e-3  # of Z
PROBES = 2
PROBE_WORK = 5e8


def unvisited_modes(log_masses: Array, visits: Array, log_zs: Array, tolerance: float) -> tuple[Check, ...]:
    """A failed check if the modes absent from `visits[replica, mode]` would add over `tolerance` to the estimate."""
    log_z = float(log_mean(log_zs))
    expected = np.exp(log_masses - max(log_z, np.logaddexp.reduce(log_masses)))
    absent = normalised(log_zs) @ visits < UNVISITED * expected
    log_missed = float(np.logaddexp.reduce(log_masses[absent]))
    failed = Check("the modes that it never visited", "lower", float(np.logaddexp(log_z, log_missed)), False)
    return (failed,) if log_missed > log_z + math.log(tolerance) else ()


def measured_masses(rivals: Sequence[Pilot]) -> Array | None:
    """The most that any mixture found in each mode. None if there was none, or one so calm that it is check enough."""
    mixtures = [(rival, rival.route) for rival in rivals if isinstance(rival.route, Mixture)]
    if not mixtures or any(route.may_answer and rival.variance < CALM for rival, route in mixtures):
        return None
    return np.maximum.reduce([route.log_masses for _, route in mixtures])


def neglected_values(context: Context, log_z: float) -> tuple[Check, ...]:
    """A failed check if a value that the look-ahead all but rules out has a noticeable part of Z.

    Belief propagation can lose a whole phase where Sums overlap. Fixing one of that phase's values often leaves a
    problem that can be counted exactly.
    """
    target, landscape = context.lifted, context.landscape
    if not context.sums_overlap:
        return ()
    covered = greatest_chances(landscape.modes, landscape.central)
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
