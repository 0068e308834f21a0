"""The model counter Ganak (Sharma, Roy, Soos and Meel 2019) as an engine."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tallywalk import Engine

if TYPE_CHECKING:
    from tallywalk import Evidence, Part, Query


def start(part: "Part", query: "Query") -> Iterator["Evidence"]:
    from tallywalk_builtins.ganak import counting  # late, since listing the plugins must not wait for Numba

    return counting.start(part, query)


engine = Engine(start, "exact", projects=True)
