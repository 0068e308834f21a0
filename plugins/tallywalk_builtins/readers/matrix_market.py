"""Matrix Market, as a graph or as a matrix.

SciPy's reader is not used: it reads `1,5` as 1, skips surplus columns and adds up repeated entries, all in silence.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tallywalk import Reading, SpecError, limits
from tallywalk_builtins.readers.graphs import GraphBuilder, GraphOptions, sides
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.values import Number, check_option, count, index, integer, number

BANNER = re.compile(r"\s*%+\s*MatrixMarket\b", re.IGNORECASE)
FIELDS = ("real", "double", "integer", "unsigned-integer", "pattern")
MIRROR_SIGNS = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}

Entry = tuple[int, int, Number]  # row and column from 1


@dataclass(frozen=True)
class _Header:
    is_dense: bool
    field: str
    mirror_sign: int  # an entry times this is its mirror image, which is not listed; 0 if all entries are
    height: int
    width: int
    entries: int


def read_matrix_market(
    path: Path,
    as_: str | None = None,
    loops: str = "refuse",
    directed: bool = False,
    multigraph: bool | None = None,
    bipartite: bool | None = None,
    zeros: str | None = None,
) -> Reading:
    """Unless `as_` says otherwise, a list of coordinates is a graph and an array is a matrix."""
    check_option("as", as_, ("graph", "matrix", None))
    check_option("bipartite", bipartite, (True, None))
    check_option("zeros", zeros, ("keep", "drop", None))
    options = GraphOptions(loops, directed, multigraph)
    with Lines(path) as lines:
        content = (words for words in lines if words[0][0] != "%")
        header = _header(lines, content)
        entries = _entries(header, content)
        if as_ == "matrix" or (as_ is None and header.is_dense):
            return Reading(_matrix(header, entries))
        return _graph(header, entries, options, bipartite or header.height != header.width, zeros)


def _header(lines: Lines, content: Iterator[list[str]]) -> _Header:
    next(iter(lines), None)
    banner = BANNER.match(lines.line)
    match lines.line[banner.end() :].lower().split() if banner else []:
        case ["matrix", "coordinate" | "array" as layout, field, symmetry] if symmetry in MIRROR_SIGNS:
            is_dense, sign = layout == "array", MIRROR_SIGNS[symmetry]
        case _:
            raise SpecError("expected a banner such as `%%MatrixMarket matrix coordinate real general`")
    if field not in FIELDS or (is_dense and field == "pattern"):
        raise SpecError(f"the entries must be real, integer or, with coordinates, pattern; not {field[:20]}")
    sizes = next(content, [])
    if len(sizes) != (2 if is_dense else 3):
        raise SpecError(f"expected the sizes, as `ROWS COLUMNS{'' if is_dense else ' ENTRIES'}`")
    height, width = (count(word, "a side of the matrix", limits.FILE_VERTICES) for word in sizes[:2])
    if sign and height != width:
        raise SpecError(f"a {symmetry} matrix must be square")
    entries = sizes[2] if not is_dense else str(height * (height + sign) // 2 if sign else height * width)
    return _Header(is_dense, field, sign, height, width, count(entries, "the number of entries", limits.FILE_ITEMS))


def _entries(header: _Header, content: Iterator[list[str]]) -> Iterator[Entry]:
    """As listed. An array runs down each column, from the diagonal if the rest is mirrored."""
    sign, parse = header.mirror_sign, integer if "integer" in header.field else number
    form = "VALUE" if header.is_dense else "ROW COLUMN" if header.field == "pattern" else "ROW COLUMN VALUE"
    length = len(form.split())
    columns = range(1, header.width + 1)
    cells = ((i, j) for j in columns for i in range(j + (sign < 0) if sign else 1, header.height + 1))
    for listed in range(header.entries):
        if (words := next(content, None)) is None:
            raise SpecError(f"the file ends after {listed} of its {header.entries} entries; is it truncated?")
        if len(words) != length:
            raise SpecError(f"this line is not understood: expected `{form}`")
        if header.is_dense:
            i, j = next(cells)
        else:
            i, j = index(words[0], "row", 1, header.height), index(words[1], "column", 1, header.width)
        yield i, j, 1 if header.field == "pattern" else parse(words[-1], "an entry")
    if next(content, None):
        raise SpecError(f"the file goes on after its {header.entries} entries")


def _matrix(header: _Header, entries: Iterator[Entry]) -> list[list[Number]]:
    if header.height * header.width > limits.FILE_ITEMS:
        raise SpecError(f"written out, the matrix has more than the limit of {limits.FILE_ITEMS:,} entries")
    rows: list[list[Number]] = [[0] * header.width for _ in range(header.height)]
    for i, j, value in entries:
        if rows[i - 1][j - 1]:
            hint = "Some programs add the two and some keep the last. Save it again with each entry once."
            raise SpecError(f"row {i}, column {j} has an entry already", hint=hint)
        rows[i - 1][j - 1] = value
        if header.mirror_sign and i != j:
            rows[j - 1][i - 1] = header.mirror_sign * value
    return rows


def _graph(
    header: _Header, entries: Iterator[Entry], options: GraphOptions, bipartite: bool, zeros: str | None
) -> Reading:
    builder, sign = GraphBuilder(options), header.mirror_sign
    rows, columns = range(1, header.height + 1), range(1, header.width + 1)
    builder.add_vertices(sides(rows, columns) if bipartite else rows)
    for i, j, value in entries:
        if value == 0 and zeros != "keep":
            if header.is_dense or zeros == "drop":
                continue
            hint = "Write `zeros: keep` beside `file:` if it is an edge of weight 0, or `zeros: drop` if it is none."
            raise SpecError("this entry is listed, but is 0", hint=hint)
        is_mirrored = sign and i != j and (bipartite or options.directed or sign < 0)
        for u, v, weight in [(i, j, value), (j, i, sign * value)][: 2 if is_mirrored else 1]:
            start, end = (("left", u), ("right", v)) if bipartite else (u, v)
            builder.add_edge(start, end, None if header.field == "pattern" else {"weight": weight})
    return builder.reading(*["two sides"] * bipartite)
