"""Recognising a ferromagnetic Potts or Ising model, however its tables are scaled."""

from dataclasses import dataclass

import numpy as np

from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.model.graph import breadth_first, graph_of_edges
from tallywalk.model.simplify import unary_log_weights

ROUNDING = 1e-12  # log weights this close are taken to be equal


@dataclass(frozen=True, eq=False)
class Ferromagnet:
    """A state weighs exp(the couplings of the edges whose ends agree), and every coupling is positive.

    The last vertex is a ghost that holds the colour `favoured`; edges to it are the field. With two colours, a
    `flipped` variable names them the other way round, which covers antiferromagnets on bipartite graphs.
    """

    colours: int
    ends: Array  # [edge, 2]
    couplings: Array
    favoured: int
    flipped: Array

    @staticmethod
    def of(model: Model) -> "Ferromagnet | None":
        tables, count = model.tables.select(model.tables.arities > 1), model.variable_count
        colours, unary = int(model.sizes[0]), unary_log_weights(model)
        if model.sums or colours < 2 or (model.sizes != colours).any() or (tables.arities != 2).any():
            return None
        arrays = np.array(tables.arrays).reshape(-1, colours, colours)
        if not np.isfinite(arrays).all() or not np.isfinite(unary).all():
            return None
        # Split each table into a part on each variable, and a coupling times [equal ends].
        by_row, by_column = arrays.mean(axis=2), arrays.mean(axis=1)
        centred = arrays - by_row[:, :, None] - by_column[:, None] + by_row.mean(axis=1)[:, None, None]
        couplings = centred[:, 0, 0] - centred[:, 0, 1]
        if (abs(centred - couplings[:, None, None] * (np.eye(colours) - 1 / colours)) > ROUNDING).any():
            return None
        pairs, unary = tables.variables.reshape(-1, 2), unary.reshape(count, colours)
        np.add.at(unary, pairs[:, 0], by_row[tables.ids])
        np.add.at(unary, pairs[:, 1], by_column[tables.ids])

        favoured = int((unary - unary.min(axis=1, keepdims=True)).max(axis=0).argmax())
        others = np.delete(unary, favoured, axis=1)
        if np.ptp(others, axis=1).max() > ROUNDING:
            return None
        ends = np.concatenate([pairs, np.column_stack([np.arange(count), np.full(count, count)])])
        couplings = np.concatenate([couplings[tables.ids], unary[:, favoured] - others[:, 0]])
        ends, couplings = ends[abs(couplings) > ROUNDING], couplings[abs(couplings) > ROUNDING]
        flipped = None if colours > 2 and (couplings < 0).any() else _flips(count + 1, ends, couplings < 0)
        return None if flipped is None else Ferromagnet(colours, ends, abs(couplings), favoured, flipped[:-1])


def _flips(count: int, ends: Array, opposed: Array) -> Array | None:
    """Vertices to flip, never the last, so that just the `opposed` edges have one end flipped. None if none do."""
    # In the double cover, vertex 2 v + 1 is v flipped.
    ones, others = 2 * ends[:, 0], 2 * ends[:, 1] + opposed
    cover = graph_of_edges(2 * count, np.append(ones, ones + 1), np.append(others, others ^ 1))
    plain, flipped = breadth_first(cover, np.roll(np.arange(2 * count), 2))[1].reshape(-1, 2).T
    return None if (plain == flipped).any() else flipped < plain
