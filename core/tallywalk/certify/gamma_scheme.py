"""The tilting engine: Z is a known constant times the chance p that a tilted trial is accepted.

The Gamma Bernoulli scheme (Huber 2017) gives p to a relative error, with a law that does not depend on p. Count the
trials N up to the k-th success, and draw G from Gamma(N). Then G p has the law Gamma(k).
"""

import math
from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count

from tallywalk.certify.choice import merged
from tallywalk.certify.sampler import Unsuitable
from tallywalk.certify.tilting import BATCH_WORK, Rejection, Tilt, Trials
from tallywalk.clock import Clock
from tallywalk.contract.extension import Engine
from tallywalk.result import Stage
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part, generator
from tallywalk.solver.query import Query


def start(part: Part, query: Query) -> Turns:
    if not (sampler := rejection_for(part)):
        return
    tilt, needed = sampler.tilt, successes_needed(query.epsilon, query.delta)
    yield Evidence(forecast=needed * sampler.work)
    trials, successes = 0, 0
    for batch in query.runner.map(partial(_trials, tilt, part.seed), count(), BATCH_WORK):
        used = batch.successes[: needed - successes]
        successes += len(used)
        trials += (made := int(used[-1]) + 1 if successes == needed else batch.count)
        query.budget.record(made * tilt.trial_work, made * part.model.variable_count)
        part.clock.report("certifying", successes / needed)
        if successes == needed:
            break
    answer = gamma_estimate(part, query, tilt.log_c, needed, trials, sampler.basis)
    yield replace(answer, estimator="tilting")


def gamma_estimate(part: Part, query: Query, log_c: float, successes: int, trials: int, method: str) -> Evidence:
    """Z is exp(log_c) times the chance of a success, and the last trial was one."""
    log_chance = math.log((successes - 1) / part.generator("certify", "gamma").gamma(trials))
    return Evidence(
        "certified",
        log_z := log_c + log_chance,
        (log_z - math.log1p(query.epsilon), log_z - math.log1p(-query.epsilon)),
        basis=f"the Gamma Bernoulli scheme (Huber) on {successes:,} successes in {trials:,} trials of {method}",
        stages=(Stage("independent tilted variables", log_c), Stage("the chance of acceptance", log_chance)),
    )


engine = Engine(start, "certified")


def rejection_for(part: Part) -> Rejection | None:
    with suppress(Unsuitable):
        if not (model := part.lifted.model).compiled:
            return Rejection.of(replace(model, tables=merged(model.tables)), part.generator("tilt"), part.clock)
    return None


def _trials(tilt: Tilt, seed: int, number: int, clock: Clock) -> Trials:
    return tilt.trials(generator(seed, "certify", "trials", number), clock)


def failure_chance(successes: int, epsilon: float) -> float:
    """Exactly the chance that (k - 1) / G misses p by more than a fraction epsilon."""
    from scipy.special import gammainc, gammaincc

    too_high = gammainc(successes, (successes - 1) / (1 + epsilon))
    return float(too_high + gammaincc(successes, (successes - 1) / (1 - epsilon)))


def successes_needed(epsilon: float, delta: float) -> int:
    enough = 2
    while failure_chance(enough, epsilon) > delta:
        enough *= 2
    return bisect_left(range(enough), True, lo=2, key=lambda successes: failure_chance(successes, epsilon) <= delta)
