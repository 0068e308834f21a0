"""JSON, as plain data or as a graph."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from tallywalk import Place, SpecError, limits
from tallywalk_builtins.readers.graphs import GraphOptions
from tallywalk_builtins.readers.json_graphs import json_graph
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.matrices import adjacency_graph, adjacency_question, may_be_adjacency
from tallywalk_builtins.readers.values import check_option, real, shown


def read_json(
    path: Path, as_: str = "data", loops: str = "refuse", directed: bool | None = None, multigraph: bool | None = None
) -> Any:
    check_option("as", as_, ("data", "graph", "edges", "adjacency"))
    options, lines = GraphOptions(loops, directed, multigraph), Lines(path, separators=",:[{")
    constant = _real if as_ in ("data", "adjacency") else float  # NaN in an attribute stops only a spec that uses it
    try:
        data = json.loads(lines.text, object_pairs_hook=_object, parse_float=_real, parse_constant=constant)
    except json.JSONDecodeError as error:
        place = Place(lines.file, error.lineno, error.colno, lines.place(error.lineno).text)
        raise SpecError(f"the file is not valid JSON: {error.msg}", place) from None
    except ValueError:
        raise SpecError("an integer has too many digits") from None
    except RecursionError:
        raise _too_deep() from None
    _check_depth(data)
    if as_ == "data":
        return data
    if as_ == "graph" and may_be_adjacency(data):
        raise adjacency_question("`as: edges`")
    return (adjacency_graph if as_ == "adjacency" else json_graph)(data, options)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise SpecError(f"duplicate key {shown(Counter(key for key, _ in pairs).most_common(1)[0][0])}")
    return result


def _real(word: str) -> float:
    return real(word, "a value")


def _check_depth(data: Any) -> None:
    level = [data]
    for _ in range(limits.JSON_DEPTH + 1):
        containers = (
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        )
        level = [child for container in containers for child in container]
    if level:
        raise _too_deep()


def _too_deep() -> SpecError:
    return SpecError(f"the data is nested deeper than the limit of {limits.JSON_DEPTH} levels")
