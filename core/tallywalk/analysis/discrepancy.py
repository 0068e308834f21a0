"""Tests of what a diagnosis is about to claim: that each run is worth so many independent samples of the target.

They see what R-hat does not: a value that a run never takes, and runs that agree with one another on the wrong law.
"""

import math

import numpy as np

from tallywalk.model.factors import Array

FALSE_ALARM = 1e-3  # for all the tests of one look together, if the claim is true
SAMPLE_ERROR = 0.05  # the share of the weight that the solver's own samples may misplace


def discrepancy(runs: Array, worth: float, samples: Array, tested: int) -> str | None:
    """What refutes the claim for one of `tested` quantities, in words with {} for its name.

    `runs[chain, time]` are each `worth` that many samples. The solver's `samples` may be none.
    """
    values, codes = np.unique(np.concatenate([runs.ravel(), samples]), return_inverse=True)
    chains, worth, alarm = len(runs), min(worth, runs.shape[1]), FALSE_ALARM / (3 * tested)
    cells = codes[: runs.size].reshape(runs.shape) + len(values) * np.arange(chains)[:, None]
    laws = np.bincount(cells.ravel(), minlength=chains * len(values)).reshape(chains, -1) / runs.shape[1]
    drawn, law = np.bincount(codes[runs.size :], minlength=len(values)), laws.mean(axis=0)

    # n samples all miss values of shares p with chance at most the product of (1 - p) ** n. Charging each value
    # ln(values) pays for the choice of which, all but a factor e. The last row is the runs taken together.
    shares = (chains * worth * law + drawn) / (chains * worth + len(samples))
    sizes, missed = worth * np.append(np.ones(chains), chains)[:, None], np.vstack([laws, law]) == 0
    surprises = np.maximum(-sizes * np.log1p(-shares * missed) - math.log(len(values)), 0).sum(axis=1)
    refuted = surprises > 1 + math.log((chains + 1) / alarm)
    if refuted[-1]:
        return "the solver's own samples give {} values that no run ever takes"
    if refuted.any():
        is_stuck = (laws[refuted[:-1]].max(axis=1) == 1).any()
        return "in some runs {} " + (
            "never moves, though it could" if is_stuck else "never takes values that are common"
        )

    # Kolmogorov and Smirnov's tests, which ties only make safer.
    distance = abs(np.cumsum(laws - law, axis=1)).max()
    if distance > math.sqrt(math.log(2 * chains / alarm) / (2 * worth)):
        return f"one run differs from the others on {{}}, by {distance:.0%} of the weight"
    if len(samples):
        distance = abs(np.cumsum(law - drawn / len(samples))).max()
        if distance > SAMPLE_ERROR + math.sqrt(math.log(2 / alarm) / 2 * (1 / (chains * worth) + 1 / len(samples))):
            return f"the runs and the solver's own samples differ on {{}}, by {distance:.0%} of the weight"
    return None
