"""Splitting an `any(...)` by the first way in which it holds (Karp and Luby), so that no way is too rare to find."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tallywalk.bounds.windows import Layer
from tallywalk.lookahead.mini_buckets import ENTRY_WORK, eliminate
from tallywalk.model import Tables
from tallywalk.model.factors import Array
from tallywalk.solver.part import Part
from tallywalk.tuning import TUNING


def first_ways(part: Part, number: int, failing: list[Array]) -> Iterator[Layer]:
    model, log_rest = part.model, math.inf
    scopes = [scope for scope, _ in model.sums[number].terms]
    failed = Tables.of((scope, np.where(fails, 0.0, -np.inf)) for scope, fails in zip(scopes, failing))
    others = replace(model, sums=model.sums[:number] + model.sums[number + 1 :])
    for way, (scope, fails) in enumerate(zip(scopes, failing)):
        rest, work = replace(others, tables=model.tables + failed.select(np.arange(way))), 3e6
        if way.bit_count() == 1 and model.is_bounded:  # where it is not rare, the first few ways hold nearly all
            later = part.stratum(rest, way)
            tree = later.tree(next(iter(later.orders.values())), TUNING.first_i_bound)
            log_rest = min(log_rest, eliminate(later.lifted, tree, None, 1.0, part.clock).log_constant + part.rounding)
            work += ENTRY_WORK * tree.entries
        holding = replace(rest, tables=rest.tables + Tables.of([(scope, np.where(fails, -np.inf, 0.0))]))
        yield Layer(part.stratum(holding, way), log_rest, log_rest if way + 1 < len(scopes) else -math.inf, work)
