"""The answer of `count` and `exact`."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tallywalk.version import __version__

Guarantee = Literal["exact", "certified", "empirical"]


@dataclass(frozen=True)
class Stage:
    """One factor of the telescoping product. The stages' `log_ratio`s add up to ln Z."""

    label: str
    log_ratio: float


@dataclass(frozen=True)
class Check:
    """A bound on ln Z, whether the answer respected it, and the chance that it is false: 0 if it is proved."""

    name: str
    side: Literal["lower", "upper"]
    log_bound: float
    passed: bool = True
    risk: float = 0.0


@dataclass(frozen=True)
class Average:
    """An observable's mean under the target, the mean's 1 - delta interval, and the observable's variance.

    An end of the interval is infinite where no bound on the observable is known. The guarantee is its own, and not Z's.
    """

    mean: float
    low: float
    high: float
    variance: float
    guarantee: Guarantee = "empirical"


@dataclass(frozen=True)
class CurvePoint:
    value: float
    log_z: float | None
    log_z_low: float | None
    log_z_high: float | None
    observables: dict[str, Average] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """ln Z with its interval, what the claim rests on, and what ran. A proved Z = 0 has `log_z` -inf."""

    status: Literal["ok", "inconclusive"]
    guarantee: Guarantee | None = None
    log_z: float | None = None
    log_z_low: float | None = None
    log_z_high: float | None = None
    log_bounds: tuple[float | None, float | None] = (None, None)  # the best that are proved
    digits: str | None = None  # every digit of an exact integer count
    reason: str | None = None  # why it is inconclusive
    basis: str | None = None  # in plain words: the method, or the theorem and the condition that was checked
    notes: tuple[str, ...] = ()
    observables: dict[str, Average] = field(default_factory=dict)
    curve: tuple[CurvePoint, ...] | None = None
    curve_param: str | None = None
    stages: tuple[Stage, ...] = ()
    checks: tuple[Check, ...] = ()
    epsilon: float | None = None
    delta: float | None = None
    seed: int | None = None
    chain: str | None = None
    reduction: str | None = None
    estimator: str | None = None
    steps: int = 0
    seconds: float = 0.0
    version: str = __version__

    @property
    def interval(self) -> tuple[float | None, float | None]:
        """The 1 - delta interval of ln Z."""
        return self.log_z_low, self.log_z_high

    @property
    def is_point(self) -> bool:
        """Whether Z was computed, and not estimated."""
        return self.guarantee == "exact" or (bool(self.guarantee) and self.log_z_low == self.log_z_high is not None)

    @property
    def z(self) -> str | None:
        """Z as decimal text, which cannot overflow."""
        if self.digits is not None or self.log_z is None:
            return self.digits
        return decimal_text(self.log_z, 10 if self.is_point else 4)

    def __str__(self) -> str:
        from tallywalk.wording import describe

        return describe(self)

    def _repr_html_(self) -> str:
        from tallywalk.analysis.display import result_html

        return result_html(self)

    def to_json(self) -> dict[str, Any]:
        """Plain JSON values, with null for whatever is not finite."""
        fields = asdict(self)
        del fields["digits"]
        return finite_json({"status": self.status, "z": self.z, **fields})


def decimal_text(log_value: float, figures: int = 4) -> str:
    """exp(log_value) to so many significant figures."""
    if abs(log_value) < 700 or math.isinf(log_value):
        return f"{math.exp(log_value):.{figures}g}"
    exponent, fraction = divmod(log_value / math.log(10), 1)
    mantissa, carry = f"{10**fraction:.{figures - 1}e}".split("e")
    return f"{mantissa}e{int(exponent) + int(carry):+d}"


def finite_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: finite_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite_json(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
