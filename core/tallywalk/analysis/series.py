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
    """None if the quantity is constant. Each chain is split in halves, so that a drift counts as disagreement."""
    length = series.shape[1] // 2
    halves = np.concatenate([series[:, :length], series[:, length : 2 * length]])
    if not np.ptp(halves) > 1e-12 * abs(halves).max():
        return None
    halves = (halves - halves.mean()) / np.ptp(halves)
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
