"""Operators and functions on values that may depend on variables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from tallywalk.compiler.expressions import arithmetic, containers, logic, numbers
from tallywalk.compiler.expressions.containers import hashable
from tallywalk.compiler.expressions.functions import ON_FLOATS
from tallywalk.compiler.expressions.logic import ABSENT, Undefined
from tallywalk.compiler.expressions.source import show
from tallywalk.compiler.expressions.tables import axes_of, tabulate
from tallywalk.compiler.expressions.terms import Filtered, Operation, Shape, Sometimes, Term, Variables, apply
from tallywalk.compiler.expressions.work import ITEM, spend
from tallywalk.contract.extension import Factor
from tallywalk.errors import SpecError

# These only rearrange their arguments' items, so they work on lists of terms as they are.
REARRANGING = {
    "len",
    "list",
    "tuple",
    "reversed",
    "zip",
    "enumerate",
    "product",
    "combinations",
    "permutations",
    "dict",
}
ON_NUMBERS = {"abs", "exp", "log", "sqrt", "int", "floor", "ceil", "comb", "factorial", *ON_FLOATS}
# The operation on many terms that each stands for, and an item that leaves its result unchanged.
FOLDS: dict[str, tuple[Operation, Any]] = {
    "sum": (arithmetic.total, 0),
    "prod": (arithmetic.product, 1),
    "all": (logic.all_of, True),
    "any": (logic.any_of, False),
    "all_different": (logic.distinct, ABSENT),
    "max": (logic.largest, None),
    "min": (logic.smallest, None),
}


@dataclass(frozen=True, eq=False)
class FactorCall:
    name: str
    factor: Factor
    arguments: list[Any]
    options: dict[str, Any]


def lift(value: Any) -> Any:
    """One term for a container that has terms inside it. Any other value is returned as it is."""
    if type(value) is Term or isinstance(value, (int, float, str)):
        return value
    if isinstance(value, Variables):
        return lift(list(value.members.values()))
    if type(value) is Sometimes:
        return where_present(value, ABSENT)
    if not isinstance(value, list | tuple | dict):
        return value
    spend(2 * len(value))
    parts = [lift(each) for each in (value.values() if isinstance(value, dict) else value)]
    if Term not in map(type, parts):
        return value
    if isinstance(value, dict):
        return apply(logic.make_dict, [list(value), *parts])
    return apply(logic.make_list if isinstance(value, list) else logic.make_tuple, parts)


def compute(operation: Operation, *operands: Any) -> Any:
    """The result if the operands are plain, and otherwise its term."""
    lifted = [lift(operand) for operand in operands]
    return apply(operation, lifted) if Term in map(type, lifted) else operation(*operands)


def items_of(value: Any) -> Sequence[Any]:
    """What a loop visits. A list that depends on variables gives the items of each list that it can be."""
    if isinstance(value, Variables):
        return list(value.members.values())
    if type(value) is not Term:
        return containers.items_of(value)
    lists = tabulate(value).converted(_as_tuple, value)
    as_tuple = apply(_as_tuple, (value,))
    found = Filtered()
    for each in dict.fromkeys(lists):
        spend(ITEM * len(each))
        present = apply(containers.equal, (as_tuple, each))
        found += [Sometimes(member, present) for member in each]
    return found


def _as_tuple(values: Any) -> Any:
    return hashable(list(containers.items_of(values)))


def spread(starred: list[bool], values: Sequence[Any]) -> tuple[Any, ...]:
    items: list[Any] = []
    for value, star in zip(values, starred):
        more = items_of(value) if star else [value]
        if type(more) is Filtered:
            raise SpecError("* needs a list whose length does not depend on variables")
        spend(ITEM * len(more))
        items += more
    return tuple(items)


def binary(operation: Operation, a: Any, b: Any) -> Any:
    """An operator whose operands may be containers of terms."""
    if operation is arithmetic.multiply and {type(a), type(b)} == {Term, str}:
        hint = containers.WORDS_ARE_TEXT
        raise SpecError(f"expected a number, not the text {show(b if type(a) is Term else a)}", hint=hint)
    if operation in containers.COMPARISONS and Variables in (type(a), type(b)):
        family, other = (a, b) if type(a) is Variables else (b, a)
        if isinstance(other, int | float | str):
            hint = f"Compare each one, as in `all(v == {show(other)} for v in {family.name})`, or their `sum`."
            raise SpecError(f"{family.name} is a list of variables, and {show(other)} is one value", hint=hint)
    is_search = operation in (containers.is_in, containers.not_in)
    if is_search and type(b) in (Variables, list, tuple) and type(lift(b)) is Term:
        found = _fold(logic.any_of, [binary(containers.equal, a, each) for each in items_of(b)])
        return found if operation is containers.is_in else compute(logic.not_, found)
    if operation in (containers.equal, containers.unequal) and type(a) is type(b) in (list, tuple):
        same = len(a) == len(b) and _fold(logic.all_of, [binary(containers.equal, *pair) for pair in zip(a, b)])
        return same if operation is containers.equal else compute(logic.not_, same)
    if operation in (arithmetic.add, arithmetic.multiply) and not {type(a), type(b)} & {Term, Variables}:
        result = operation(a, b)
        return Filtered(result) if Filtered in (type(a), type(b)) else result
    return compute(operation, a, b)


def item(container: Any, key: Any) -> Any:
    """`container[key]`, where `key` is already lifted, and either may depend on variables."""
    if type(container) is Variables:
        return _selection(container, key) if type(key) is Term else container.member(key)
    if type(container) is Term and container.operation is logic.select and type(key) is not Term:
        position, *options = container.parts()
        return apply(logic.select, [position, *(_item_of_option(option, key) for option in options)])
    if type(container) in (Term, Filtered):
        return compute(containers.item, container, key)
    if type(key) is not Term:
        return containers.item(container, key)
    return _selection(container, key) if type(lift(container)) is Term else apply(containers.item, (container, key))


def _item_of_option(option: Term, key: Any) -> Any:
    if option.operation is logic.make_list and type(key) is int and 0 <= key < len(option.shape.parts):
        parts = option.parts()
        if all(part.operation is not logic.choose for part in parts):
            return parts[key]
    return apply(containers.item, (option, key))


def _selection(container: Any, key: Term) -> Term:
    """A choice among the members that `key` can name. Naming another is an error only where that is reached."""
    options, errors = {}, {}
    for value in _possible(key):
        try:
            options[value] = lift(item(container, value))
        except SpecError as error:
            errors[value] = error.cause
    spend(ITEM * len(options))
    return apply(logic.select, [apply(_position, (key, tuple(options), tuple(errors.items()))), *options.values()])


def _possible(term: Term) -> list[Any]:
    """The values that a term can take. If its table would be large, there may be some more."""
    if term.operation is None or len(axes_of(term)) <= 2:
        values = tabulate(term).values
    elif term.operation is logic.select:
        values = [value for option in term.parts()[1:] for value in _possible(option)]
    elif term.operation in (arithmetic.total, arithmetic.product) and len(parts := term.parts()) > 2:
        halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        return _possible(apply(term.operation, [apply(term.operation, half) for half in halves]))
    else:
        parts = [
            Term(Shape.blank(_possible(part) or [None]), (number,)) if part.variables else part
            for number, part in enumerate(term.parts())
        ]
        values = tabulate(apply(term.operation, parts)).values
    return list({id(v) if isinstance(v, list) else v: v for v in values if type(v) is not Undefined}.values())


def _position(key: Any, keys: tuple[Any, ...], errors: tuple[tuple[Any, str], ...]) -> int:
    spend(len(keys) // 4)
    if key not in keys:
        raise SpecError(dict(errors)[key])
    return keys.index(key)


def _fold(operation: Operation, items: list[Any]) -> Any:
    return apply(operation, items) if Term in map(type, items) else operation(*items)


def where_present(value: Any, otherwise: Any) -> Any:
    """An item of a list as one value, which is `otherwise` where it is left out."""
    if type(value) is Sometimes:
        return apply(logic.choose, (value.present, lift(value.item), otherwise))
    return lift(value)


def call_fold(name: str, function: Callable[..., Any], values: Any) -> Any:
    """`call`, with a short cut for the usual argument of a fold: a list of nothing but terms."""
    if type(values) is list and values:
        for value in values:
            if type(value) is not Term:
                break
        else:
            return apply(FOLDS[name][0], values)
    return call(name, function, [values], {})


def call(name: str, function: Callable[..., Any], arguments: list[Any], options: Mapping[str, Any]) -> Any:
    """`function(*arguments, **options)`, keeping the structure that grounding can use."""
    if Variables in map(type, arguments):
        arguments = [items_of(each) if type(each) is Variables else each for each in arguments]
    first = arguments[0] if arguments else None
    if name in FOLDS and arguments and not options:
        operation, neutral = FOLDS[name]
        values = arguments if len(arguments) > 1 and name in ("min", "max", "all_different") else None
        if len(arguments) == 1 and isinstance(first, (list, tuple)):
            values = list(first) if neutral is not None or (first and type(first) is not Filtered) else None
        if values is None and len(arguments) > 1 and type(first) is Term:
            raise SpecError(f"{name} takes one list", hint=f"Write {name}([a, b, c]).")
        if values is None and _is_number_variable(first):
            hint = f"Put the `for` inside the brackets: {name}(x[i] for i in ...)."
            raise SpecError(f"{name} takes a list, not one variable", hint=hint)
        if values is not None:
            if len(values) > 8:
                spend(2 * len(values))
            return _fold(operation, [each if type(each) is Term else where_present(each, neutral) for each in values])
    if name in ("min", "max") and type(first) is Filtered and len(arguments) == 1 and set(options) <= {"default"}:
        if (neutral := _outdone(name, first, options.get("default"))) is not None:
            return _fold(FOLDS[name][0], [where_present(each, neutral) for each in first])
    if type(first) is Filtered and len(arguments) == 1 and name in ("len", "list"):
        counts = (Sometimes(1, each.present) if type(each) is Sometimes else 1 for each in first)
        return first if name == "list" else call("sum", function, [list(counts)], {})
    if not {Term, Filtered} & {*map(type, arguments), *map(type, options.values())}:
        if name in REARRANGING:
            return function(*arguments, **options)
        if name == "accumulate" and len(arguments) == 1 and type(lift(first)) is Term:
            values = [lift(each) for each in items_of(first)]
            return [_fold(arithmetic.total, values[: count + 1]) for count in range(len(values))]
    return compute(_with_keywords(function, tuple(options)) if options else function, *arguments, *options.values())


def _is_number_variable(value: Any) -> bool:
    is_variable = type(value) is Term and value.operation is None and not value.is_constant
    return is_variable and all(map(numbers.is_number, value.shape.value))


def _outdone(name: str, items: Filtered, default: Any) -> Any:
    """What can stand for the absent items of a `max` or `min`: one that is never absent, or a default that loses."""
    if always := [each for each in items if type(each) is not Sometimes]:
        return lift(always[0])
    values = [default]
    for each, _ in items:
        values += each.shape.value if type(each) is Term and each.is_variable else [each]
    spend(len(values))
    is_plain = all(map(numbers.is_number, values))
    return default if is_plain and (min if name == "max" else max)(values) == default else None


@cache
def _with_keywords(function: Callable[..., Any], keywords: tuple[str, ...]) -> Operation:
    return lambda *values: function(*values[: -len(keywords)], **dict(zip(keywords, values[-len(keywords) :])))
