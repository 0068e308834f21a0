"""The operations that appear only inside terms."""

import operator
from typing import Any

from tallywalk.errors import SpecError


class Undefined:
    """The result of an operation that failed. It is an error only where the value is needed."""

    def __init__(self, error: SpecError) -> None:
        self.error = error

    def __bool__(self) -> bool:
        raise self.error.at(None)

    def __index__(self) -> int:
        raise self.error.at(None)


ABSENT = object()  # stands for an item that a comprehension's `if` left out
not_, lookup = operator.not_, operator.getitem


def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


def select(position: Any, *options: Any) -> Any:
    return options[position]


def is_case(position: Any, case: int) -> bool:
    """Whether `select` takes this option. Case -1 is that its position is undefined."""
    return case == (-1 if isinstance(position, Undefined) else position)


def and_(*values: Any) -> Any:
    return next((value for value in values[:-1] if not value), values[-1])


def or_(*values: Any) -> Any:
    return next((value for value in values[:-1] if value), values[-1])


def all_of(*values: Any) -> bool:
    return all(values)


def any_of(*values: Any) -> bool:
    return any(values)


def make_list(*values: Any) -> list[Any]:
    return [value for value in values if value is not ABSENT]


def make_tuple(*values: Any) -> tuple[Any, ...]:
    return values


def make_dict(keys: list[Any], *values: Any) -> dict[Any, Any]:
    return dict(zip(keys, values))


def largest(*values: Any) -> Any:
    return max(values)


def smallest(*values: Any) -> Any:
    return min(values)


def distinct(*values: Any) -> bool:
    present = make_list(*values)
    return len(set(present)) == len(present)


def plugin_factor(call: Any) -> Any:
    hint = "Write it as a weight of its own, or in a constraint, where it may stand under `and`, `or` and `not`."
    raise SpecError(f"{call.name}(...) cannot be used inside another expression", hint=hint)


LAZY = frozenset({choose, select, is_case, and_, or_, all_of, any_of})  # these need not look at every operand
