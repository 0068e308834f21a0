"""The little that is kept in memory of each run, and of the whole batch."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tallywalk.batch.run import Expectation, Run, Status
from tallywalk.batch.store import Record
from tallywalk.result import Average, decimal_text

Verdict = Literal["met", "tolerated", "missed"]
ANSWER = ("log_z", "log_z_low", "log_z_high", "z", "guarantee")
METHOD = ("epsilon", "delta", "reduction", "chain", "basis", "steps", "seconds")


class Estimate(NamedTuple):
    """A value and the ends of its interval. Each is None where it is not finite."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, slots=True)
class Row:
    """`log_z` is None where Z is 0 or unknown. `file` is the stored result's name, and `verdict` judges `expect`.

    `quantities` has "log_z", and then "mean.NAME", "derived.NAME" and "log_p.NAME".
    """

    spec: str
    params: Mapping[str, str]
    swept: tuple[str, ...]
    seed: int
    status: Status = "missing"
    reason: str | None = "not run yet"
    name: str | None = None
    file: str | None = None
    guarantee: str | None = None
    z: str | None = None
    log_z: float | None = None
    log_z_low: float | None = None
    log_z_high: float | None = None
    epsilon: float | None = None
    delta: float | None = None
    reduction: str | None = None
    chain: str | None = None
    basis: str | None = None
    steps: int | None = None
    seconds: float | None = None
    observables: Mapping[str, Average] = field(default_factory=dict)
    expect: Expectation | None = None
    verdict: Verdict | None = None
    quantities: Mapping[str, Estimate] = field(default_factory=dict)
    runs: int = 1  # that it is an average of

    @staticmethod
    def of(run: Run, file: str | None = None, record: Record | None = None) -> "Row":
        identity = run.spec.name, run.written, run.swept, run.options["seed"]
        if record is None:
            return Row(*identity)
        answer = {}
        if result := record["result"]:
            answer = {key: result[key] for key in (*ANSWER, *METHOD)}
            answer["observables"] = {name: Average(**average) for name, average in result["observables"].items()}
            answer["quantities"] = _quantities(result)
        expect = record["expect"] and Expectation(**record["expect"])
        return Row(*identity, record["status"], record["reason"], record["name"], file, expect=expect, **answer)

    @property
    def failed(self) -> bool:
        """An `inconclusive` is a failure unless it was expected."""
        return self.verdict == "missed" if self.verdict else self.status not in ("ok", "missing")

    @property
    def setting(self) -> str:
        return ", ".join(f"{name}={self.params[name]}" for name in self.swept)

    @property
    def short_z(self) -> str:
        return decimal_text(self.log_z, 6) if self.z and self.log_z and len(self.z) > 13 else self.z or ""

    @property
    def half_width(self) -> float | None:
        """Of the interval of ln Z."""
        if self.log_z is None or self.log_z_low is None or self.log_z_high is None:
            return None
        return max(self.log_z - self.log_z_low, self.log_z_high - self.log_z)


def quantity_text(quantity: str) -> str:
    kind, _, name = quantity.partition(".")
    return {"log_z": "ln Z", "log_p": f"ln P({name})"}.get(kind, name)


def _quantities(result: Mapping[str, Any]) -> dict[str, Estimate]:
    kinds = {
        "mean": ("observables", "mean", "low", "high"),
        "derived": ("derived", "value", "low", "high"),
        "log_p": ("probabilities", "log_p", "log_p_low", "log_p_high"),
    }
    return {"log_z": Estimate(*(result[key] for key in ANSWER[:3]))} | {
        f"{kind}.{name}": Estimate(*(own[key] for key in keys))
        for kind, (section, *keys) in kinds.items()
        for name, own in result.get(section, {}).items()
    }


@dataclass(frozen=True)
class Batch:
    """`ran` counts the runs done by this call. The others were stored already or, after Ctrl-C, are missing."""

    out: Path
    seed: int
    rows: tuple[Row, ...]
    ran: int
    average: str | None = None  # the param that `averages` are over
    averages: tuple[Row, ...] = ()

    @property
    def failures(self) -> tuple[Row, ...]:
        return tuple(row for row in self.rows if row.failed)

    @property
    def statuses(self) -> Counter[str]:
        return Counter(row.status for row in self.rows)

    @property
    def complete(self) -> bool:
        return not self.statuses["missing"]
