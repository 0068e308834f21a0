"""Convergence statistics of one quantity, recorded as `series[chain, time]` (Vehtari and others, 2021)."""

from typing import NamedTuple

import numpy as np

from tallywalk.model.factors import Array

MOST_R_HAT = 1e6  # stands for infinity, where chains differ and none moves


class Convergence(NamedTuple):
    r_hat: float
    autocorrelation_time: float  # in records: 1 + twice the sum of the autocorrelations
    effective_samples: float
    autocorrelations: Array


def convergence(series: Array) -> Convergence | None:
    """None if the quantity is constant. Each chain is split in halves, so that a drift counts as disagreement.

    The figures are of ranks, which no heavy tail can swamp. R-hat is the greater of theirs and that of the distance
    from the median, which tells apart runs that have one centre and different spreads.
    """
    length = series.shape[1] // 2
    halves = np.concatenate([series[:, :length], series[:, length : 2 * length]])
    if not np.ptp(halves) > 1e-12 * abs(halves).max():
        return None
    bulk, folded = _statistics(_normal_scores(halves)), abs(halves - np.median(halves))
    if not np.ptp(folded) > 0:
        return bulk
    return bulk._replace(r_hat=max(bulk.r_hat, _statistics(_normal_scores(folded)).r_hat))


def _normal_scores(values: Array) -> Array:
    """The normal quantile of each value's rank. Ties share their average rank."""
    from scipy.special import ndtri

    _, codes, counts = np.unique(values.ravel(), return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[codes].reshape(values.shape)


def _statistics(halves: Array) -> Convergence:
    length = halves.shape[1]
    spectra = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length)
    covariances = np.fft.irfft(abs(spectra) ** 2)[:, :length].mean(axis=0) / length
    within = covariances[0] * length / (length - 1)
    pooled = covariances[0] + halves.mean(axis=1).var(ddof=1)
    autocorrelations = 1 - (within - covariances) / pooled
    autocorrelations[0] = 1
    # Geyer's rule: sums of neighbouring pairs are positive and fall, so what breaks that is noise.
    pairs = np.minimum.accumulate(autocorrelations[: length // 2 * 2].reshape(-1, 2).sum(axis=1))
    time = max(2 * float(pairs[pairs > 0].sum()) - 1, 1 / np.log10(halves.size))
    r_hat = float(np.sqrt(pooled / max(within, pooled / MOST_R_HAT**2)))
    return Convergence(r_hat, time, halves.size / time, autocorrelations)
