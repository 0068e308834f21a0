"""A spec before evaluation: its parts, parsed, and merged with those of the built-in that it extends."""

import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tallywalk.compiler.expressions.source import Expression, show, suggest
from tallywalk.compiler.files import read_text
from tallywalk.compiler.spec.document import Node, parse_yaml
from tallywalk.compiler.spec.params import Param, given_param, written_param
from tallywalk.compiler.spec.schema import check_schema
from tallywalk.contract.registry import registry
from tallywalk.errors import Place, SpecError

INHERITED = ("name", "description", "proposal", "reduction", "estimator")
SECTIONS = (*INHERITED, "accuracy", "expect", "sweep")


class Entry(NamedTuple):
    name: str
    expression: Expression


@dataclass(frozen=True, eq=False)
class Outline:
    params: Mapping[str, Param] = field(default_factory=dict)
    require: tuple[Entry, ...] = ()
    variables: tuple[Entry, ...] = ()
    let: tuple[Entry, ...] = ()
    constraints: tuple[Entry, ...] = ()
    weights: tuple[Entry, ...] = ()
    observables: tuple[Entry, ...] = ()
    derived: tuple[Entry, ...] = ()
    probabilities: tuple[Entry, ...] = ()
    initial: tuple[Entry, ...] = ()
    count_over: tuple[Entry, ...] | None = None
    added_variables: Place | None = None  # where a spec adds some to a built-in whose `count_over` it leaves alone
    sections: Mapping[str, Node] = field(default_factory=dict)  # the other top-level keys, as written
    defaults: frozenset[str] = frozenset()  # the params left as the built-in has them

    def with_params(self, values: Mapping[str, Any]) -> "Outline":
        for name in values:
            if name not in self.params:
                hint = suggest(name, self.params, "The params are") or "This spec has no params."
                raise SpecError(f"unknown param {show(name)}", hint=hint)
        given = {name: given_param(name, value) for name, value in values.items()}
        return replace(self, params={**self.params, **given}, defaults=self.defaults - set(values))

    def given(self, conditions: Sequence[str]) -> "Outline":
        """With more constraints, and without what they may make false: the start, `expect` and a `base`."""
        added = tuple(Entry("given", Expression.outside_file(text, "--given")) for text in conditions)
        sections = {key: node for key, node in self.sections.items() if key != "expect"}
        if (reduction := sections.get("reduction")) and reduction.get("base") and reduction.value["kind"] == "vary":
            parts = {key: part for key, part in reduction.parts.items() if key != "base"}
            sections["reduction"] = replace(reduction, parts=parts)
        return replace(self, constraints=self.constraints + added, initial=(), sections=sections)

    @property
    def is_plain(self) -> bool:
        """Whether it declares a chain and no target."""
        return "proposal" in self.sections and self.sections["proposal"].value.get("chain") == "plain"


def read_outline(path: Path, extending: tuple[str, ...] = ()) -> Outline:
    return parse_outline(read_text(path), path, extending)


def parse_outline(text: str, path: Path, extending: tuple[str, ...] = ()) -> Outline:
    root = parse_yaml(text, str(path))
    check_schema(root)
    state = root.get("state") or root
    own = Outline(
        {_checked_name(name, node): written_param(node, path.parent) for name, node in _parts(root.get("params"))},
        _entries(root.get("require"), "require"),
        _entries(state.get("variables"), "variables"),
        tuple(Entry(_checked_name(name, node), node.expression()) for name, node in _parts(root.get("let"))),
        _entries(state.get("constraints"), "constraint"),
        _entries(root.get("weight"), "weight"),
        _entries(root.get("observables"), "observable"),
        _entries(root.get("derived"), "derived"),
        _entries(root.get("probabilities"), "probability"),
        _entries(state.get("initial"), "initial"),
        _entries(shown, "count_over") if (shown := state.get("count_over")) else None,
        None,
        {key: node for key in SECTIONS if (node := root.get(key))},
    )
    if not (problem := root.get("problem")):
        return own
    try:
        if problem.value in extending:
            raise SpecError(f"the problem {problem.value} extends itself")
        base = builtin_outline(registry().problems.require(problem.value), (*extending, problem.value))
    except SpecError as error:
        raise error.at(problem.place) from None
    outline = extend(base, own, problem.place)
    _refuse_misspelt_params(own, base, outline)
    return outline


builtin_outline = cache(read_outline)


def extend(base: Outline, own: Outline, place: Place | None) -> Outline:
    """`place` is where the user names the built-in, which is where a missing param is reported."""
    for key in ("let", "observables", "derived", "probabilities"):
        for name, expression in getattr(own, key):
            if name in dict(getattr(base, key)):
                raise SpecError(f"the built-in already defines '{name}'", expression.place, "Choose another name.")
    defaults = {name: replace(param, place=place) for name, param in base.params.items() if name not in own.params}
    same_states = not (own.variables or own.constraints or own.weights)
    return Outline(
        {**own.params, **defaults},
        base.require + own.require,
        base.variables + own.variables,
        base.let + own.let,
        base.constraints + own.constraints,
        base.weights + own.weights,
        base.observables + own.observables,
        base.derived + own.derived,
        base.probabilities + own.probabilities,
        own.initial or (base.initial if same_states else ()),
        base.count_over if own.count_over is None else own.count_over,
        own.variables[0].expression.place if own.variables and own.count_over is None else None,
        {**{key: node for key, node in base.sections.items() if key in INHERITED}, **own.sections},
        frozenset(defaults),
    )


def _refuse_misspelt_params(own: Outline, base: Outline, outline: Outline) -> None:
    """A misspelt param would leave the default in force, and so give the answer to another question."""
    suspects = {
        name: meant for name in own.params if name not in base.params if (meant := _like(name, outline.defaults))
    }
    if not suspects:
        return
    entries = own.require + own.variables + own.let + own.constraints + own.weights + own.observables + own.initial
    entries += own.derived + own.probabilities + (own.count_over or ())
    used = {name for entry in entries for name in entry.expression.names}
    used.update(name for param in own.params.values() for name in param.names)
    used.update(*(_words(node.value) for key, node in own.sections.items() if key not in ("name", "description")))
    for name, meant in suspects.items():
        if name not in used:
            hint = f"Did you mean '{meant}'? If not, rename it or leave it out."
            raise SpecError(f"the problem has no param '{name}', and nothing uses it", own.params[name].place, hint)


def _like(name: str, names: frozenset[str]) -> str | None:
    """The one of `names` that it misspells, abbreviates, or has as one of its words."""
    name = name.lower()
    for other in sorted(names):
        known = other.lower()
        is_close = SequenceMatcher(None, name[:100], known).ratio() >= 0.7
        if is_close or known in name.split("_") or (len(name) >= 3 and known.startswith(name)):
            return other
    return None


def _words(value: Any) -> set[str]:
    """Every word in a YAML value, its keys included."""
    if isinstance(value, dict | list):
        return set().union(*map(_words, [*value, *value.values()] if isinstance(value, dict) else value))
    return set(re.findall(r"\w+", value)) if isinstance(value, str) else set()


def _parts(node: Node | None) -> Iterator[tuple[str, Node]]:
    return iter(node.parts.items() if node else ())


def _checked_name(name: str, node: Node) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        hint = "It is a keyword. Choose another name." if name.isidentifier() else "Use letters, digits and _."
        raise SpecError(f"{show(name)} cannot be a name in expressions", node.key_place, hint)
    return name


def _entries(node: Node | None, what: str) -> tuple[Entry, ...]:
    """From a mapping, a list or one expression."""
    if node is None:
        return ()
    if isinstance(node.value, dict):
        return tuple(Entry(str(name), part.expression()) for name, part in node.parts.items())
    if isinstance(node.value, list):
        return tuple(Entry(f"{what} {number}", part.expression()) for number, part in enumerate(node.parts, 1))
    return (Entry(what, node.expression()),)
