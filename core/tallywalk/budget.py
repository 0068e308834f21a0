"""Counted work, in units of about a nanosecond. No choice reads the clock, so a run repeats exactly."""

from collections.abc import Callable
from typing import TypeVar

from tallywalk.clock import Clock

WORK_PER_SECOND = 1e9
MEMORY = 1.1e9  # bytes that one method may hold in its large arrays
Outcome = TypeVar("Outcome")


class TooCostly(Exception):
    """The method at hand would pass its budget."""


class TooLarge(TooCostly):
    """It would pass the memory allowed, so no budget would do."""


class Budget:
    """Work is paid for before it is done, where its size is known. `steps` counts the moves of all particles."""

    def __init__(self, work: float, clock: Clock) -> None:
        self.left, self.spent, self.steps, self.clock = float(work), 0.0, 0, clock
        self.lacked_memory = False  # whether that is what ended the last attempt

    def require(self, work: float, memory: float = 0) -> None:
        if memory > MEMORY:
            raise TooLarge
        if work > self.left:
            raise TooCostly

    def spend(self, work: float) -> None:
        self.require(work)
        self.record(work)

    def record(self, work: float, steps: int = 0) -> None:
        """Pay for work that is already done."""
        self.left, self.spent, self.steps = self.left - work, self.spent + work, self.steps + steps
        self.clock.check()

    def attempt(self, most: float, method: Callable[["Budget"], Outcome]) -> Outcome | None:
        """Run `method` on at most `most` of what is left. None if that is too little."""
        share = Budget(min(most, self.left), self.clock)
        try:
            return method(share)
        except TooCostly as failure:
            self.lacked_memory = isinstance(failure, TooLarge)
            return None
        finally:
            self.record(share.spent)
