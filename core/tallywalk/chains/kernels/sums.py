"""A Sum's weight as a function of its total."""

from typing import Any

from tallywalk.chains.kernels.arithmetic import larger
from tallywalk.chains.kernels.layout import HARD, HIGH, LOW, UNIT, WEIGHTS, Factors
from tallywalk.jit import inlined
from tallywalk.model.factors import Array


@inlined
def open_sum(factors: Factors, which: int) -> Any:
    """A Sum's fields, read once so that a lane loop holds them in registers."""
    row = factors.sums[which]
    return row[LOW], row[HIGH], row[WEIGHTS], 1.0 / row[UNIT]


@inlined
def sum_parts(fields: Any, weights: Array, total: int) -> tuple[float, float]:
    """The finite log weight at this total, and the violation: how far it is from a total with positive weight."""
    low, high, start, scale = fields
    distance = larger(larger(low - total, total - high), 0)
    if start < 0 or distance > 0:
        return 0.0, distance * scale
    log_weight = weights[start + total - low]
    return (log_weight, 0.0) if log_weight > HARD else (0.0, 1.0)


@inlined
def sum_score(fields: Any, weights: Array, total: int, beta: float, penalty: float) -> float:
    log_weight, violation = sum_parts(fields, weights, total)
    return beta * log_weight + larger(penalty * violation, HARD)
