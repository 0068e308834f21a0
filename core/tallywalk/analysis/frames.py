"""Results and samples for pandas and ArviZ, which are imported only here."""

from collections.abc import Hashable, Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from tallywalk.model.factors import Array
from tallywalk.options import require_choice
from tallywalk.result import Result, plain_number
from tallywalk.wording import value_text, variable_text

Indices = Mapping[str, list[Hashable]]
ENDS = ("log_z", "log_z_low", "log_z_high")


def _library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"this needs {name}, which is optional: pip install {name}", name=name) from error


def result_frame(result: Result, table: str | None) -> Any:
    tables = {"by": _levels, "marginals": _marginals, "curve": _curve, "estimates": _estimates}
    require_choice("table", table, tuple(tables))
    table = table or next((name for name in tables if getattr(result, name, None)), "estimates")
    return _library("pandas").DataFrame(tables[table](result))


def _levels(result: Result) -> list[dict[str, Any]]:
    return [
        {"value": plain_number(level.value), "z": level.z, **{end: getattr(level, end) for end in ENDS}}
        for level in result.by or ()
    ]


def _marginals(result: Result) -> list[dict[str, Any]]:
    return [
        {"family": name, "index": index, "value": value, "probability": chance}
        for name, laws in (result.marginals or {}).items()
        for index, law in laws.items()
        for value, chance in law.items()
    ]


def _curve(result: Result) -> list[dict[str, Any]]:
    return [
        {
            "value": point.value,
            **{end: getattr(point, end) for end in ENDS},
            **{
                f"{field}.{name}": getattr(own, field)
                for name, own in point.observables.items()
                for field in ("mean", "low", "high", "variance")
            },
            **{
                f"derived{suffix}.{name}": number
                for name, own in point.derived.items()
                for suffix, number in zip(("", "_low", "_high"), (own.value, *own.interval))
            },
        }
        for point in result.curve or ()
    ]


def _estimates(result: Result) -> list[dict[str, Any]]:
    rows = [
        ("log_z", "Z", result.log_z, *result.interval, result.guarantee),
        *(("mean", name, own.mean, own.low, own.high, own.guarantee) for name, own in result.observables.items()),
        *(("derived", name, own.value, *own.interval, own.guarantee) for name, own in result.derived.items()),
        *(("log_p", name, p.log_p, p.log_p_low, p.log_p_high, p.guarantee) for name, p in result.probabilities.items()),
    ]
    return [dict(zip(("quantity", "name", "value", "low", "high", "guarantee"), row)) for row in rows]


def samples_frame(values: Mapping[str, Array], indices: Indices) -> Any:
    return _library("pandas").DataFrame(
        {
            variable_text(name, index): values[name][:, member]
            for name, own in indices.items()
            for member, index in enumerate(own)
        }
    )


def samples_for_arviz(values: Mapping[str, Array], indices: Indices) -> Any:
    arviz, indexed = _library("arviz"), [name for name, own in indices.items() if own != [None]]
    posterior = {name: array[None] if name in indexed else array[None, :, 0] for name, array in values.items()}
    labels = {
        "dims": {name: [f"{name}_index"] for name in indexed},
        "coords": {
            f"{name}_index": own if all(isinstance(index, int) for index in own) else list(map(value_text, own))
            for name, own in indices.items()
            if name in indexed
        },
    }
    is_old = arviz.__version__.startswith("0.")  # it then took each group as a keyword
    return (
        arviz.from_dict(posterior=posterior, **labels)
        if is_old
        else arviz.from_dict({"posterior": posterior}, **labels)
    )
