"""Params: what each is defined as, and their evaluation in order."""

import re
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tallywalk.compiler.expressions.compiler import Scope
from tallywalk.compiler.expressions.containers import is_graph
from tallywalk.compiler.expressions.evaluation import evaluate
from tallywalk.compiler.expressions.numbers import from_fraction
from tallywalk.compiler.expressions.source import Expression, show
from tallywalk.compiler.files import read_data
from tallywalk.compiler.reading import Reading
from tallywalk.compiler.spec.document import QUOTE_IT, Node, parse_yaml
from tallywalk.errors import Place, SpecError

FILE_NAME = re.compile(r"[\w./-]+\.[a-z]+")
COMPREHENSION = re.compile(r"\sfor\s")


@dataclass(frozen=True, eq=False)
class DataFile:
    path: Path
    options: Mapping[str, Any]
    spec_folder: Path | None  # of the spec that names it; None if the user gave it

    @cached_property
    def reading(self) -> Reading:
        return read_data(self.path, **self.options)


@dataclass(frozen=True, eq=False)
class Literal:
    value: Any


@dataclass(frozen=True, eq=False)
class Param:
    """`source` is None for a param that has no value yet."""

    source: Expression | DataFile | Literal | None
    place: Place | None

    @property
    def names(self) -> tuple[str, ...]:
        return self.source.names if isinstance(self.source, Expression) else ()

    def evaluate(self, earlier: Mapping[str, Any]) -> Any:
        if isinstance(self.source, Expression):
            return evaluate(self.source, Scope(earlier))
        if not isinstance(self.source, DataFile):
            return self.source and self.source.value
        try:
            return self.source.reading.value
        except SpecError as error:
            raise error.at(self.place) from None


def written_param(node: Node, folder: Path) -> Param:
    if isinstance(node.value, str):
        return Param(node.expression(), node.place)
    if node.style == "flow" and not (isinstance(node.value, dict) and {"file", "data"} & set(node.value)):
        is_mapping = isinstance(node.value, dict)
        for part in node.parts.values() if is_mapping else node.parts:
            is_set = is_mapping and part.value is None and not part.text
            if is_set or (isinstance(part.value, str) and not part.style and COMPREHENSION.search(part.value)):
                cause = f"YAML reads this as a {'mapping' if is_mapping else 'list of text'}, not as an expression"
                raise SpecError(cause, node.place, QUOTE_IT)
    return Param(_source(node.value, folder, node.place), node.place)


def given_param(name: str, value: Any) -> Param:
    """From Python or the command line. Text is an expression, and a path is relative to the working directory."""
    origin = f"param {name}"
    if isinstance(value, str):
        expression = Expression.outside_file(value, origin)
        return Param(expression, expression.place)
    place = Place(origin)
    try:
        return Param(_source({"file": value} if isinstance(value, PathLike) else _plain(value), None, place), place)
    except SpecError as error:
        raise error.at(place) from None
    except RecursionError:
        raise SpecError("this value is nested too deeply", place) from None


def _source(value: Any, folder: Path | None, place: Place) -> DataFile | Literal | None:
    if isinstance(value, dict) and "file" in value:
        options = {str(key): option for key, option in value.items() if key != "file"}
        if not isinstance(value["file"], str | PathLike):
            raise SpecError(f"file must be a path, not {show(value['file'])}", place)
        return DataFile(Path(folder or "", value["file"]), options, folder)
    if isinstance(value, dict) and list(value) == ["data"]:
        return Literal(value["data"])
    return None if value is None else Literal(value)


def _plain(value: Any) -> Any:
    """A caller's value in the types that expressions know."""
    if isinstance(value, Decimal) and not value.is_finite():
        return float(value)
    if isinstance(value, Fraction | Decimal):
        return from_fraction(Fraction(value))
    if is_graph(value):
        return _plain_graph(value)
    if hasattr(value, "__array__"):
        if any(list(axis) != list(range(len(axis))) for axis in getattr(value, "axes", ())):
            hint = "Give .to_dict() to look values up by label, or .to_numpy() to take them by position."
            raise SpecError(f"this {type(value).__name__} has labels, and they are not its positions", hint=hint)
        array = np.asarray(value)
        if array.dtype.kind == "f" and array.dtype != np.float64:  # by way of text, so that a float32 0.1 stays 0.1
            array = array.astype(str).astype(np.float64)
        return array if array.dtype.kind in "biuf" and array.ndim else _plain(array.tolist())
    if type(value) is dict:
        return {_plain(key): _plain(each) for key, each in value.items()}
    if type(value) in (list, tuple, set):
        return value if set(map(type, value)) <= {int, float, bool, str} else type(value)(map(_plain, value))
    return _plain(list(value)) if isinstance(value, Iterator | KeysView | ValuesView | ItemsView) else value


def _plain_graph(graph: Any) -> Any:
    """The graph itself, or a copy without NumPy's scalars if they are among its vertices or attributes."""
    vertices = graph.nodes(data=True)
    edges = graph.edges(keys=True, data=True) if graph.is_multigraph() else graph.edges(data=True)
    kinds = {type(each) for *names, data in chain(vertices, edges) for each in (*names, *data.values())}
    if not any(issubclass(kind, np.generic) for kind in kinds):
        return graph
    copy = type(graph)()
    copy.add_nodes_from(map(_plain, vertices))
    copy.add_edges_from(map(_plain, edges))
    return copy


def parse_setting(setting: str) -> tuple[str, Any]:
    """`NAME=VALUE`, with VALUE read as YAML. What YAML would break up or refuse is kept whole, as an expression."""
    name, equals, text = (part.strip() for part in setting.partition("="))
    if not (name and equals and text):
        raise SpecError(f"--set needs NAME=VALUE, not {show(setting)}", hint="For example: --set q=5")
    try:
        node = parse_yaml(text, f"--set {name}")
        written_param(node, Path())
    except SpecError:
        if re.match(r"\{\s*(file|data)\b", text):
            raise
        return name, text
    return name, node.value


def evaluate_params(
    params: Mapping[str, Param], known: Mapping[str, Any], wanted: Iterable[str] | None = None
) -> dict[str, Any]:
    """The values in order, taking those in `known` as they are. With `wanted`, only those and what they read."""
    needed = set(params if wanted is None else wanted)
    for name in reversed(list(params)):
        if name in needed:
            needed.update(params[name].names)
    values: dict[str, Any] = {}
    for name, param in params.items():
        if name not in needed:
            continue
        if param.source is None:
            hint = f"Give it under params, as `{name}: ...`, or with --set {name}=..."
            raise SpecError(f"the param '{name}' has no value", param.place, hint)
        try:
            values[name] = known[name] if name in known else param.evaluate(values)
        except SpecError as error:
            if later := [each for each in param.names if each in params and error.cause == f"unknown name '{each}'"]:
                hint = f"A param sees only those above it. Give '{later[0]}' before '{name}'."
                raise SpecError(error.cause, error.place, hint) from None
            if isinstance(param.source, Expression) and FILE_NAME.fullmatch(param.source.text):
                hint = f"{error.hint}\nTo read a file, write {{file: {param.source.text}}}.".strip()
                raise SpecError(error.cause, error.place, hint) from None
            if isinstance(param.source, Expression) and error.cause == f"unknown name '{param.source.text}'":
                hint = f"{error.hint}\nFor the text itself, write {{data: {param.source.text}}}.".strip()
                raise SpecError(error.cause, error.place, hint) from None
            raise
    return values
