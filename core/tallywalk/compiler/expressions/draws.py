"""Seeded random data for params: disorder that is the same in every run.

All come from `random.random`, which Python promises to keep the same for a seed in every version.
"""

import math
from bisect import bisect
from collections.abc import Callable
from itertools import accumulate
from random import Random
from statistics import NormalDist
from typing import Any

from tallywalk.compiler.expressions.containers import hashable, items_of
from tallywalk.compiler.expressions.numbers import number
from tallywalk.compiler.expressions.source import show
from tallywalk.compiler.expressions.work import ITEM, foresee, spend
from tallywalk.errors import SpecError


def choices(values: Any, size: Any = None, *, weights: Any = None, seed: Any = None) -> Any:
    values = items_of(values)
    chances = [1.0] * len(values) if weights is None else [float(number(each)) for each in items_of(weights)]
    spend(ITEM * len(values))
    if len(chances) != len(values) or min(chances, default=0) < 0 or not 0 < sum(chances) < math.inf:
        raise SpecError("choices needs some values, and for each a weight of 0 or more, not all 0")
    totals = list(accumulate(chances))
    return _drawn("choices", lambda u: values[bisect(totals, u * totals[-1], hi=len(values) - 1)], size, seed)


def uniform(low: Any, high: Any, size: Any = None, *, seed: Any = None) -> Any:
    start, stop = float(number(low)), float(number(high))
    if not -math.inf < start <= stop < math.inf:
        raise SpecError(f"uniform needs low <= high, not {show(low)} and {show(high)}")
    return _drawn("uniform", lambda u: start + (stop - start) * u, size, seed)


def normal(mean: Any, deviation: Any, size: Any = None, *, seed: Any = None) -> Any:
    centre, scale, quantile = float(number(mean)), float(number(deviation)), NormalDist().inv_cdf
    if not 0 <= scale < math.inf:
        raise SpecError(f"normal needs a standard deviation of 0 or more, not {show(deviation)}")
    return _drawn("normal", lambda u: centre + scale * quantile(max(u, 2.0**-54)), size, seed)


def _drawn(name: str, quantile: Callable[[float], Any], size: Any, seed: Any) -> Any:
    """One draw; or so many in a list, in nested lists for a tuple of lengths, or in a dict for a list of keys."""
    parts = seed if isinstance(seed, tuple | list) else [seed]
    if not all(isinstance(part, int) for part in parts):
        hint = "Write seed=1, or seed=(k, 1) and seed=(k, 2) for unrelated draws from one param."
        raise SpecError(f"{name} needs a seed that is a whole number, not {show(seed)}", hint=hint)
    draw = Random(f"{name} {[int(part) for part in parts]}").random

    def nested(lengths: tuple[int, ...]) -> Any:
        spend(3 * ITEM)
        return [nested(lengths[1:]) for _ in range(lengths[0])] if lengths else quantile(draw())

    if not isinstance(size, int | float | tuple | None):
        if len(drawn := {hashable(key): nested(()) for key in items_of(size)}) < len(items_of(size)):
            raise SpecError(f"the keys {show(size)} repeat", hint="Lengths go in a tuple, and weights after weights=.")
        return drawn
    lengths = () if size is None else size if isinstance(size, tuple) else (size,)
    if not all(isinstance(length, int) and length >= 0 for length in lengths):
        raise SpecError(f"the size must be a whole number, a tuple of them or a list of keys, not {show(size)}")
    foresee(3 * ITEM * math.prod(lengths))
    return nested(lengths)
