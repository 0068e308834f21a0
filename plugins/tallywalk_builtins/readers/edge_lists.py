"""Edge lists: on each line two labels, and then a weight or NetworkX's dict of attributes, if any."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tallywalk import SpecError
from tallywalk_builtins.readers.graphs import GraphBuilder, vertices_of
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.values import INTEGER, check_option, number, shown

if TYPE_CHECKING:
    import networkx

LONGEST_DICT = 10_000


def read_edge_list(
    path: Path, loops: str = "refuse", directed: bool = False, header: bool | None = None
) -> "networkx.Graph":
    check_option("header", header, (True, False, None))
    builder = GraphBuilder(loops, directed)
    with Lines(path) as lines:
        if header is None:
            _refuse_likely_header(lines)
        skipped = 1 if header else 0
        vertices = vertices_of(label for words in _rows(lines, skipped) for label in words[:2])
        if not vertices:
            raise SpecError("the file lists no edges")
        builder.add_vertices(vertices.values())
        for words in _rows(lines, skipped):
            builder.add_edge(vertices[words[0]], vertices[words[1]], _attributes(words[2:]))
    return builder.graph


def _rows(lines: Lines, skipped: int) -> Iterator[list[str]]:
    bare = (lines.line.partition("#")[0].split() if "#" in lines.line else words for words in lines)
    for words in islice((words for words in bare if words and words[0][0] != "%"), skipped, None):
        if len(words) < 2 or words[0][-1] in ",;" or words[1] in (",", ";"):
            hint = "If commas or semicolons part the columns, write `format: csv` and `as: graph` beside `file:`."
            raise SpecError("this line is not understood: expected two labels parted by blanks", hint=hint)
        yield words


def _refuse_likely_header(lines: Lines) -> None:
    """A title or column names, read as an edge, would change the count without a sign."""
    rows = _rows(lines, 0)
    first = next(rows, None)
    if first is None or all(map(INTEGER.fullmatch, first[:2])):
        return
    place = lines.place()
    numeric = (bool(INTEGER.fullmatch(u) and INTEGER.fullmatch(v)) for u, v, *_ in rows)
    named = [word.lower() for word in first[:2]] in (["source", "target"], ["from", "to"])
    if named or (next(numeric, False) and all(numeric)):
        hint = "Write `header: true` beside `file:` to skip it, or `header: false` if it is an edge."
        raise SpecError("the first line looks like a header", place, hint)


def _attributes(words: list[str]) -> dict[str, Any] | None:
    if not words or words == ["{}"]:
        return None
    if len(words) == 1 and words[0][0] != "{":
        return {"weight": number(words[0], "the third column, an edge's weight,")}
    text = " ".join(words)
    if text[0] == "{" and len(text) <= LONGEST_DICT:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            if isinstance(attributes := ast.literal_eval(text), dict):
                return attributes
    raise SpecError(f"after two labels, expected one number or a dict such as {{'weight': 2}}, not {shown(text)}")
