"""The budget that bounds the time and memory of evaluation. Work is counted before it is done."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

from tallywalk import limits
from tallywalk.errors import SpecError

STEPS_BETWEEN_CHECKS = 100_000
ITEM = 8  # the steps charged for keeping one new value
_CONTAINERS = (list, tuple, set, frozenset, dict)


class LimitError(SpecError):
    """A limit was passed. Unlike other errors, this is never retried in another way."""

    def at(self, place: Any) -> "LimitError":
        return LimitError(self.cause, self.place or place, self.hint)


@dataclass(slots=True)
class Work:
    """One evaluation: the steps it has taken, and what it remembers to save more."""

    check: Callable[[], None]
    steps: int = 0
    next_check: int = STEPS_BETWEEN_CHECKS
    shapes: dict[Any, Any] = field(default_factory=dict)
    tables: dict[Any, Any] = field(default_factory=dict)
    derived: dict[Any, Any] = field(default_factory=dict)


_work: ContextVar[Work] = ContextVar("work")
current_work = _work.get


@contextmanager
def working(check: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Evaluate on a fresh budget. Collection is paused, as it would rescan millions of live tuples."""
    token, collecting = _work.set(Work(check)), gc.isenabled()
    if collecting:
        gc.disable()
    try:
        yield
    finally:
        _work.reset(token)
        if collecting:
            gc.enable()


def spend(steps: int) -> None:
    work = current_work()
    work.steps += steps
    if work.steps > work.next_check:
        foresee(0)
        work.next_check = work.steps + STEPS_BETWEEN_CHECKS
        work.check()


def foresee(steps: int) -> None:
    """Refuse now what is bound to take this many more steps."""
    if current_work().steps + steps > limits.WORK:
        raise LimitError(f"this is too large: it passes the limit of {limits.WORK:,} steps of work and memory")


def weigh(value: Any) -> Any:
    """Charge for all that a container holds at any depth, as comparing or hashing it would visit. Returns it."""
    if type(value) is tuple and len(value) < 8 and not any(map(isinstance, value, repeat(_CONTAINERS))):
        spend(2 * len(value))  # the usual case, an index
        return value
    level = [value]
    for _ in range(limits.EXPRESSION_DEPTH):
        kinds = {kind: issubclass(kind, _CONTAINERS) for kind in set(map(type, level))}
        if not any(kinds.values()):
            return value
        if not all(kinds.values()):
            level = [each for each in level if isinstance(each, _CONTAINERS)]
        spend(2 * sum(map(len, level)))
        if dict in kinds:
            level = [each.values() if type(each) is dict else each for each in level]
        level = list(chain.from_iterable(level))
    raise LimitError(f"this value is nested deeper than the limit of {limits.EXPRESSION_DEPTH}")


def derive(function: Callable[[Any], Any], value: Any) -> Any:
    """`function(value)`, computed once for each object."""
    derived, key = current_work().derived, (function, id(value))
    if key not in derived:
        derived[key] = function(value), value  # holding the value keeps its id taken
    return derived[key][0]
