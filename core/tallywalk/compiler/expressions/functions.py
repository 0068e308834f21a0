"""The functions that an expression can call, on plain values."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from tallywalk import limits
from tallywalk.compiler.expressions import arithmetic, draws, numbers
from tallywalk.compiler.expressions.containers import hashable, is_graph, items_of, plain
from tallywalk.compiler.expressions.generators import SIZES, generator
from tallywalk.compiler.expressions.graphs import build_graph
from tallywalk.compiler.expressions.numbers import integer, number
from tallywalk.compiler.expressions.source import show, suggest
from tallywalk.compiler.expressions.work import ITEM, LimitError, foresee, spend, weigh
from tallywalk.contract.registry import registry
from tallywalk.errors import SpecError

ON_FLOATS = ("lgamma", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh")


def _visited(values: Any, steps: int = 2) -> Any:
    values = items_of(values)
    spend(steps * len(values))
    return values


def _rows(rows: Iterable[tuple[Any, ...]], count: int, width: int) -> list[Any]:
    spend(count * (ITEM + width) + width)
    return weigh(list(rows))


def _range(*bounds: Any) -> range:
    values = range(*map(integer, bounds))
    if values[limits.WORK :]:
        raise LimitError(f"this range is too large: the limit is {limits.WORK:,} values")
    spend(len(values) * (max(values.start.bit_length(), values.stop.bit_length()) // 48))
    return values


def _length(values: Any) -> int:
    return len(values if isinstance(values, set | Mapping) or is_graph(values) else items_of(values))


def _extreme(pick: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(first: Any, *others: Any, **options: Any) -> Any:
        if set(options) - {"default"}:
            raise SpecError(f"{pick.__name__} takes only the keyword 'default'", hint="Compare (key, value) pairs.")
        return pick(weigh((first, *others) if others else _visited(first)), **options)

    return extreme


def _sorted(values: Any, reverse: Any = False) -> list[Any]:
    return sorted(weigh(_visited(values, 2 * ITEM)), reverse=bool(reverse))


def _zip(*columns: Any) -> list[Any]:
    lists = list(map(items_of, columns))
    return _rows(zip(*lists), min(map(len, lists), default=0), len(lists))


def _enumerate(values: Any, start: Any = 0) -> list[Any]:
    values = items_of(values)
    return _zip(_range(start, start + len(values)), values)


def _product(*factors: Any, repeat: Any = 1) -> list[Any]:
    spend(ITEM * len(factors) * max(integer(repeat), 0))
    lists = [_visited(factor, ITEM) for factor in factors]
    count = arithmetic.power(math.prod(map(len, lists)), max(repeat, 0))
    foresee(count)
    return _rows(itertools.product(*lists, repeat=repeat), count, len(lists) * repeat)


def _combinations(values: Any, r: Any) -> list[Any]:
    values = _visited(values, ITEM)
    count = arithmetic.comb(len(values), r)
    return _rows(itertools.combinations(values, r), count, r) if count else []


def _permutations(values: Any, r: Any = None) -> list[Any]:
    values = _visited(values, ITEM)
    r = len(values) if r is None else r
    count = arithmetic.comb(len(values), r) and arithmetic.comb(len(values), r) * arithmetic.factorial(r)
    return _rows(itertools.permutations(values, r), count, r) if count else []


def _dict(pairs: Any = (), /, **entries: Any) -> dict[Any, Any]:
    _visited(pairs, 2 * ITEM)
    rows: Any = pairs if isinstance(pairs, Mapping) else map(items_of, items_of(pairs))
    return dict(rows, **entries)


def _rounding(whole: Callable[[Any], int]) -> Callable[[Any], int]:
    def rounded(value: Any) -> int:
        if isinstance(value, str) and whole is int:
            return int(value)
        fraction = numbers.exact(number(value))
        return whole(float(value) if fraction is None else fraction)

    return rounded


def _on_floats(function: Callable[..., float]) -> Callable[..., float]:
    def call(*values: Any) -> float:
        try:
            return function(*(float(number(value)) for value in values))
        except ValueError:
            raise SpecError(f"{function.__name__}({', '.join(map(show, values))}) has no value") from None

    return call


def all_different(*arguments: Any) -> bool:
    values = _visited(arguments[0] if len(arguments) == 1 else arguments, ITEM)
    return len(set(map(hashable, weigh(values)))) == len(values)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "range": _range,
    "len": _length,
    "sum": lambda values, start=0: arithmetic.total(start, *_visited(values, ITEM)),
    "prod": lambda values, start=1: arithmetic.product(start, *_visited(values, ITEM)),
    "min": _extreme(min),
    "max": _extreme(max),
    "abs": arithmetic.absolute,
    "all": lambda values: all(_visited(values)),
    "any": lambda values: any(_visited(values)),
    "sorted": _sorted,
    "reversed": lambda values: list(reversed(_visited(values, ITEM))),
    "zip": _zip,
    "enumerate": _enumerate,
    "list": lambda values=(): list(_visited(values, ITEM)),
    "tuple": lambda values=(): weigh(tuple(_visited(values, ITEM))),
    "set": lambda values=(): set(map(hashable, weigh(_visited(values, 2 * ITEM)))),
    "dict": _dict,
    "int": _rounding(int),
    "floor": _rounding(math.floor),
    "ceil": _rounding(math.ceil),
    **{name: _on_floats(getattr(math, name)) for name in ON_FLOATS},
    "choices": draws.choices,
    "uniform": draws.uniform,
    "normal": draws.normal,
    "product": _product,
    "combinations": _combinations,
    "permutations": _permutations,
    "accumulate": lambda values: list(itertools.accumulate(_visited(values, 2 * ITEM), arithmetic.add)),
    "exp": arithmetic.exp,
    "log": arithmetic.log,
    "sqrt": arithmetic.sqrt,
    "comb": arithmetic.comb,
    "factorial": arithmetic.factorial,
    "all_different": all_different,
    "graph": build_graph,
}
# What to write for Python's functions and methods that the language lacks.
INSTEAD = {
    "items": "Loop over the keys: `for key in table`, and then `table[key]`.",
    "keys": "Loop over the dict itself: `for key in table`.",
    "values": "Write `[table[key] for key in table]`.",
    "get": "Write `table[key] if key in table else DEFAULT`.",
    "count": "Write `sum(item == value for item in items)`.",
    "has_edge": "Write `(u, v) in G.edges`.",
    "number_of_nodes": "Write `len(G.nodes)`.",
    "number_of_edges": "Write `len(G.edges)`.",
    "bool": "Write `a != 0`.",
    "float": "Leave it out: `/` never rounds to a whole number.",
    "pow": "Write `a ** b`.",
    "round": "Write `floor(a + 0.5)`.",
    "mean": "It is for `derived`. Elsewhere, write `sum(values) / len(values)`.",
}


@cache
def _guarded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        spend(ITEM)
        try:
            result = function(*arguments, **options)
        except SpecError:
            raise
        except Exception as error:  # a plugin may raise anything on arguments that it did not expect
            raise SpecError(f"{name} failed: {type(error).__name__}: {error}"[:300]) from None
        return list(result) if hasattr(result, "__next__") else plain(result)

    return call


def function_named(name: str) -> Callable[..., Any]:
    plugins = registry().functions
    if name in FUNCTIONS or name in SIZES:
        return FUNCTIONS.get(name) or generator(name)
    try:
        return _guarded(name, plugins.require(name))
    except SpecError as error:
        known = [*FUNCTIONS, *registry().factors, *plugins, *SIZES]
        hint = INSTEAD.get(name) or suggest(name, known, "The functions are")
        faults = [f"It may be missing because {fault}" for fault in registry().faults]
        raise SpecError(error.cause, hint="\n".join([hint, *faults])) from None
