"""The options of `count`, checked. Importing this costs nothing, so the command line can use it early."""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from tallywalk.errors import SpecError

EPSILON = 0.05
DELTA = 0.05
TIME_LIMIT = 600.0
CHAINS = ("gibbs", "metropolis")
ESTIMATORS = ("particles", "independent", "naive")
DEVICES = ("cpu", "cuda")
Conditions = str | Sequence[str]


@dataclass(frozen=True)
class CountOptions:
    """None leaves the choice to the spec, and then to the compiler."""

    epsilon: float | None = None
    delta: float | None = None
    seed: int | None = None
    reduction: str | None = None
    chain: str | None = None
    estimator: str | None = None
    certify: bool = False
    no_exact: bool = False
    time_limit: float = TIME_LIMIT
    jobs: int | None = None
    device: str = "cpu"
    curve: str | None = None
    scheduler: str | None = None
    curve_from: float | None = None
    marginals: bool = False
    by: str | None = None
    given: Conditions = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "given", conditions_of(self.given))
        if self.curve_from is not None and not (isinstance(self.curve_from, Real) and math.isfinite(self.curve_from)):
            raise SpecError(f"a curve starts from a finite number, not {self.curve_from!r}")
        if self.curve_from is not None and self.curve is None:
            raise SpecError("--curve-from needs --curve, which names the param")
        if not isinstance(self.by, str | None):
            raise SpecError(f"by takes the name of one observable, not {self.by!r}")
        require_fraction("epsilon", self.epsilon)
        require_fraction("delta", self.delta)
        require_whole("seed", self.seed, 0)
        require_whole("jobs", self.jobs, 1)
        require_choice("chain", self.chain, CHAINS)
        require_choice("estimator", self.estimator, ESTIMATORS)
        require_choice("device", self.device, DEVICES)
        if not isinstance(self.time_limit, Real) or math.isnan(self.time_limit) or self.time_limit <= 0:
            raise SpecError(f"the time limit must be a positive number of seconds, not {self.time_limit!r}")


def conditions_of(given: Conditions | None) -> tuple[str, ...]:
    conditions = tuple(given) if isinstance(given, list | tuple) else () if given is None else (given,)
    if not all(isinstance(condition, str) for condition in conditions):
        raise SpecError(f"a given condition is an expression in text, not {given!r}")
    return conditions  # type: ignore[return-value]


def require_fraction(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
        raise SpecError(f"{name} must be a number between 0 and 1, not {value!r}")


def require_whole(name: str, value: object, least: int) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise SpecError(f"{name} must be a whole number of at least {least}, not {value!r}")


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise SpecError(f"unknown {name} {value!r}", hint=f"The choices are: {', '.join(choices)}")


def chosen_seed(seed: int | None) -> int:
    """The given seed, or a fresh one short enough to type again."""
    require_whole("seed", seed, 0)
    return secrets.randbelow(10**9) if seed is None else int(seed)
