"""Averages over the values of one swept param, such as the seed of the disorder."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean, stdev

from tallywalk.batch.rows import Estimate, Row
from tallywalk.options import DELTA
from tallywalk.solver.statistics import student_quantile


def averaged(rows: Sequence[Row], param: str) -> Iterator[Row]:
    """A row for each setting of the other params, in each spec that sweeps `param`. Its `quantities` are averages."""
    groups: dict[tuple, list[Row]] = defaultdict(list)
    for row in rows:
        if param in row.swept:
            groups[row.spec, *(row.params[name] for name in row.swept if name != param)].append(row)
    for group in groups.values():
        first, unanswered = group[0], sum(row.status != "ok" for row in group)
        params = {name: text for name, text in first.params.items() if name != param}
        swept = tuple(name for name in first.swept if name != param)
        row = Row(first.spec, params, swept, first.seed, "ok", None, first.name, runs=len(group))
        if unanswered:  # the hard samples of the disorder are seldom typical, so the rest would be biased
            yield replace(
                row, status="inconclusive", reason=f"{unanswered:,} of its {len(group):,} runs have no answer"
            )
        else:
            names = [name for name in first.quantities if all(name in own.quantities for own in group)]
            yield replace(
                row, quantities={name: _mean([own.quantities[name] for own in group], first) for name in names}
            )


def _mean(estimates: list[Estimate], first: Row) -> Estimate:
    """With Student's interval, from a spread that holds each run's own error too."""
    values = [each.value for each in estimates if each.value is not None]
    if len(values) < len(estimates):
        return Estimate(None, None, None)
    if len(values) < 2:
        return Estimate(values[0], None, None)
    quantile = student_quantile(len(values) - 1, 1 - (first.delta or DELTA) / 2)
    mean, half_width = fmean(values), quantile * stdev(values) / math.sqrt(len(values))
    return Estimate(mean, mean - half_width, mean + half_width)
