"""Looping over, indexing and searching plain values. An undirected edge is the same in either direction."""

import dataclasses
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from tallywalk.compiler.expressions.numbers import Ratio, exact, integer
from tallywalk.compiler.expressions.source import show, suggest
from tallywalk.compiler.expressions.work import derive, spend, weigh
from tallywalk.errors import SpecError

PARALLEL_EDGES = "In a multigraph, G.edges has (u, v, key) to tell parallel edges apart; G.edges() has (u, v)."
WORDS_ARE_TEXT = 'Words in a YAML list are text. For a list of expressions, quote the whole list: "[n, 2 * n]".'


class Edge(tuple[Any, ...]):
    """An undirected edge: its two ends, and perhaps its key and its data."""

    __slots__ = ()


class Listing(list[Any]):
    """A graph's vertices or edges: a list that is worth indexing for membership tests."""


class KeyedEdges(Listing):
    """A multigraph's edges. Their ends alone count as members too."""


def _members(listing: Listing) -> set[Any]:
    ends = (type(edge)(edge[:2]) for edge in listing) if isinstance(listing, KeyedEdges) else ()
    return {*listing, *ends}


def is_graph(value: Any) -> bool:
    """Whether it is a NetworkX graph, told without importing NetworkX."""
    return hasattr(value, "is_multigraph")


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def items_of(value: Any) -> Sequence[Any]:
    """What a loop visits. A set is sorted, so that a run repeats."""
    if isinstance(value, (list, tuple, range, str)):
        return value
    if isinstance(value, np.ndarray) and value.ndim:
        spend(4 * len(value))
        return value.tolist() if value.ndim == 1 else list(value)
    if isinstance(value, set | frozenset):
        spend(8 * len(value))
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    if isinstance(value, Mapping) or is_graph(value):
        spend(len(value))
        return list(value)
    hint = f"Write range({show(value)}) to count up to it." if type(value) is int else ""
    raise SpecError(f"expected a list, not {show(value)}", hint=hint)


def turned(key: Any) -> Any:
    """The same key with its undirected edges the other way round, or None if it has none."""
    if type(key) is Edge:
        return (key[1], key[0], *key[2:])
    if type(key) is tuple and Edge in map(type, key):
        return tuple(turned(part) if type(part) is Edge else part for part in key)
    return None


def _turned_keys(container: Any) -> dict[Any, Any]:
    spend(4 * len(container))
    return {other: key for key in container if isinstance(key, tuple) and (other := turned(key))}


def stored_key(container: Any, key: Any) -> Any:
    """The member of `container` that is `key` with its edges turned round, or None."""
    if not isinstance(key, tuple):
        return None
    if (other := turned(key)) and other in container:
        return other
    return derive(_turned_keys, container).get(key)


def item(container: Any, key: Any) -> Any:
    """`container[key]`. A tuple indexes nested lists one level at a time."""
    if type(key) is int and type(container) is list and -len(container) <= key < len(container):
        return container[key]
    if type(container) is dict or isinstance(container, Mapping):
        if key in container:
            return container[key]
        if (other := stored_key(container, key)) is None:
            raise SpecError(f"there is no key {show(key)} in {show(container)}")
        return container[other]
    if not isinstance(container, list | tuple | range | str | np.ndarray):
        raise SpecError(f"{show(container)} cannot be indexed")
    if isinstance(key, slice):
        part = container[key]
        spend(2 * len(part))
        return part
    if isinstance(key, tuple):
        if not isinstance(container, np.ndarray) and any(isinstance(part, slice) for part in key[:-1]):
            raise SpecError("only the last index of a nested list can be a slice", hint="Use a comprehension.")
        if isinstance(container, np.ndarray):
            return plain(container[tuple(part if isinstance(part, slice) else int(integer(part)) for part in key)])
        for part in key:
            container = item(container, part)
        return container
    if not -len(container) <= integer(key) < len(container):
        raise SpecError(f"index {show(key)} is out of range: there are {len(container)} items, counted from 0")
    return plain(container[int(key)])


def is_in(value: Any, container: Any) -> bool:
    if isinstance(container, range):
        return isinstance(value, int | float) and value % 1 == 0 and int(value) in container
    if is_graph(container):
        return value in container
    if isinstance(container, str):
        spend(len(container) // 8)
        return value in container
    if isinstance(container, Listing):
        container, value = derive(_members, container), tuple(value) if isinstance(value, list) else value
    if isinstance(container, set | frozenset | Mapping):
        return value in container or stored_key(container, value) is not None
    members = items_of(container)
    spend(len(members))
    if not isinstance(value, list | tuple):
        return value in members
    # YAML has no tuples, so a pair written in YAML is found by a pair written in an expression.
    rows = [tuple(each) if isinstance(each, list) else each for each in weigh(members)]
    value = tuple(value) if isinstance(value, list) else value
    return value in rows or ((other := turned(value)) is not None and other in rows) or value in map(turned, rows)


def not_in(value: Any, container: Any) -> bool:
    return not is_in(value, container)


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], bool]:
    def compared(a: Any, b: Any) -> bool:
        if type(a) is type(b) is int:
            return compare(a, b)
        if type(a) is Ratio or type(b) is Ratio:
            left, right = exact(a), exact(b)
            if left is not None and right is not None:
                return compare(left, right)
        if isinstance(a, (int, float)) and isinstance(b, (int, float)):
            return compare(a, b)
        a, b = (each.tolist() if isinstance(each, np.ndarray) else each for each in (a, b))
        try:
            return compare(weigh(a), b)
        except TypeError:
            hint = WORDS_ARE_TEXT if str in (type(a), type(b)) else "Only values of one kind have an order."
            raise SpecError(f"cannot compare {show(a)} with {show(b)}", hint=hint) from None

    return compared


equal, unequal = _comparison(operator.eq), _comparison(operator.ne)
less, at_most = _comparison(operator.lt), _comparison(operator.le)
greater, at_least = _comparison(operator.gt), _comparison(operator.ge)
COMPARISONS = frozenset({equal, unequal, less, at_most, greater, at_least})


@cache
def _public_fields(kind: Any) -> list[str]:
    is_dataclass = dataclasses.is_dataclass(kind)
    names = [each.name for each in dataclasses.fields(kind)] if is_dataclass else getattr(kind, "_fields", ())
    return [name for name in names if not name.startswith("_")]


def field(record: Any, name: str) -> Any:
    """A public field of a reader's record."""
    if name not in (names := _public_fields(record.__class__)):
        what = "this record" if names else show(record)
        raise SpecError(f"{what} has no attribute '{name}'", hint=suggest(name, names, "It has"))
    return plain(getattr(record, name))


def hashable(value: Any) -> Any:
    """The value with its lists made tuples, as an index, a vertex or a domain value must be."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list) or (type(value) is tuple and list in map(type, value)):
        return tuple(map(hashable, value))
    return plain(value)


def positions(domain: Sequence[Any]) -> dict[Any, int]:
    return {value: position for position, value in enumerate(domain)}
