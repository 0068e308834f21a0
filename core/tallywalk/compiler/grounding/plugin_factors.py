"""Bind a plugin's factor to the arguments of one call."""

from typing import Any

import numpy as np

from tallywalk.compiler.expressions.symbolic import FactorCall, items_of
from tallywalk.compiler.expressions.tables import tabulate
from tallywalk.compiler.expressions.terms import Sometimes, Term, Variables
from tallywalk.compiler.expressions.work import spend
from tallywalk.contract.extension import KernelData, Maybe, Unknown
from tallywalk.errors import SpecError
from tallywalk.model import Compiled


class BindingError(SpecError):
    """The plugin refused its arguments."""


def bind_factor(call: FactorCall | Compiled) -> Compiled:
    if isinstance(call, Compiled):
        return call
    mentioned: set[int] = set()
    arguments, options = _described(call.arguments, mentioned), _described(call.options, mentioned)
    try:
        listed, data = call.factor.bind(*arguments, **options)
        variables = np.array(listed, np.int64).reshape(-1)
    except SpecError as error:
        raise BindingError(error.cause, error.place, error.hint) from None
    except Exception as error:  # a plugin may raise anything on arguments that it did not expect
        raise BindingError(f"{call.name} failed: {type(error).__name__}: {error}"[:300]) from None
    read = set(variables.tolist())
    if not isinstance(data, KernelData) or len(read) < len(variables) or not read <= mentioned:
        raise SpecError(f"the plugin's {call.name} must return variables of its arguments, each once, and KernelData")
    return Compiled(call.name, call.factor, variables, data)


def _described(value: Any, mentioned: set[int]) -> Any:
    """The value with its terms as `Unknown`, and its conditional items as `Maybe`."""
    spend(4)
    if type(value) is Term:
        table = tabulate(value)
        values = table.converted(lambda each: each, value)
        is_numeric = all(isinstance(each, int | float) for each in values)
        array = np.array(values) if is_numeric else np.fromiter(values, object)
        mentioned.update(scope := table.scope(value))
        return Unknown(scope, array.reshape(table.sizes))
    if type(value) is Sometimes:
        return Maybe(_described(value.item, mentioned), _described(value.present, mentioned))
    if isinstance(value, list | Variables):
        return [_described(each, mentioned) for each in items_of(value)]
    if type(value) is dict:
        return {key: _described(each, mentioned) for key, each in value.items()}
    if isinstance(value, tuple) and not hasattr(value, "_fields"):
        return tuple(_described(each, mentioned) for each in value)
    return value
