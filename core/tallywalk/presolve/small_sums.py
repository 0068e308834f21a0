"""A Sum on a few variables becomes a table, where mini-buckets and mean field can see it. A plain bound stays."""

import math
from dataclasses import replace

import numpy as np

from tallywalk.budget import Budget
from tallywalk.model import Model, Sum, Tables
from tallywalk.presolve.rewriting import Rewritten
from tallywalk.presolve.summing import ENTRY_WORK, TABLE_WORK, Table, scope_of, spread
from tallywalk.tuning import TUNING

MOST_ENTRIES = 4096


def tabulate_small_sums(model: Model, budget: Budget) -> Rewritten | None:
    def is_small(factor: Sum) -> bool:
        is_plain = factor.log_weights is None and len(factor.terms.variables) == len(factor.terms)
        return not is_plain and math.prod(model.sizes[np.unique(factor.terms.variables)].tolist()) <= MOST_ENTRIES

    small = list(map(is_small, model.sums))
    if not any(small) or sum(small) * (TABLE_WORK + ENTRY_WORK * MOST_ENTRIES) > TUNING.cheap_work:
        return None
    tables = model.tables + Tables.of(as_table(factor) for factor, own in zip(model.sums, small) if own)
    sums = tuple(factor for factor, own in zip(model.sums, small) if not own)
    return Rewritten(replace(model, tables=tables, sums=sums))


def as_table(factor: Sum) -> Table:
    scope = scope_of(factor.terms)
    return tuple(scope), factor.log_weight(np.asarray(sum(spread(term, scope) for term in factor.terms)))
