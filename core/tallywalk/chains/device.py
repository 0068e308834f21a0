"""Where kernels run and arrays live."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tallywalk.chains.kernels.join import join_until_uneven
from tallywalk.model.factors import Array

CACHE_LINE = 64


class Device:
    """The CPU. Another device overrides what differs."""

    name = "cpu"
    runs_plugins = True
    slice_work = 4e7  # how much work one call may do before the clock is checked
    batch_work = 3e5  # how much work a call needs to be worth its overhead
    most_replicas = 8  # in one population
    batch_bytes = 2e7

    def workspaces(self, tiles: int) -> int:
        return 1

    def zeros(self, shape: tuple[int, ...], dtype: type) -> Array:
        """Aligned to a cache line: otherwise half of all vector loads straddle two."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        buffer = np.zeros(size + CACHE_LINE, np.uint8)
        start = -buffer.__array_interface__["data"][0] % CACHE_LINE
        return buffer[start : start + size].view(dtype).reshape(shape)

    def fetch(self, array: Array) -> Array:
        """A NumPy array with the same contents, not to be written to."""
        return array

    def store(self, array: Array, values: Array) -> None:
        array[...] = values

    def add(self, array: Array, values: Array) -> None:
        """Add to `array[tile, row, lane]`. `values` has the same three axes, or length 1 in some."""
        array += values

    def run(self, kernel: Callable[..., None], *arguments: Any) -> None:
        kernel(*arguments)

    def join(self, *arguments: Any) -> int:
        """Run `join_until_uneven`, or any first part of it that reaches a mark."""
        return join_until_uneven(*arguments)


CPU = Device()
