"""The comments at the top of a KONECT edge list, which carry meaning: its kind, and perhaps its sizes."""

import re
from dataclasses import dataclass

from tallywalk import SpecError
from tallywalk_builtins.readers.lines import Lines

HEAD = re.compile(
    r"^[ \t]*%[ \t]*(?P<kind>a?sym|bip)\b[ \t]*(?P<weights>\w*).*"
    r"(?:\s*%[ \t]*(?P<sizes>[0-9]{1,18}[ \t]+[0-9]{1,18}[ \t]+[0-9]{1,18})[ \t]*$)?",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Konect:
    kind: str = ""  # sym, asym or bip; empty in any other edge list
    is_multigraph: bool = False
    sizes: tuple[int, ...] = ()  # the edges, and the vertices that each column numbers
    line_number: int = 0  # of the sizes


def read_konect(lines: Lines) -> Konect:
    if not (head := HEAD.search(lines.text[:2000])):
        return Konect()
    line_number = lines.text.count("\n", 0, head.end()) + 1
    if head["weights"] == "dynamic":
        raise SpecError("a dynamic KONECT network adds and removes edges, and is not one graph", lines.place(1))
    is_multigraph = head["weights"] == "positive" or head["weights"].startswith("multi")
    return Konect(head["kind"], is_multigraph, tuple(map(int, (head["sizes"] or "").split())), line_number)
