"""From the labels in a file to vertices."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from tallywalk import SpecError
from tallywalk_builtins.readers.graphs import check_vertex_count
from tallywalk_builtins.readers.values import INTEGER, check_option, shown

WHOLE_LABEL = re.compile(rf"{INTEGER.pattern}(?:\.0|\.00)?")  # a table of floats writes vertex 7 as 7.0


def vertices_of(labels: Iterable[str], kind: str | None = None) -> dict[str, Any]:
    """The vertex for each label, in order of first use: integers if all of them are, or else text.

    `kind` is the option `labels`, which says whether `07` and `7` are two vertices or one.
    """
    check_option("labels", kind, ("text", "numbers", None))
    distinct: dict[str, None] = {}
    for label in labels:
        if label not in distinct:
            distinct[label] = None
            check_vertex_count(len(distinct))
    text = next((label for label in distinct if not WHOLE_LABEL.fullmatch(label)), None)
    if kind == "numbers" and text is not None:
        raise SpecError(f"the label {shown(text)} is not a whole number")
    if kind == "text" or text is not None:
        return {label: unicodedata.normalize("NFC", label) for label in distinct}  # an accent has two spellings
    digits = {label: label.partition(".")[0] for label in distinct}
    spellings: dict[int, str] = {}
    for word in digits.values() if kind is None else ():
        if (other := spellings.setdefault(int(word), word)) != word:
            hint = "Write `labels: text` beside `file:` to keep them apart, or `labels: numbers` to make them one."
            raise SpecError(f"the labels {shown(other)} and {shown(word)} may be two vertices or one", hint=hint)
    return {label: int(word) for label, word in digits.items()}


def declared_vertices(labels: Iterable[str]) -> dict[str, Any]:
    """For a format that declares each vertex, where two spellings of a number are two vertices."""
    distinct = dict.fromkeys(labels)
    vertices = vertices_of(distinct, "numbers" if all(map(WHOLE_LABEL.fullmatch, distinct)) else "text")
    return vertices if len(set(vertices.values())) == len(vertices) else {label: label for label in vertices}
