"""Counting by a forward reduction: exactly where that is quick, and independent parts apart."""

import math
from contextlib import suppress
from dataclasses import replace

from tallywalk.clock import Stopped
from tallywalk.estimators.job import Job
from tallywalk.estimators.observables import Observables
from tallywalk.estimators.particles import ParticleEstimator
from tallywalk.estimators.results import exact_result, product_of_parts
from tallywalk.estimators.shortcuts import LAST_BUDGET, Shortcuts, Solved
from tallywalk.exact import Exact, count_exactly
from tallywalk.model.simplify import components
from tallywalk.reductions.context import Context, generator
from tallywalk.result import Result


def count_forward(job: Job) -> Result:
    context = job.context
    if not context.model.variable_count or context.lifted.log_constant == -math.inf:
        return _with_nothing_to_sample(job)
    result = None if job.names_method else _exactly(context)
    if result is None and not job.names_method and not job.observables:
        return _count_parts(job)
    result = result or _estimate(job, context, job.epsilon, job.observables)
    if result.guarantee != "exact" or not job.observables or result.log_z == -math.inf:
        return result
    sampled = ParticleEstimator(context, job.runner, job.reduction, job.epsilon, job.delta, job.observables).estimate()
    if sampled.status != "ok":
        return replace(result, notes=(f"The observables are missing: {sampled.reason}.",))
    return replace(result, observables=sampled.observables, steps=sampled.steps)


def _with_nothing_to_sample(job: Job) -> Result:
    """There are no variables, or propagation leaves one without a value."""
    context, empty = job.context, Exact(-math.inf, "0", "propagation", 0.0)
    exact = None if context.model.variable_count else count_exactly(context.model, math.inf, context.clock)
    reduction = job.reduction if job.names_method else None
    return replace(exact_result(exact or empty), chain=context.proposal.chain, reduction=reduction)


def _exactly(context: Context) -> Result | None:
    try:
        Shortcuts(context, only_zero=False).attempt()
    except Solved as solved:
        return exact_result(solved.exact)
    return None


def _estimate(job: Job, context: Context, epsilon: float, observables: Observables) -> Result:
    shortcuts = Shortcuts(context, job.names_method, after_first=not job.names_method)
    try:
        estimator = ParticleEstimator(context, job.runner, job.reduction, epsilon, job.delta, observables, shortcuts)
        result = estimator.estimate()
        if result.status != "ok" and not job.names_method:
            with suppress(Stopped):
                shortcuts.attempt(LAST_BUDGET)
        return result
    except Solved as solved:
        return exact_result(solved.exact)


def _count_parts(job: Job) -> Result:
    """Each part gets the route that suits it. They share epsilon as errors that add in squares."""
    context, parts = job.context, components(job.context.model)
    if len(parts) == 1:
        return _estimate(job, context, job.epsilon, {})
    seeds = generator(context.seed, "parts").integers(2**62, size=len(parts)).tolist()
    contexts = [replace(context, model=model, seed=seed) for (_, model), seed in zip(parts, seeds)]
    known = [_exactly(part) for part in contexts]
    epsilon = math.expm1(math.log1p(job.epsilon) / math.sqrt(max(1, known.count(None))))
    results = [result for result in known if result]
    for part in (part for part, result in zip(contexts, known) if result is None):
        if any(result.log_z == -math.inf for result in results):
            break
        results.append(result := _estimate(job, part, epsilon, {}))
        if result.status != "ok":
            return Result(
                "inconclusive", reason=f"{result.reason}, in one of {len(parts)} independent parts", steps=result.steps
            )
    return product_of_parts(results, context.model.log_constant)
