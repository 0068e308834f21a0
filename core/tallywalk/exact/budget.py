"""Counted work, in units of about a nanosecond. No choice reads the clock, so a run repeats exactly."""

from collections.abc import Callable
from typing import TypeVar

from tallywalk.clock import Clock

MEMORY = 1.1e9  # bytes that one method may hold in its large arrays
Outcome = TypeVar("Outcome")


class TooCostly(Exception):
    """The method at hand would pass its budget, or the memory allowed."""


class Budget:
    """Work is paid for before it is done, where its size is known."""

    def __init__(self, work: float, clock: Clock) -> None:
        self.left, self.spent, self.clock = float(work), 0.0, clock

    def require(self, work: float, memory: float = 0) -> None:
        if work > self.left or memory > MEMORY:
            raise TooCostly

    def spend(self, work: float) -> None:
        self.require(work)
        self.record(work)

    def record(self, work: float) -> None:
        """Pay for work that is already done."""
        self.left -= work
        self.spent += work
        self.clock.check()

    def attempt(self, most: float, method: Callable[["Budget"], Outcome]) -> Outcome | None:
        """Run `method` on at most `most` of what is left. None if that is too little."""
        share = Budget(min(most, self.left), self.clock)
        try:
            return method(share)
        except TooCostly:
            return None
        finally:
            self.record(share.spent)
