"""The `naive` engine: plain Monte Carlo over the whole product space.

Each variable is drawn alone, by its own weights if it has any. The other factors, scaled to a peak of 1, give a score
in [0, 1]. Scores of 0 and 1 get the interval of Clopper and Pearson (1934), and others the empirical Bernstein bound
(Maurer and Pontil 2009). Seeing no solution only bounds Z from above.
"""

import math
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import FORBID, HARD, Level
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive
from tallywalk.model import Model
from tallywalk.paths.fresh import fresh_path, replicas_for
from tallywalk.paths.path import Walk
from tallywalk.paths.replicas import Replicas
from tallywalk.paths.stages import ExactStart
from tallywalk.paths.tempering import LevelStages
from tallywalk.result import Check
from tallywalk.sampling.rivals import Rivals, require_precision
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING


@dataclass(frozen=True)
class Moments:
    """Read each replica's valid states, the sums of their scores and squared scores, and how many scores pass 1."""

    samples: int

    def run(self, walk: Walk) -> None:
        log_weights = walk.population.log_weights()
        scores = np.exp(log_weights) * self.samples / replicas_for(self.samples) / log_weights.shape[1]
        walk.read("moments", np.sum([log_weights > HARD / 2, scores, scores**2, scores > 1 + 1e-9], axis=2).T)


def start(part: Part, query: Query) -> Turns:
    """Each run has its size fixed beforehand. Where that size is a guess, run i gets delta / 2 ** i."""
    require_precision(part, query)
    given, exact_start, rivals = query.options_of("naive").get("samples"), ExactStart(part.target), Rivals(part, query)
    level = Level(0, part.target.full.stop, 1.0, FORBID)
    stages = LevelStages(exact_start.chain, [level], ["every constraint and weight"])
    samples, delta, is_guess = given or TUNING.first_look * LANES, query.delta, not given
    for number in count():
        path = replace(fresh_path(stages, [exact_start], samples).then(Moments(samples)), chain=None)
        replicas = Replicas(path, part, query, "naive", number)
        yield Evidence(forecast=(work := replicas_for(samples) * replicas.work), plan=stages.labels)
        reading = replicas.extend(replicas_for(samples), "sampling the product space").reading("moments")
        hits, total, squares, too_large = reading[1].sum(axis=0).tolist() if reading else (0, 0.0, 0.0, 0)
        if too_large:
            raise Inconclusive("naive cannot bound the weights of a plugin's factor; use the estimator particles")
        if is_guess and total < 100 and TUNING.growth * work < TUNING.cheap_work / 2:
            samples = int(TUNING.growth * samples)
            continue
        delta, binary = delta / (1 if given else 2), _has_flat_weights(part.model) and math.isclose(total, squares)
        low, high = _interval(samples, total / samples, squares / samples, delta, binary)
        estimate, log_high = replicas.evidence(None, ""), stages.log_base + math.log(high) + part.rounding
        if low:
            method = "Clopper and Pearson" if binary else "empirical Bernstein"
            basis = f"{hits:,.0f} valid states in {samples:,} independent samples; the interval by {method}"
            estimate = replace(
                estimate, interval=(stages.log_base + math.log(low) - part.rounding, log_high), basis=basis
            )
        else:
            estimate = Evidence(bounds=(Check("naive", "upper", log_high, risk=delta),) * part.model.is_bounded)
        if not is_guess and _is_narrow(total / samples, low, high, query.epsilon):
            yield (yield from rivals.challenge(estimate, forward=True))
            if delta < query.delta / 2**TUNING.retries or (given and number >= TUNING.retries):
                return
            continue
        yield estimate
        needed = _needed(total / samples or 1 / samples, squares / samples or 1 / samples, query, delta, binary)
        if given or not hits or needed * work / samples > query.budget.left:
            seen, about = ("the interval is wider than epsilon", "about") if hits else ("no solution seen", "more than")
            advice = f"plain Monte Carlo needs {about} {needed:.1g} here, so try the estimator particles"
            raise Inconclusive(f"{seen} in {samples:,} samples; {advice}")
        samples, delta, is_guess = (
            max(TUNING.first_look * LANES, math.ceil(1.3 * needed)),
            delta * (1 + is_guess),
            False,
        )


engine = Engine(start, "empirical", ("z",), "naive")


def _has_flat_weights(model: Model) -> bool:
    """Whether every score is 0 or 1, as far as can be told before sampling."""
    sums = [factor.log_weights for factor in model.sums if factor.log_weights is not None]
    tables = model.tables.select(model.tables.arities > 1).arrays
    return all(len(np.unique(array[array > -np.inf])) <= 1 for array in (*tables, *sums))


def _interval(samples: int, mean: float, square: float, delta: float, binary: bool) -> tuple[float, float]:
    """For the mean score, from the means of the scores and of their squares."""
    from scipy.special import betaincinv

    if binary or not mean:
        hits = round(samples * mean)
        low = float(betaincinv(hits, samples - hits + 1, delta / 2)) if hits else 0.0
        return low, float(betaincinv(hits + 1, samples - hits, 1 - delta / 2)) if hits < samples else 1.0
    surprise = math.log(4 / delta) / max(samples - 1, 1e-9)
    reach = math.sqrt(2 * max(square - mean**2, 0.0) * surprise) + 7 * surprise / 3
    return max(mean - reach, 0.0), min(mean + reach, 1.0)


def _is_narrow(mean: float, low: float, high: float, epsilon: float) -> bool:
    return mean > 0 and mean / (1 + epsilon) <= low and high <= mean / (1 - epsilon)


def _needed(mean: float, square: float, query: Query, delta: float, binary: bool) -> float:
    """About the samples for a narrow interval, if scores go on as they have."""
    needed = 1 / max(mean, 1e-200)
    while needed < 1e15 and not _is_narrow(mean, *_interval(round(needed), mean, square, delta, binary), query.epsilon):
        needed *= 1.1
    return needed if needed < 1e15 else needed / query.epsilon
