"""The Gamma Bernoulli scheme (Huber 2017): a chance p to a relative error, with a law that does not depend on p.

Count the trials N up to the k-th success, and draw G from Gamma(N). Then G p has the law Gamma(k).
"""

from bisect import bisect_left


def failure_chance(successes: int, epsilon: float) -> float:
    """Exactly the chance that (k - 1) / G misses p by more than a fraction epsilon."""
    from scipy.special import gammainc, gammaincc

    too_high = gammainc(successes, (successes - 1) / (1 + epsilon))
    return float(too_high + gammaincc(successes, (successes - 1) / (1 - epsilon)))


def successes_needed(epsilon: float, delta: float) -> int:
    enough = 2
    while failure_chance(enough, epsilon) > delta:
        enough *= 2
    return bisect_left(range(enough), True, lo=2, key=lambda successes: failure_chance(successes, epsilon) <= delta)
