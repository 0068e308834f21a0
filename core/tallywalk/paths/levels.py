"""Switching factors on by degrees.

As s goes from 0 to 1, a factor's weights are raised to the power s, and each violation costs exp(-s / (1 - s)).
"""

import math

from tallywalk.chains.kernels.layout import FORBID, Level


def increment(before: Level, level: Level) -> tuple[float, float]:
    """The change in beta and in the penalty, for the ranks that `level` is switching on."""
    if (before.first, before.stop) != (level.first, level.stop):
        return level.beta, level.penalty
    return level.beta - before.beta, level.penalty - before.penalty


def settled(level: Level) -> Level:
    """The same law, in the form that lets kernels take their quickest path."""
    return level._replace(first=level.stop) if level.penalty == FORBID else level


def level_at(first: int, stop: int, tightness: float) -> Level:
    """`tightness` is s / (1 - s)."""
    if tightness == math.inf:
        return Level(first, stop, 1.0, FORBID)
    return Level(first, stop, tightness / (1 + tightness), -tightness)


def between(before: Level, level: Level, fraction: float) -> Level:
    """Part of the way through one step. A last step is linear in the cost of a violation, which ends at zero."""
    beta, penalty = increment(before, level)
    if level.penalty == FORBID:
        start = before.penalty if before.stop == level.stop else 0.0
        return level._replace(beta=level.beta - beta * (1 - fraction), penalty=start + math.log1p(-fraction))
    return level._replace(beta=level.beta - beta * (1 - fraction), penalty=level.penalty - penalty * (1 - fraction))
