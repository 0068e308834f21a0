"""Checking answers against `expect`. An estimate may miss epsilon by chance, but only narrowly, and only so often."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist, fmean

from tallywalk.batch.rows import Row, Verdict
from tallywalk.options import DELTA, EPSILON
from tallywalk.result import decimal_text

FALSE_ALARM = 0.001  # the chance that right answers have more misses than are allowed
FAR_MISS = 1e-6  # an error this unlikely, by the run's own interval, is not put down to chance


def judge(rows: Sequence[Row]) -> tuple[Row, ...]:
    """The rows with their verdicts, and with a reason for each miss."""
    judged = [_judged(row) for row in rows]
    deltas = [row.delta or DELTA for row in judged if row.verdict and row.status == "ok" and row.guarantee != "exact"]
    misses = sum(row.verdict == "tolerated" for row in judged)
    if not misses or misses <= (allowed := allowed_misses(len(deltas), fmean(deltas))):
        return tuple(judged)
    excess = f"; {misses} of {len(deltas)} estimates missed, and delta allows {allowed}"
    return tuple(
        replace(row, verdict="missed", reason=f"{row.reason}{excess}") if row.verdict == "tolerated" else row
        for row in judged
    )


def allowed_misses(runs: int, delta: float) -> int:
    """The least k with Pr[Binomial(runs, delta) > k] <= FALSE_ALARM. Unequal deltas of that mean vary less."""
    log_chance, total = runs * math.log1p(-delta), 0.0
    for misses in range(runs):
        total += math.exp(log_chance)
        if total >= 1 - FALSE_ALARM:
            return misses
        log_chance += math.log((runs - misses) / (misses + 1)) + math.log(delta) - math.log1p(-delta)
    return runs


def _judged(row: Row) -> Row:
    if row.expect is None:
        return row
    if row.status != row.expect.status:
        return replace(row, verdict="missed", reason=row.reason or "expected inconclusive, but there is an answer")
    verdict = "met" if row.status == "inconclusive" else _compare(row, row.expect.log_z, row.expect.log_rounding)
    if verdict == "met":
        return replace(row, verdict=verdict)
    expected = "0" if row.expect.log_z is None else decimal_text(row.expect.log_z, 10)
    found = row.z if row.log_z is None else decimal_text(row.log_z, 10 if row.guarantee == "exact" else 4)
    return replace(row, verdict=verdict, reason=f"expected Z = {expected}, and found {found}")


def _compare(row: Row, log_expected: float | None, log_rounding: float) -> Verdict:
    if log_expected is None or row.log_z is None:
        return "met" if log_expected == row.log_z else "missed"
    log_error, epsilon = row.log_z - log_expected, row.epsilon or EPSILON
    if row.guarantee == "exact":
        return "met" if abs(log_error) <= min(log_rounding, epsilon) + 1e-9 + 1e-11 * abs(log_expected) else "missed"
    if math.log1p(-epsilon) <= log_error <= math.log1p(epsilon):
        return "met"
    quantile = NormalDist().inv_cdf
    widening = quantile(FAR_MISS / 2) / quantile((row.delta or DELTA) / 2)
    return "tolerated" if abs(log_error) <= widening * (row.half_width or 0.0) else "missed"
