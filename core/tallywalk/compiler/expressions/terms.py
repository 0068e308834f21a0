"""Values that depend on variables.

A `Term` is a `Shape` (the formula, with a blank for each mention of a variable) and the variables that fill the blanks.
Equal shapes are one object, so a million bindings of one constraint share a shape, which is analysed once.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tallywalk.compiler.expressions.containers import PARALLEL_EDGES, is_in, stored_key
from tallywalk.compiler.expressions.source import show
from tallywalk.compiler.expressions.work import current_work, spend
from tallywalk.errors import SpecError

Operation = Callable[..., Any]
SHAPE_STEPS = 20


@dataclass(slots=True, eq=False)
class Shape:
    """`operation` applied to `parts`. Without one, it is a blank whose domain is `value`, or the constant `value`."""

    operation: Operation | None
    parts: tuple["Shape", ...]
    blanks: tuple["Shape", ...]
    value: Any = None

    @staticmethod
    def blank(domain: Sequence[Any]) -> "Shape":
        shape = Shape(None, (), (), domain)
        shape.blanks = (shape,)
        return shape


class Term:
    __slots__ = ("shape", "variables")

    def __init__(self, shape: Shape, variables: tuple[int, ...]) -> None:
        self.shape = shape
        self.variables = variables

    @property
    def operation(self) -> Operation | None:
        return self.shape.operation

    @property
    def is_constant(self) -> bool:
        return self.shape.operation is None and not self.variables

    @property
    def is_variable(self) -> bool:
        return self.shape.operation is None and bool(self.variables)

    @property
    def key(self) -> Hashable:
        return self.shape, self.variables

    def parts(self) -> list["Term"]:
        parts, start = [], 0
        for shape in self.shape.parts:
            parts.append(Term(shape, self.variables[start : start + len(shape.blanks)]))
            start += len(shape.blanks)
        spend(4 * len(parts) + start // 4)
        return parts

    def __repr__(self) -> str:
        return "a value that depends on variables"

    def _refuse(self, *_: Any) -> NoReturn:
        raise SpecError("this must be known in advance, but it depends on variables")

    __bool__ = __eq__ = __hash__ = _refuse  # so that Python never compares terms by identity


class Sometimes(NamedTuple):
    """An item of a comprehension whose `if` depends on variables."""

    item: Any
    present: Term


class Filtered(list[Any]):
    """A list in which some items are `Sometimes`."""


@dataclass(frozen=True, eq=False)
class Variables:
    """The indexed variables that share a name."""

    name: str
    members: dict[Hashable, Term] = field(default_factory=dict)

    def member(self, index: Any) -> Term:
        if isinstance(index, slice) or (isinstance(index, tuple) and slice in map(type, index)):
            raise SpecError("variables cannot be sliced", hint=f"Write [{self.name}[i] for i in range(...)].")
        if index in self.members:
            return self.members[index]
        if (other := stored_key(self.members, index)) is not None:
            return self.members[other]
        first = ", ".join(label(self.name, each) for each, _ in zip(self.members, range(3)))
        hint = f"It is declared for {first}{', ...' * (len(self.members) > 3)}" if first else ""
        if isinstance(index, tuple) and len(index) == 2 and is_in((*index, 0), self.members):
            hint += f"\n{PARALLEL_EDGES}"
        raise SpecError(f"{label(self.name, index)} is not a declared variable", hint=hint)

    def __repr__(self) -> str:
        return f"the variables {self.name}[...]"


def label(name: str, index: Any) -> str:
    if index is None:
        return name
    return f"{name}[{', '.join(map(show, index)) if isinstance(index, tuple) and len(index) > 1 else show(index)}]"


def constant_shape(value: Any) -> Shape:
    shapes = current_work().shapes
    if isinstance(value, (int, float, str)):
        key: Any = type(value), value
    elif (known := shapes.get(id(value))) is not None:
        return known[0]
    else:
        key = _content(value)
    if (shape := shapes.get(key)) is None:
        shape = shapes[key] = Shape(None, (), (), value)
    if not isinstance(value, (int, float, str)):
        shapes[id(value)] = shape, value  # holding the value keeps its id taken
    return shape


def _content(value: Any) -> Hashable:
    """A key that equal containers share, where one is cheap to make."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        spend(value.size)
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, list | tuple | set):
        spend(2 * len(value))
        leaves = chain.from_iterable(each if type(each) is tuple else (each,) for each in value)
        if set(kinds := tuple(map(type, leaves))) <= {int, float, bool, str}:
            return type(value), tuple(value), kinds
    return value if isinstance(value, range) and value else (None, id(value))


def constant(value: Any) -> Term:
    return Term(constant_shape(value), ())


def shape_of(operation: Operation, parts: tuple[Shape, ...]) -> Shape:
    shapes, key = current_work().shapes, (operation, parts)
    if (shape := shapes.get(key)) is None:
        blanks = tuple(chain.from_iterable([part.blanks for part in parts]))
        spend(SHAPE_STEPS + 2 * len(blanks))
        shape = shapes[key] = Shape(operation, parts, blanks)
    return shape


def apply(operation: Operation, operands: Iterable[Any]) -> Term:
    """The term `operation(*operands)`. An operand is a term, or a plain value with no term inside it."""
    parts: list[Shape] = []
    variables: list[int] = []
    for operand in operands:
        if type(operand) is Term:
            parts.append(operand.shape)
            variables += operand.variables
        else:
            parts.append(constant_shape(operand))
    if len(variables) > 8:
        spend(2 * len(variables))
    return Term(shape_of(operation, tuple(parts)), tuple(variables))


def pattern_of(variables: tuple[int, ...]) -> tuple[int, ...] | None:
    """For each mention, where the variable was first mentioned; None if no variable is mentioned twice."""
    if len(set(variables)) == len(variables):
        return None
    first: dict[int, int] = {}
    return tuple([first.setdefault(variable, position) for position, variable in enumerate(variables)])
