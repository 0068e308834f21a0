"""The Python interface: a Problem has a method for each command."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tallywalk import counting
from tallywalk.analysis.starting import NO_STATE
from tallywalk.clock import Clock, Progress, Stopped
from tallywalk.compiler.grounding import Grounded, ground
from tallywalk.compiler.spec import Spec, builtin_spec, dict_spec, load_spec
from tallywalk.compiler.spec.access import Folders
from tallywalk.errors import Inconclusive
from tallywalk.model import Model
from tallywalk.options import TIME_LIMIT, Conditions, CountOptions, conditions_of
from tallywalk.result import Result
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query

if TYPE_CHECKING:
    from tallywalk.analysis.diagnosis import Diagnosis
    from tallywalk.analysis.explain import Explanation
    from tallywalk.analysis.optimizing import Optimum
    from tallywalk.analysis.states import Samples


def load(spec: str | PathLike[str] | Mapping[str, Any], /, *, allow_files: Folders = (), **params: Any) -> "Problem":
    """A spec's file, or a spec as a dict. It may also read files under `allow_files`.

    Keywords replace its params; a string is an expression.
    """
    if isinstance(spec, Mapping):
        return Problem(dict_spec(spec, params, allow_files))
    return Problem(load_spec(Path(spec), params, allow_files))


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

    def __reduce__(self) -> tuple[type, tuple[Spec]]:
        """A pickle holds the spec with its data, and is grounded afresh."""
        return Problem, (self.spec,)

    def given(self, conditions: Conditions) -> "Problem":
        """The problem with one or several more constraints. Each method's keyword `given` does the same."""
        if not (listed := conditions_of(conditions)):
            return self
        return Problem(replace(self.spec, outline=self.spec.outline.given(listed)))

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
        self.spec.check_runs()

    def explain(self, *, progress: Progress | None = None, **options: Any) -> "Explanation":
        """What the spec compiles to, and how `count` would go about it."""
        from tallywalk.analysis.explain import explain

        counting.require_target(self.spec)
        own = self.given(options.pop("given", ()))
        with own._opened(progress, **options) as (_, query):
            return explain(own.spec, own.ground(), query)

    def count(self, *, progress: Progress | None = None, watch: counting.Watch | None = None, **options: Any) -> Result:
        """Estimate Z. The options are the fields of `CountOptions`, named as on the command line.

        `watch` is called with the Result so far, as that improves.
        """
        own = self.given((chosen := CountOptions(**options)).given)
        return counting.count(own.spec, own.ground, chosen, Clock(chosen.time_limit, progress), watch)

    def exact(
        self,
        *,
        marginals: bool = False,
        by: str | None = None,
        given: Conditions = (),
        time_limit: float = TIME_LIMIT,
        progress: Progress | None = None,
        watch: counting.Watch | None = None,
    ) -> Result:
        """Z without sampling, or `inconclusive` if that would cost too much."""
        own, chosen = self.given(given), CountOptions(time_limit=time_limit, marginals=marginals, by=by)
        return counting.exact(own.spec, own.ground, chosen, Clock(time_limit, progress), watch)

    def sample(
        self,
        n: int,
        *,
        seed: int | None = None,
        certify: bool = False,
        tv: float | None = None,
        trajectory: bool = False,
        no_exact: bool = False,
        given: Conditions = (),
        time_limit: float = TIME_LIMIT,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> "Samples":
        """`n` states, drawn by weight. Raises `Inconclusive` where there are none, or they could not be trusted."""
        from tallywalk.analysis.sampling import sample

        if not trajectory:
            counting.require_target(self.spec)
        with self.given(given)._started(
            progress, seed=seed, time_limit=time_limit, jobs=jobs, no_exact=no_exact
        ) as start:
            return sample(*start, n, certify, tv, trajectory)

    def optimize(
        self,
        *,
        maximize: str | None = None,
        minimize: str | None = None,
        cooling: tuple[float, float, int] | None = None,
        given: Conditions = (),
        seed: int | None = None,
        time_limit: float = TIME_LIMIT,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> "Optimum":
        """The best valid state found, by an observable or else by log weight. `cooling` is (start, end, steps)."""
        from tallywalk.analysis.optimizing import optimize

        counting.require_target(self.spec)
        with self.given(given)._started(progress, seed=seed, time_limit=time_limit, jobs=jobs) as start:
            return optimize(*start, maximize, minimize, cooling)

    def diagnose(
        self,
        *,
        start: str | None = None,
        tv: float = 0.25,
        given: Conditions = (),
        seed: int | None = None,
        time_limit: float = TIME_LIMIT,
        progress: Progress | None = None,
    ) -> "Diagnosis":
        """Whether the declared chain mixes, and how fast. `start` is a line of `sample`, or as in `state.initial`."""
        from tallywalk.analysis.diagnosing import diagnose

        with self.given(given)._started(progress, seed=seed, time_limit=time_limit) as (whole, query):
            return diagnose(whole, query, start, tv)

    @contextmanager
    def _opened(self, progress: Progress | None, **options: Any) -> Iterator[tuple[Part, Query]]:
        """The whole model as one Part. Within this, running out of time raises `Inconclusive`."""
        chosen = CountOptions(**options)
        clock = Clock(chosen.time_limit, progress)
        try:
            with counting.open_query(self.spec, self.ground(clock), chosen, clock) as query:
                yield Part(self.model, query.seed, clock), query
        except Stopped as stop:
            raise Inconclusive(str(stop)) from None

    @contextmanager
    def _started(self, progress: Progress | None, **options: Any) -> Iterator[tuple[Part, Query]]:
        """For a command that needs a valid state. The spec's reduction and estimator are for `count` alone."""
        with self._opened(progress, reduction="auto", **options) as (whole, query):
            if whole.model.log_constant == -math.inf:
                raise Inconclusive(NO_STATE)
            yield whole, replace(query, estimator=None)
