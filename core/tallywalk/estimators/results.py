"""Building the Results that several estimators give."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from tallywalk.exact import Exact
from tallywalk.model.factors import Array
from tallywalk.result import Check, Result, Stage

MOST_STAGES = 400  # in a result; neighbours are merged beyond it
BELOW_ROUNDING = "epsilon is below the rounding error of sampling a model this large"


def exact_result(exact: Exact) -> Result:
    stages = (Stage(exact.method, exact.log_z),)
    return Result("ok", "exact", exact.log_z, exact.log_z, exact.log_z, exact.digits, basis=exact.method, stages=stages)


def unchecked(estimate: Result, reason: str, bounds: tuple[Check, ...]) -> Result:
    """An estimate that was stopped before its cross-checks, and so is no answer."""
    notes = ("This estimate is unfinished and has not been cross-checked.",)
    return replace(estimate, status="inconclusive", reason=reason, notes=notes, checks=bounds)


def bounded(reason: str, checks: tuple[Check, ...], bounds: tuple[Check, ...], steps: int) -> Result:
    """No estimate, only the interval between rigorous `bounds`."""
    low = max((bound.log_bound for bound in bounds if bound.side == "lower"), default=-math.inf)
    high = min((bound.log_bound for bound in bounds if bound.side == "upper"), default=math.inf)
    ends = [end if math.isfinite(end) else None for end in (low, high)]
    return Result("inconclusive", None, None, ends[0], ends[1], reason=reason, checks=checks, steps=steps)


def stages_of(labels: Sequence[str], log_zs: Array) -> tuple[Stage, ...]:
    """The telescoping product, from ln Z after each stage."""
    ends = np.unique(np.linspace(0, len(log_zs) - 1, MOST_STAGES).round().astype(int))
    ratios, firsts = np.diff(log_zs[ends], prepend=0.0), np.append(0, ends[:-1] + 1)
    names = [labels[end] if first == end else f"{labels[first]} ... {labels[end]}" for first, end in zip(firsts, ends)]
    return tuple(Stage(name, ratio) for name, ratio in zip(names, ratios.tolist()))


def product_of_parts(results: list[Result], log_constant: float) -> Result:
    """The errors of independent parts add in squares."""
    if zero := next((result for result in results if result.log_z == -math.inf), None):
        return zero
    log_zs = [result.log_z or 0.0 for result in results]
    log_z = log_constant + math.fsum(log_zs)
    half_width = math.hypot(*((result.log_z_high or 0.0) - middle for result, middle in zip(results, log_zs)))
    sampled = [(result, own) for result, own in zip(results, log_zs) if result.guarantee != "exact"]
    if not sampled:
        whole = log_constant == 0 and all(result.digits for result in results)
        digits = _digits_of_product([result.digits or "" for result in results]) if whole else None
        return exact_result(Exact(log_z, digits, f"{len(results)} independent parts, each counted exactly", 0.0))
    largest, own = max(sampled, key=lambda pair: pair[0].steps)
    return replace(
        largest,
        log_z=log_z,
        log_z_low=log_z - half_width,
        log_z_high=log_z + half_width,
        basis=f"{len(results)} independent parts, {len(sampled)} of them sampled; the largest by {largest.basis}",
        stages=(Stage("the other parts", log_z - own), *largest.stages),
        checks=tuple(
            replace(check, name=f"{check.name}, for one part") for result, _ in sampled for check in result.checks
        ),
        steps=sum(result.steps for result in results),
    )


def _digits_of_product(factors: list[str]) -> str:
    """Decimal takes integers of any length, which int and str do not."""
    return str(Decimal(math.prod(int(Decimal(factor)) for factor in factors)))
