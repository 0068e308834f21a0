"""What an engine gives the solver at the end of each turn."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

from tallywalk.budget import Budget, Outcome
from tallywalk.errors import Inconclusive
from tallywalk.model.factors import Array
from tallywalk.result import Average, Check, CurvePoint, Derived, Guarantee, Level, Stage
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING


@dataclass(frozen=True)
class Trial:
    """One path's pilot runs: the variance of a replica's ln Z, and the seconds that a main run would take."""

    route: str
    variance: float
    seconds: float
    verdict: str


@dataclass(frozen=True, eq=False)
class Evidence:
    """With a `guarantee` it is an answer. Without, `log_z` is the best estimate so far, if there is one."""

    guarantee: Guarantee | None = None
    log_z: float | None = None
    interval: tuple[float, float] | None = None
    bounds: tuple[Check, ...] = ()
    basis: str | None = None  # the method, in words
    digits: int | Callable[[Budget], int] | None = None  # an exact whole Z, or how to work it out

    forecast: float = 0.0  # the work of the next turn
    decisive: bool = False  # that turn will answer; or, from an engine of bounds, it looks for a first valid state
    share: float = TUNING.spare_share  # of the sampler's work, that it deserves if it is not `decisive`

    states: Array | None = None
    observables: dict[str, Average] = field(default_factory=dict)
    derived: dict[str, Derived] = field(default_factory=dict)
    marginals: Array | None = None  # the chance of each value of each variable, end to end
    marginal_error: float = 0.0
    by: tuple[Level, ...] | None = None
    curve: tuple[CurvePoint, ...] | None = None

    doubt: str | None = None  # what stands in the way of an answer
    notes: tuple[str, ...] = ()
    stages: tuple[Stage, ...] = ()
    plan: Sequence[str] = ()  # the stages of the path, once one is chosen
    trials: tuple[Trial, ...] = ()
    chain: str | None = None
    reduction: str | None = None
    estimator: str | None = None


Turns = Generator[Evidence, None, None]


def attempts(
    query: Query, method: Callable[[Budget], Outcome], work: float = TUNING.head_start, **standing: Any
) -> Generator[Evidence, None, Outcome]:
    """A turn for each try of a method whose cost is unknown, on budgets that grow until one is enough.

    `standing` has the fields of Evidence that set its place in the queue.
    """
    budget = query.budget
    while True:
        yield Evidence(forecast=work, **standing)
        budget.record(1e4)
        is_last = work >= budget.left
        if (outcome := budget.attempt(work, method)) is not None:
            return outcome
        if is_last or budget.lacked_memory:
            raise Inconclusive("it would pass the limit on memory" if budget.lacked_memory else "it is too costly")
        work *= TUNING.growth
