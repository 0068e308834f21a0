"""A Candidate is one way to reach Z that is not yet tuned."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from tallywalk.paths.path import Path
from tallywalk.paths.readings import readers
from tallywalk.result import Check
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query


@dataclass(eq=False)
class Candidate(ABC):
    """Preparing it may take pilot runs, so that waits for the first `path`."""

    part: Part
    query: Query
    reduction = ""
    may_answer = True
    foresees = False  # whether it has look-ahead, which would make every ratio 1 if it were right

    @property
    def name(self) -> str:
        return f"{self.reduction} ({self.detail})"

    @property
    @abstractmethod
    def detail(self) -> str:
        """In words, what sets it apart."""

    @property
    def first_work(self) -> tuple[float, float]:
        """Guesses, made without preparing: the work to prepare, and that of a replica at effort 1."""
        return 0.0, 0.0

    @abstractmethod
    def path(self, effort: float) -> Path:
        """Work grows, and variance falls, about in proportion to `effort`, which is at least 1."""

    def main_path(self, effort: float) -> Path:
        """For the run that answers, which also takes the readings."""
        path = self.path(effort)
        return path.then(*readers(self.query, self.part.model.sizes, len(path.labels) - 1))

    @property
    def bounds(self) -> tuple[Check, ...]:
        """Those that preparing it has proved on the way."""
        return ()

    def neighbours(self) -> list["Candidate"]:
        """Those that differ in one setting, worth trying if this one does well."""
        return []

    def release(self) -> None:  # noqa: B027
        """Free what preparing took, if that is much. It is made again, the same, if needed."""
