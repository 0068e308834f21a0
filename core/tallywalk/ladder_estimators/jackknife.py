"""ln Z from ratios that are each pooled over independent groups.

The logarithm of a pooled ratio is biased by O(1 / samples), and inverting it turns that bias upward. Leaving out one
group at a time removes the bias to that order, and gives the standard error (Quenouille 1956; Tukey 1958).
"""

import math

import numpy as np

from tallywalk.errors import Inconclusive
from tallywalk.model.factors import Array


def leave_one_out(log_sums: Array, counts: Array) -> Array:
    """From `log_sums[group, ...]` of `counts[group]` samples: the log mean of all, and then without each group."""
    peaks = log_sums.max(axis=0)
    if (np.sort(log_sums, axis=0)[-2] < peaks - 30).any() or (peaks == -math.inf).any():
        raise Inconclusive("a ratio of the reduction was seen in one group of samples at most; use closer stages")
    sums, sizes = np.exp(log_sums - peaks), counts.reshape(-1, *[1] * peaks.ndim)
    total = sums.sum(axis=0, keepdims=True)
    return peaks + np.log(np.concatenate([total / counts.sum(), (total - sums) / (counts.sum() - sizes)]))


def jackknife(versions: Array) -> tuple[Array, Array]:
    """The estimate and its standard error, from any function applied to the rows of `leave_one_out`."""
    groups, others = len(versions) - 1, versions[1:]
    return versions[0] + (groups - 1) * (versions[0] - others.mean(axis=0)), np.sqrt((groups - 1) * others.var(axis=0))
