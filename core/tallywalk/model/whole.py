"""Telling whole weights from their logarithms, so that a count can have every digit."""

import math

import numpy as np

from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.flat import joined

# Up to here the logarithms of neighbouring integers lie 10^4 rounding errors apart, so a whole weight is plain to see.
LARGEST_WHOLE_WEIGHT = 2**32


def is_whole(model: Model) -> bool:
    """Whether every weight of its tables and Sums is a whole number."""
    weights = [factor.log_weights for factor in model.sums if factor.log_weights is not None]
    return are_whole(joined([*model.tables.arrays, *weights], np.float64))


def are_whole(log_weights: Array) -> bool:
    """Whether each is the logarithm of a whole number, to within rounding."""
    positive = log_weights[log_weights > -np.inf]
    if ((positive < 0) | (positive > math.log(LARGEST_WHOLE_WEIGHT))).any():
        return False
    return bool((np.abs(np.log(whole_weights(positive)) - positive) <= 4 * np.spacing(positive)).all())


def whole_weights(log_weights: Array) -> Array:
    return np.rint(np.exp(log_weights)).astype(np.int64)
