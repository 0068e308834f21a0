"""`count --certify`: Pr[the answer is certified and misses Z by more than a fraction epsilon] <= delta."""

import math
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from tallywalk.certify.choice import find_sampler
from tallywalk.certify.gamma_scheme import successes_needed
from tallywalk.certify.sampler import Sampler
from tallywalk.certify.sandwich import TV_SHARE, Sandwich, observe
from tallywalk.certify.tilting import BATCH_WORK, Rejection, Tilt, Trials
from tallywalk.clock import Clock, Stopped
from tallywalk.errors import Inconclusive
from tallywalk.estimators.checks import rounding_error
from tallywalk.estimators.job import Job
from tallywalk.estimators.observables import averages
from tallywalk.estimators.results import BELOW_ROUNDING, exact_result, stages_of
from tallywalk.estimators.shortcuts import Shortcuts, Solved
from tallywalk.model.factors import Array
from tallywalk.reductions.context import generator
from tallywalk.reductions.routes import FORWARD
from tallywalk.result import Result, Stage

OBSERVED_NOTE = "The observables are means over {count:,} true samples. Their intervals are Student's, not certified."


def count_certified(job: Job) -> Result:
    try:
        return _count(job)
    except Solved as solved:
        return exact_result(solved.exact)
    except Inconclusive as reason:
        return Result("inconclusive", reason=str(reason))


def _count(job: Job) -> Result:
    context = job.context
    unrelated = not context.model.variable_count or not (len(context.lifted.ranked) or job.observables)
    if unrelated or context.lifted.log_constant == -math.inf:  # there is nothing to sample
        Shortcuts(context, only_zero=False).attempt(math.inf)
    if job.estimator == "naive":
        raise Inconclusive("the naive estimator cannot be certified; leave the estimator out, or name `particles`")
    if job.reduction not in FORWARD:
        raise Inconclusive(
            f"the reduction {job.reduction!r} cannot be certified, since its estimates may be too high on average; "
            f"use one of {', '.join(FORWARD)}"
        )
    try:
        sampler = find_sampler(context, prefer_perfect=False)
    except Inconclusive:
        Shortcuts(context, only_zero=True).attempt()  # perhaps there is nothing to sample
        raise
    if isinstance(sampler, Rejection) and not job.names_method:
        return _by_tilting(job, sampler)
    return _by_sandwich(job, sampler)


def _by_sandwich(job: Job, sampler: Sampler) -> Result:
    if 2 * rounding_error(job.context) > job.epsilon:
        raise Inconclusive(BELOW_ROUNDING)
    sandwich, reason = Sandwich(job, sampler), None
    try:
        sandwich.close()
    except (Stopped, KeyboardInterrupt) as stop:
        reason = job.context.clock.halt(stop)
    lower, upper, (low, high) = sandwich.lower, sandwich.upper, sandwich.interval
    unfinished = Result(
        "inconclusive",
        chain=lower.schedule.chain,
        reduction=lower.pilot.route.reduction,
        steps=sandwich.pilot_steps + lower.steps + upper.steps,
    )
    if low > high:
        return replace(unfinished, reason="the lower and upper bounds crossed, which has a chance of at most delta")
    if reason:
        known_low, known_high = (end if math.isfinite(end) else None for end in (low, high))
        return replace(unfinished, reason=reason, log_z_low=known_low, log_z_high=known_high)
    log_z = math.log(2) - float(np.logaddexp(-low, -high))  # equally far, as a fraction, from both ends
    stages = stages_of(lower.schedule.labels, lower.log_stage_means)
    closeness = "" if sampler.perfect else f", together within total variation {TV_SHARE * job.delta:.2g}"
    certified = replace(
        unfinished,
        status="ok",
        guarantee="certified",
        log_z=log_z,
        log_z_low=low,
        log_z_high=high,
        basis=(
            f"Ville's inequality on {len(lower.log_values):,} forward runs of {lower.pilot.name} and "
            f"{len(upper.log_values):,} backward runs of conditional SMC, each from a true sample; "
            f"samples by {sampler.basis}{closeness}"
        ),
        stages=(*stages, Stage("to the middle of the certified interval", log_z - lower.log_stage_means[-1])),
    )
    return _with_observables(certified, job, upper.observed)


def _by_tilting(job: Job, sampler: Rejection) -> Result:
    context, tilt, needed = job.context, sampler.tilt, successes_needed(job.epsilon, job.delta)
    trials, successes, observed = 0, 0, []
    for batch in job.runner.map(partial(_trials, tilt, context.seed), count(), BATCH_WORK):
        used = batch.successes[: needed - successes]
        successes += len(used)
        trials += int(used[-1]) + 1 if successes == needed else batch.count
        if job.observables and len(used):
            observed.append(observe(job, batch.states[: len(used)]))
        context.clock.report("certifying", successes / needed)
        if successes == needed:
            break
    log_chance = math.log((needed - 1) / generator(context.seed, "certify", "gamma").gamma(trials))
    log_z = tilt.log_c + log_chance
    result = Result(
        "ok",
        "certified",
        log_z,
        log_z - math.log1p(job.epsilon),
        log_z - math.log1p(-job.epsilon),
        basis=f"the Gamma Bernoulli scheme (Huber) on {needed:,} successes in {trials:,} trials of {sampler.basis}",
        stages=(Stage("independent tilted variables", tilt.log_c), Stage("the chance of acceptance", log_chance)),
        estimator="tilting",
        steps=trials * context.model.variable_count,
    )
    return _with_observables(result, job, observed)


def _trials(tilt: Tilt, seed: int, number: int, clock: Clock) -> Trials:
    return tilt.trials(generator(seed, "certify", "trials", number), clock)


def _with_observables(result: Result, job: Job, observed: list[Array]) -> Result:
    if not observed:
        return result
    values = np.concatenate(observed)
    reading = np.stack([values, np.zeros_like(values)], axis=2)
    found = averages(list(job.observables), reading, np.zeros(len(values)), job.delta)
    return replace(result, observables=found, notes=(OBSERVED_NOTE.format(count=len(values)),))
