"""Signs that a run never went where there is weight. Unlike bounds, these are not proofs."""

import math
from collections.abc import Sequence

import numpy as np

from tallywalk.errors import Inconclusive
from tallywalk.exact import count_exactly
from tallywalk.lookahead.modes import greatest_chances
from tallywalk.paths.candidate import Candidate
from tallywalk.paths.choices import FORWARD
from tallywalk.paths.mixture import Markers, Mixture, Visits
from tallywalk.paths.path import Path
from tallywalk.paths.replicas import Replicas
from tallywalk.sampling.pilot import Pilot
from tallywalk.solver.statistics import normalised
from tallywalk.tuning import TUNING


def watching_modes(candidate: Candidate, path: Path) -> Path:
    """The path, reading which modes its particles end in, unless it covers them by design."""
    if candidate.reduction not in FORWARD or isinstance(candidate, Mixture):
        return path
    found = candidate.part.fixed_points
    if len(found.modes) < 2 or found.markers.max() >= candidate.part.model.variable_count:
        return path
    return path.then(Visits(Markers.of(found, path)))


def misses_a_mode(replicas: Replicas, rivals: Sequence[Pilot]) -> bool:
    """Whether the modes that it all but never visited would matter, at the most that a mixture found in them."""
    masses = [rival.candidate.log_masses for rival in rivals if isinstance(rival.candidate, Mixture)]
    if not masses or not (reading := replicas.reading("visits")):
        return False
    log_masses, log_z = np.maximum.reduce(masses), replicas.summary.log_mean
    expected = np.exp(log_masses - max(log_z, np.logaddexp.reduce(log_masses)))
    absent = normalised(reading[0]) @ reading[1] < 3 * TUNING.negligible * expected
    # Among modes too many to list, some are overrated by chance.
    tolerance = replicas.query.epsilon / 2 if replicas.part.fixed_points.complete else 0.25
    return bool(np.logaddexp.reduce(log_masses[absent]) > log_z + math.log(tolerance))


def require_no_neglected_value(candidate: Candidate, log_z: float) -> None:
    """Belief propagation can lose a whole phase where Sums overlap, and then any path may lack it.

    Fixing one of that phase's values often leaves a problem that can be counted exactly.
    """
    part, log_negligible = candidate.part, math.log(TUNING.negligible)
    if not candidate.follows_beliefs or not part.sums_overlap:
        return
    found = part.fixed_points
    ruled_out = greatest_chances(found.modes, found.central) < TUNING.negligible**2.5
    for literal in part.generator("probes").permutation(
        np.flatnonzero(ruled_out & (part.lifted.unary > log_negligible))
    )[:2]:
        variable = int(np.searchsorted(found.offsets, literal, "right")) - 1
        model = part.lifted.model.given([variable], [literal - found.offsets[variable]])
        if (exact := count_exactly(model, 2 * TUNING.rival_work, part.clock)) and exact.log_z > log_z + log_negligible:
            raise Inconclusive("cross-check disagreed: states that its look-ahead rules out have a part of Z")
