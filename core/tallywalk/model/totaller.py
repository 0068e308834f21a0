"""Reading the total of many tables off many states at once."""

import numpy as np

from tallywalk.jit import kernel
from tallywalk.model.factors import Array, Tables
from tallywalk.model.flat import joined, stored_entries

BLOCK = 1024  # states, whose totals stay in the cache


class Totaller:
    """`Tables.total`, compiled. It is quickest on uint16 `states[state, variable]` that are stored by variable."""

    def __init__(self, tables: Tables) -> None:
        entries, offsets = stored_entries(tables, np.float64)
        shapes = [np.array(array.shape) for array in tables.arrays]
        sizes = joined(shapes[number] for number in tables.ids.tolist())
        self._packed = np.array(tables.starts), np.array(tables.variables), sizes, offsets[tables.ids], entries

    def __call__(self, states: Array) -> Array:
        totals = np.zeros(len(states))
        _add_tables(*self._packed, np.ascontiguousarray(states.T, np.uint16), np.zeros(BLOCK, np.uint32), totals)
        return totals


@kernel
def _add_tables(
    starts: Array, variables: Array, sizes: Array, offsets: Array, entries: Array, x: Array, places: Array, out: Array
) -> None:
    for first in range(0, len(out), BLOCK):
        totals = out[first : first + BLOCK]
        for table in range(len(offsets)):
            for state in range(len(totals)):
                places[state] = 0
            for axis in range(starts[table], starts[table + 1]):
                values, size = x[variables[axis], first : first + BLOCK], np.uint32(sizes[axis])
                for state in range(len(totals)):
                    places[state] = places[state] * size + values[state]
            own = entries[offsets[table] :]
            for state in range(len(totals)):
                totals[state] += own[places[state]]
