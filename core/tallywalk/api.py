"""The Python interface: a Problem has a method for each command."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tallywalk import counting
from tallywalk.clock import Clock, Progress
from tallywalk.grounding import Grounded, ground
from tallywalk.model import Model
from tallywalk.options import TIME_LIMIT, CountOptions
from tallywalk.result import Result
from tallywalk.spec import Spec, builtin_spec, load_spec

if TYPE_CHECKING:
    from tallywalk.analysis.explain import Explanation


def load(path: str | PathLike[str], /, **params: Any) -> "Problem":
    """A spec file. Keywords replace its params; a string is an expression."""
    return Problem(load_spec(Path(path), params))


def problem(name: str, /, **params: Any) -> "Problem":
    """A built-in problem, or one that a plugin supplies."""
    return Problem(builtin_spec(name, params))


class Problem:
    """A loaded spec. It is grounded on first use, and bad input raises `SpecError`."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._grounded: Grounded | None = None

    def __repr__(self) -> str:
        return f"<tallywalk.Problem {self.spec.name!r}>"

    def ground(self, clock: Clock | None = None) -> Grounded:
        if self._grounded is None:
            clock = clock or Clock()
            clock.report("grounding")
            self._grounded = ground(self.spec, clock.check)
        return self._grounded

    @property
    def model(self) -> Model:
        return self.ground().model

    def check(self) -> None:
        """Raise `SpecError` if anything is wrong with the spec."""
        self.ground()

    def explain(self, **options: Any) -> "Explanation":
        """What the spec compiles to, and how `count` would go about it."""
        from tallywalk.analysis.explain import explain

        return explain(self, **options)

    def count(self, *, progress: Progress | None = None, **options: Any) -> Result:
        """Estimate Z. The options are the fields of `CountOptions`, named as on the command line."""
        chosen = CountOptions(**options)
        return counting.count(self.spec, self.ground, chosen, Clock(chosen.time_limit, progress))

    def exact(self, *, time_limit: float = TIME_LIMIT, progress: Progress | None = None) -> Result:
        """Z without sampling, or `inconclusive` if that would cost too much."""
        return counting.exact(self.ground, Clock(CountOptions(time_limit=time_limit).time_limit, progress))
