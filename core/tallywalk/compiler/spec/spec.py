"""The Spec: an outline with its params evaluated and checked."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tallywalk.compiler.expressions.arithmetic import log_of_weight
from tallywalk.compiler.expressions.compiler import Scope
from tallywalk.compiler.expressions.containers import items_of
from tallywalk.compiler.expressions.evaluation import evaluate
from tallywalk.compiler.expressions.numbers import exact, is_number
from tallywalk.compiler.expressions.source import FAILURES, as_spec_error, show, suggest
from tallywalk.compiler.expressions.work import LimitError, spend, working
from tallywalk.compiler.files import evidence_names
from tallywalk.compiler.spec.document import Node
from tallywalk.compiler.spec.outline import Outline
from tallywalk.compiler.spec.params import DataFile, evaluate_params, written_param
from tallywalk.contract.registry import registry
from tallywalk.contract.vetting import CORE_NAMES
from tallywalk.errors import Place, SpecError
from tallywalk.result import Result


@dataclass(frozen=True)
class Choice:
    """A reduction or an estimator as the spec asks for it. `kind` is None where the spec is silent."""

    kind: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    place: Place | None = None


@dataclass(frozen=True, eq=False)
class Spec:
    path: Path
    outline: Outline = field(repr=False)
    params: Mapping[str, Any] = field(repr=False)

    @staticmethod
    def of(path: Path, outline: Outline, known: Mapping[str, Any]) -> "Spec":
        """Evaluates the params that are not `known`, and checks what the spec requires of them."""
        with working():
            params = evaluate_params(outline.params, known)
            _check_requirements(outline, params)
        return Spec(path, outline, params)

    def with_params(self, /, **values: Any) -> "Spec":
        """The same spec with these params replaced, and those that read them evaluated again."""
        outline, changed = self.outline.with_params(values), set(values)
        for name, param in outline.params.items():
            if changed.intersection(param.names):
                changed.add(name)
        return Spec.of(self.path, outline, {name: value for name, value in self.params.items() if name not in changed})

    @property
    def name(self) -> str:
        return node.text if (node := self.outline.sections.get("name")) else self.path.stem

    @property
    def description(self) -> str:
        return node.text if (node := self.outline.sections.get("description")) else ""

    @property
    def files(self) -> list[DataFile]:
        return [param.source for param in self.outline.params.values() if isinstance(param.source, DataFile)]

    @property
    def readings(self) -> list[str]:
        """For each data file among the params, a line that says what was read."""
        return [f"{file.path.name}: {file.reading}" for file in self.files]

    @property
    def notes(self) -> tuple[str, ...]:
        """Evidence is never picked up unasked, but a file of it beside the model was probably meant."""
        if "evidence" not in self.outline.defaults:
            return ()
        names = (file.path.with_name(name) for file in self.files for name in evidence_names(file.path))
        return tuple(
            f"{path.name} was not used. To condition on it, add --evidence {path}." for path in names if path.is_file()
        )

    def competition(self) -> Callable[[Result], list[str]]:
        for file in self.files:
            if file.reading.competition:
                return file.reading.competition
        raise SpecError("the format competition is for a kind of file that has one, such as .cnf or .uai")

    @cached_property
    def epsilon(self) -> float | None:
        return self._accuracy("epsilon")

    @cached_property
    def delta(self) -> float | None:
        return self._accuracy("delta")

    @cached_property
    def expect(self) -> float | str | None:
        """None, "inconclusive", or ln Z."""
        node = self.outline.sections.get("expect")
        if node is None or node.value == "inconclusive":
            return node.value if node else None
        if log_z := node.get("log_z"):
            return self.option(log_z, "log_z must be a number", lambda value: float(value) < math.inf, float)
        return self.option(node, "expect must be a number, 0 or more", lambda z: 0 <= z < math.inf, log_of_weight)

    @cached_property
    def sweep(self) -> dict[str, list[Any]]:
        return sweep_of(self.path, self.outline, self.params)

    def check_runs(self) -> None:
        """Evaluate the params and `expect` of enough of the sweep's runs to use each of its values."""
        for number in range(max(map(len, self.sweep.values()), default=1)):
            run = {name: values[min(number, len(values) - 1)] for name, values in self.sweep.items()}
            try:
                _ = (self.with_params(**run) if run else self).expect
            except SpecError as error:
                if not run:
                    raise
                place = self.outline.sections["sweep"].place
                swept = ", ".join(f"{name} = {show(value)}" for name, value in run.items())
                raise SpecError(f"{error.cause}, in the run with {swept}", error.place or place, error.hint) from None

    @cached_property
    def estimator(self) -> Choice:
        kind, parts, place = self._section("estimator")
        options = {
            key: self.option(part, f"{key} must be a whole number, 1 or more", _is_count, int)
            for key, part in parts.items()
        }
        return Choice(kind, options, place)

    @cached_property
    def reduction(self) -> Choice:
        kind, parts, place = self._section("reduction")
        if kind == "vary":
            return Choice(kind, self._vary_options(parts, place), place)
        if kind is None or kind in CORE_NAMES["reduction"]:
            return Choice(kind, {}, place)
        try:
            registry().reductions.require(kind)
        except SpecError as error:
            raise error.at(place) from None
        with working():
            options = {key: written_param(part, self.path.parent).evaluate(self.params) for key, part in parts.items()}
        return Choice(kind, options, place)

    def option(self, node: Node, rule: str, holds: Callable[[Any], bool], convert: Callable[[Any], Any]) -> Any:
        """A number written as such or as an expression, which must meet `rule`."""
        with working():
            value = evaluate(node.expression(), Scope(self.params)) if isinstance(node.value, str) else node.value
        try:
            if is_number(value) and holds(value):
                return convert(value)
        except (ArithmeticError, ValueError):
            pass
        raise SpecError(f"{rule}, not {show(value)}", node.place)

    def _accuracy(self, key: str) -> float | None:
        node = (section := self.outline.sections.get("accuracy")) and section.get(key)
        return self.option(node, f"{key} must be between 0 and 1", lambda v: 0 < v < 1, float) if node else None

    def _section(self, key: str) -> tuple[str | None, dict[str, Node], Place | None]:
        """The kind, the options, and the place of a reduction or estimator."""
        if not (node := self.outline.sections.get(key)):
            return None, {}, None
        kind = node.get("kind") or node
        parts = {str(name): part for name, part in (node.parts or {}).items() if name not in ("kind", "order")}
        return kind.value, parts, kind.place

    def _vary_options(self, parts: dict[str, Node], place: Place | None) -> dict[str, Any]:
        if not parts:
            raise SpecError("vary needs 'param' and 'values'", place, "Write {kind: vary, param: ..., values: ...}.")
        name = parts["param"].value
        if not isinstance(name, str) or name not in self.params:
            hint = suggest(str(name), self.params, "The params are")
            raise SpecError(f"there is no param {show(name)} to vary", parts["param"].place, hint)
        values, own = _listed(parts["values"], self.path, self.params), self.params[name]
        if isinstance(parts["values"].value, list):
            with working():
                values = [written_param(part, self.path.parent).evaluate(self.params) for part in parts["values"].parts]
        if not values or not _same(values[-1], own):
            cause = f"values must end at {name}'s own value, {show(own)}"
            raise SpecError(cause, parts["values"].place, f"Write `{name}` as the last of them.")
        options = {"param": name, "values": [*values[:-1], own]}
        if "base" in parts:
            options["base"] = self.option(parts["base"], "base must be positive", lambda z: 0 < z < math.inf, _number)
        return options


def _is_count(value: Any) -> bool:
    return value == int(float(value)) and 1 <= value < 2**63


def _number(value: Any) -> int | float:
    """As an int where a float would overflow."""
    if isinstance(value, int | float):
        return value
    shift = max(0, int(value.log / math.log(2)) - 60)
    if value.log < 0 or shift > 10**7:
        raise OverflowError
    return int(math.exp(value.log - shift * math.log(2))) << shift


def _same(a: Any, b: Any) -> bool:
    """Equal, but for the rounding of an inexact number."""
    if isinstance(a, float) and isinstance(b, float) and None in (exact(a), exact(b)):
        return math.isclose(a, b, rel_tol=1e-12)
    a, b = (each.tolist() if isinstance(each, np.ndarray) else each for each in (a, b))
    if hasattr(a, "adj") and hasattr(b, "adj"):
        return a.adj == b.adj
    return bool(a == b)


def _listed(node: Node, path: Path, params: Mapping[str, Any]) -> list[Any]:
    """A YAML list, or the list that an expression or a data file gives."""
    with working():
        try:
            values = items_of(written_param(node, path.parent).evaluate(params))
            spend(100 * len(values))
            return list(values)
        except FAILURES as error:
            raise as_spec_error(error).at(node.place) from None


def _check_requirements(outline: Outline, params: Mapping[str, Any]) -> None:
    for message, expression in outline.require:
        read = [name for name in expression.names if name in params]
        try:
            if evaluate(expression, Scope(params)):
                continue
        except SpecError as error:  # a param of the wrong type fails the requirement; a slip in it is its own error
            if isinstance(error, LimitError) or not read or error.cause.startswith("unknown"):
                raise
        except ValueError:
            pass
        blamed = [name for name in read if name not in outline.defaults] or read
        hint = "; ".join(f"{name} is {show(params[name])}" for name in read)
        raise SpecError(message, outline.params[blamed[0]].place if blamed else expression.place, hint)


def sweep_of(path: Path, outline: Outline, known: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Each value is plain data, in the form that `load_spec` takes as a param."""
    sweep = {}
    for name, node in section.parts.items() if (section := outline.sections.get("sweep")) else ():
        if name not in outline.params:
            hint = suggest(name, outline.params, "The params are")
            raise SpecError(f"there is no param {show(name)} to sweep", node.key_place, hint)
        with working():
            params = evaluate_params(outline.params, known, written_param(node, path.parent).names)
        values = _listed(node, path, params)
        if not values:
            raise SpecError(f"the sweep of {name} has no values", node.place)
        if isinstance(node.value, str):
            sweep[name] = [{"data": v} if isinstance(v, str) else _plain_data(v, node) for v in values]
        else:
            sweep[name] = [_rooted(value, path) for value in values]
    return sweep


def _rooted(value: Any, path: Path) -> Any:
    is_file = isinstance(value, dict) and isinstance(value.get("file"), str)
    return {**value, "file": str(path.parent / value["file"])} if is_file else value


def _plain_data(value: Any, node: Node) -> Any:
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(_plain_data(each, node) for each in value)
    if not isinstance(value, int | float | str):
        hint = "Sweep a number that it is made from, or write a YAML list of expressions."
        raise SpecError(f"a sweep holds numbers, text and lists, not {show(value)}", node.place, hint)
    return float(value) if isinstance(value, float) else value
