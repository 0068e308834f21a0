"""NumPy's .npy, as an array or as a graph. Only numbers are read, so nothing is ever unpickled."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tallywalk import Reading, SpecError, limits
from tallywalk_builtins.readers.graphs import GraphBuilder, GraphOptions
from tallywalk_builtins.readers.matrices import adjacency_graph, adjacency_question
from tallywalk_builtins.readers.values import check_option


def read_npy(
    path: Path, as_: str = "array", loops: str = "refuse", directed: bool | None = None, multigraph: bool | None = None
) -> Reading:
    check_option("as", as_, ("array", "graph", "edges", "adjacency"))
    options, array = GraphOptions(loops, directed, multigraph), _array(path)
    if as_ == "array":
        return Reading(array if array.ndim else array.item(), [f"an array of shape {array.shape}"])
    if as_ == "graph" and array.shape in ((2, 2), (3, 3)):
        raise adjacency_question("`as: edges`")
    if as_ == "edges" or (as_ == "graph" and array.shape[1:] in ((2,), (3,))):
        return _edges(array, GraphBuilder(options))
    return adjacency_graph(array.tolist(), options)


def _array(path: Path) -> NDArray[Any]:
    try:
        with warnings.catch_warnings(action="ignore"):
            mapped = np.lib.format.open_memmap(path, mode="r")  # mapping allocates nothing, whatever the header says
    except Exception as error:  # the header is a Python literal, and a damaged one fails in many ways
        raise SpecError(f"the file is not a whole .npy array of numbers: {str(error)[:200]}") from None
    if mapped.dtype.kind not in "biuf" or mapped.itemsize > 8:
        raise SpecError(f"the array must hold integers, floats or booleans, not {str(mapped.dtype)[:60]}")
    if max([mapped.size, *mapped.shape]) > limits.FILE_ITEMS:
        raise SpecError(f"the array has more than the limit of {limits.FILE_ITEMS:,} entries")
    if mapped.offset + mapped.nbytes != path.stat().st_size:
        raise SpecError("the file goes on after its array", hint="Save each array in a file of its own.")
    array = np.array(mapped, mapped.dtype.newbyteorder("="), order="C")
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise SpecError(f"the entry at {np.argwhere(np.isnan(array))[0].tolist()} is not a number (NaN)")
    is_short = array.dtype.kind == "f" and array.itemsize < 8
    return array.astype("S20").astype(np.float64) if is_short else array  # by way of text, a float32 0.1 stays 0.1


def _edges(array: NDArray[Any], builder: GraphBuilder) -> Reading:
    if array.shape[1:] not in ((2,), (3,)) or not (np.isfinite(array[:, :2]).all() and (array[:, :2] % 1 == 0).all()):
        raise SpecError("each row must be an edge: two whole numbers, and perhaps a weight")
    builder.add_vertices(list(map(int, np.unique(array[:, :2]))))
    for row in array:
        u, v, *weight = row.tolist()
        builder.add_edge(int(u), int(v), {"weight": weight[0]} if weight else None)
    return builder.reading()
