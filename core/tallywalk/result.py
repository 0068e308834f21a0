"""The answer of `count` and `exact`."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from decimal import Decimal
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
class Derived:
    """A function of means and variances, and its 1 - delta interval. It is NaN where it has no value."""

    value: float
    low: float
    high: float
    guarantee: Guarantee = "empirical"

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high


@dataclass(frozen=True)
class Probability:
    """ln of an event's chance, and its 1 - delta interval. Without a `guarantee` it is unfinished."""

    log_p: float | None
    log_p_low: float | None
    log_p_high: float | None
    guarantee: Guarantee | None = None

    @property
    def p(self) -> str | None:
        """As decimal text, which cannot underflow."""
        return None if self.log_p is None else decimal_text(self.log_p, 10 if self.guarantee == "exact" else 4)


@dataclass(frozen=True)
class Level:
    """Z over the states where an observable has this value. Without `log_z`, none was seen."""

    value: float
    log_z: float | None = None
    log_z_low: float | None = None
    log_z_high: float | None = None
    digits: str | None = None

    @property
    def z(self) -> str | None:
        if self.digits is not None or self.log_z is None:
            return self.digits
        return decimal_text(self.log_z, 10 if self.log_z_low == self.log_z_high else 4)


@dataclass(frozen=True)
class CurvePoint:
    value: float
    log_z: float | None
    log_z_low: float | None
    log_z_high: float | None
    observables: dict[str, Average] = field(default_factory=dict)
    derived: dict[str, Derived] = field(default_factory=dict)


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
    derived: dict[str, Derived] = field(default_factory=dict)
    probabilities: dict[str, Probability] = field(default_factory=dict)
    marginals: dict[str, dict[Any, dict[Any, float]]] | None = None  # by family, index and value
    marginal_error: float | None = None  # that all are within, with probability 1 - delta
    by: tuple[Level, ...] | None = None
    by_observable: str | None = None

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
        fields = asdict(replace(self, marginals=None))
        for name, chance in self.probabilities.items():
            fields["probabilities"][name]["p"] = chance.p
        for written, level in zip(fields["by"] or (), self.by or ()):
            written.update(value=plain_number(level.value), z=level.z)
            del written["digits"]
        if self.marginals is not None:
            fields["marginals"] = {
                name: [[plain_json(index), [[plain_json(a), p] for a, p in law.items()]] for index, law in laws.items()]
                for name, laws in self.marginals.items()
            }
        del fields["digits"]
        return finite_json({"status": self.status, "z": self.z, **fields})

    def to_dataframe(self, table: str | None = None) -> Any:
        """A pandas DataFrame of "by", "marginals", "curve" or "estimates": by default, the first that it has."""
        from tallywalk.analysis.frames import result_frame

        return result_frame(self, table)


def plain_number(value: float) -> float:
    """As an int, if it is one."""
    return int(value) if abs(value) < 2**53 and value == int(value) else value


def plain_json(value: Any) -> Any:
    """An index, or a variable's value, with only the types that JSON has."""
    if hasattr(value, "dtype") and not value.shape:
        value = value.item()
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, frozenset):
        value = sorted(value, key=repr)
    return [plain_json(item) for item in value] if isinstance(value, Sequence) else str(value)


def integer_text(value: int) -> str:
    return str(Decimal(value))  # unlike str, Decimal takes an integer of any length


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
