"""What was read from a file, and how to say so in a line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tallywalk.compiler.expressions.containers import is_graph
from tallywalk.result import Result
from tallywalk.wording import counted


@dataclass(frozen=True, eq=False)
class Reading:
    """A reader may return this in place of the bare value, to say what it found, merged or left out.

    `competition` writes a result as the lines that the contests for this kind of file ask for.
    """

    value: Any
    remarks: Sequence[str] = ()
    competition: Callable[[Result], list[str]] | None = None

    def __str__(self) -> str:
        return ", ".join([*_size(self.value), *self.remarks]) or "read"


def _size(value: Any) -> list[str]:
    if is_graph(value):
        vertices = "1 vertex" if len(value) == 1 else f"{len(value):,} vertices"
        return [vertices, counted(value.number_of_edges(), "directed edge" if value.is_directed() else "edge")]
    if type(value) is list and value and all(type(row) is list and len(row) == len(value[0]) for row in value):
        return [counted(len(value), "row"), counted(len(value[0]), "column")]
    return [counted(len(value), "item")] if type(value) in (list, dict) else []
