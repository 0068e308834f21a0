"""A Model packed for the kernels: the law that a chain preserves, at any Level."""

from copy import copy
from functools import cached_property

import numpy as np

from tallywalk.chains.kernels.layout import FIRST, FORBID, HARD, OWN, OWNER, Factors, Level, Sites
from tallywalk.chains.links import finite, link_factors, link_terms, peak_of
from tallywalk.chains.plugins import factor_kernels
from tallywalk.model import Model, Sum
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import joined, stored_sums
from tallywalk.model.simplify import unary_log_weights

OFF = Level(0, 0, 0.0, 0.0)  # only the unary tables, so the variables are independent


class Target:
    """Each factor is scaled so that its largest weight is 1, and `log_constant` holds the scales.

    Factors other than unary tables are ranked by `order` (factor numbers, first to last), or as the Model has them.
    """

    def __init__(self, model: Model, order: Array | None = None) -> None:
        self.model = model
        wide = np.concatenate([model.tables.arities > 1, np.ones(len(model.sums) + len(model.compiled), bool)])
        self.ranked = np.flatnonzero(wide) if order is None else order[wide[order]]  # the factor at each rank
        ranks = np.full(model.factor_count, -1)
        ranks[self.ranked] = np.arange(len(self.ranked))
        table_ranks, sum_ranks, call_ranks = np.split(ranks, np.cumsum([len(model.tables), len(model.sums)]))
        self.full = Level(len(self.ranked), len(self.ranked), 1.0, FORBID)

        offsets, unary = starts_of(model.sizes), unary_log_weights(model)
        unary_peaks = np.nan_to_num(np.maximum.reduceat(unary, offsets[:-1]), neginf=0.0)
        self.unary = unary - np.repeat(unary_peaks, model.sizes)
        tables = model.tables.select(table_ranks >= 0)
        table_peaks = np.array([peak_of(array) for array in tables.arrays])
        entries = joined([array - peak for array, peak in zip(tables.arrays, table_peaks)], float)
        links = link_factors(tables, model.sizes, table_ranks[table_ranks >= 0], finite(entries))
        sums, sum_weights, sum_peak = _pack_sums(model.sums, sum_ranks)
        self.log_constant = model.log_constant + float(unary_peaks.sum() + table_peaks[tables.ids].sum()) + sum_peak

        table_of_rank, sum_of_rank = np.full((2, len(self.ranked)), -1)
        homes = np.flatnonzero(links.rows[:, OWN] == links.rows[:, FIRST])
        self.homes = homes[np.argsort(links.rows[homes, FIRST])]  # one link of each table, in the Model's order
        table_of_rank[links.rows[homes, OWNER]], sum_of_rank[sum_ranks] = homes, np.arange(len(sums))
        sites = Sites(offsets, finite(self.unary), links, link_terms(model.sums, model.sizes))
        self.factors = Factors(sites, finite(entries, float), sums, sum_weights, table_of_rank, sum_of_rank)
        self.kernels = factor_kernels(model.compiled, call_ranks)

    @cached_property
    def log_free_z(self) -> float:
        """ln Z at the level OFF, with `log_constant`."""
        with np.errstate(divide="ignore"):
            return self.log_constant + float(
                np.log(np.add.reduceat(np.exp(self.unary), self.factors.sites.offsets[:-1])).sum()
            )

    @cached_property
    def measure_work(self) -> float:
        """Nanoseconds, roughly, to read every factor off one particle."""
        return 1.2 * len(self.ranked) + self.compiled_work

    @property
    def compiled_work(self) -> float:
        return sum(30 + 6.0 * len(compiled.variables) for compiled in self.model.compiled)

    def pinned(self, variables: Array, values: Array) -> "Target":
        """This target with each of `variables` held at its value. Only `unary` and `factors` change."""
        sites, result = self.factors.sites, copy(self)
        held = np.zeros(self.model.variable_count, bool)
        held[variables] = True
        ruled_out = np.repeat(held, self.model.sizes)
        ruled_out[sites.offsets[variables] + values] = False
        result.unary = np.where(ruled_out, -np.inf, self.unary)
        result.factors = self.factors._replace(sites=sites._replace(unary=np.where(ruled_out, HARD, sites.unary)))
        vars(result).pop("log_free_z", None)
        return result


def _pack_sums(sums: tuple[Sum, ...], ranks: Array) -> tuple[Array, Array, float]:
    rows, weights = stored_sums(sums)
    weighted = [factor.log_weights for factor in sums if factor.log_weights is not None]
    peaks, units = [peak_of(own) for own in weighted], np.array([_typical_step(factor) for factor in sums], np.int64)
    weights -= np.repeat(peaks, [len(own) for own in weighted])
    return np.column_stack([ranks, rows, units]), finite(weights, float), sum(peaks)


def _typical_step(factor: Sum) -> int:
    """About how far one small change moves the total."""
    steps = [(int(array.max()) - int(array.min())) / max(1, max(array.shape) - 1) for array in factor.terms.arrays]
    return max(1, int(sum(steps) / max(1, len(steps))))
