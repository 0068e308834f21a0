"""A Result in plain words."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from tallywalk.budget import WORK_PER_SECOND
from tallywalk.options import DELTA
from tallywalk.result import Average, CurvePoint, Derived, Probability, Result, decimal_text

SHORT_INTEGER = 15  # digits that can be taken in at a glance
CLAIMS = {
    "exact": "Z itself was computed, with no sampling error.",
    "certified": "A theorem puts Z in this interval with probability at least {level}.",
    "empirical": "The interval comes from the spread of independent runs. It is evidence, not a proof.",
}
COMPUTED = "Z itself was computed, by a method that is right with probability at least {level}."
SAMPLED = "Observables are sampled estimates, whatever the guarantee on Z. Their intervals allow for values never seen."


def describe(result: Result) -> str:
    """The answer, what kind of claim it is, and whatever else the run found."""
    level = f"{100 * (1 - (result.delta or DELTA)):.10g}%"
    blocks = [
        _answer(result, level) if result.status == "ok" else _inconclusive(result, level),
        _observables(result.observables, level),
        _derived(result.derived, level),
        _probabilities(result.probabilities, level),
        _levels(result, level),
        _marginals(result, level),
        _curve(result.curve or (), result.curve_param or "value"),
        _cautions([result.observables, *(point.observables for point in result.curve or ())]),
        [*(f"Note: {note}" for note in result.notes), _what_ran(result)],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    """Indented lines, with the cells in columns."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(work: float) -> str:
    """Counted work, as the time that it takes."""
    if (seconds := work / WORK_PER_SECOND) < 0.01:
        return "under 0.01 s"
    return f"about {seconds:.2g} s" if seconds < 10 else f"about {float(f'{seconds:.2g}'):,.0f} s"


def _answer(result: Result, level: str) -> list[str]:
    lines = _exact(result) if result.is_point else _estimate(result, "Z is about", level)
    if result.guarantee:
        claim = COMPUTED if result.is_point and result.guarantee != "exact" else CLAIMS[result.guarantee]
        lines.append(f"Guarantee: {result.guarantee}. {claim.format(level=level)}")
    return lines + _method(result)


def _inconclusive(result: Result, level: str) -> list[str]:
    lines = [f"Inconclusive: {(result.reason or 'no reason was given').rstrip('.')}."]
    if result.guarantee:  # Z is known, and something else that was asked for is not
        return lines + _answer(result, level)
    if result.log_z is not None:
        has_interval = result.interval != result.log_bounds
        shown = result if has_interval else replace(result, log_z_low=None, log_z_high=None)
        lines += [*_estimate(shown, "With no guarantee, the estimate of Z is", level), *_method(result)]
    elif result.interval != result.log_bounds and (bounds := _bounds(result.interval)):
        lines.append(f"There is no estimate, but Z is {bounds}.")
    if proved := _bounds(result.log_bounds):
        lines.append(f"It is proved that Z is {proved}.")
    return lines


def glance(result: Result) -> str:
    """The estimate and the proved bounds so far, in a few characters."""
    middle, low, high = ("?" if end is None else f"{end:.2f}" for end in (result.log_z, *result.log_bounds))
    return f"ln Z about {middle}, within {low} to {high}"


def _bounds(ends: tuple[float | None, float | None]) -> str:
    sides = zip(("least", "most"), (">=", "<="), ends)
    return " and ".join(
        f"at {side} {decimal_text(end)} (ln Z {sign} {end:.4f})" for side, sign, end in sides if end is not None
    )


def _exact(result: Result) -> list[str]:
    if result.log_z is None or result.log_z == -math.inf:
        return ["Z = 0: it is proved that no state has positive weight."]
    lines = [f"Z = {result.z}", f"ln Z = {result.log_z:.12g}"]
    if result.digits and len(result.digits) > SHORT_INTEGER:
        lines.insert(1, f"That is about {decimal_text(result.log_z)}.")
    return lines


def _estimate(result: Result, opening: str, level: str) -> list[str]:
    log_z, (low, high) = result.log_z or 0.0, result.interval
    if low is None or high is None:
        return [f"{opening} {decimal_text(log_z)} (ln Z = {log_z:.4f})"]
    places = _places(high - low)
    middle, least, most = (decimal_text(each, places) for each in (log_z, low, high))
    return [
        f"{opening} {middle}, with a {level} interval from {least} to {most}",
        f"ln Z = {log_z:.{places}f}, from {low:.{places}f} to {high:.{places}f}",
    ]


def _places(width: float) -> int:
    """Enough decimal places that rounding is small beside an interval this wide."""
    return min(12, max(4, 2 - math.floor(math.log10(width)))) if 0 < width < math.inf else 4


def _method(result: Result) -> list[str]:
    lines = [f"Method: {result.basis}"] if result.basis else []
    if result.status == "ok" and (passed := dict.fromkeys(check.name for check in result.checks if check.passed)):
        lines.append(f"Not refuted by: {'; '.join(passed)}")
    return lines


def variable_text(name: str, index: Any) -> str:
    parts = index if isinstance(index, list | tuple) else [index]
    return name if index is None else f"{name}[{', '.join(map(value_text, parts))}]"


def value_text(value: Any) -> str:
    return f"({', '.join(map(value_text, value))})" if isinstance(value, list | tuple) else str(value)


def _with_interval(value: float, low: float, high: float, guarantee: str | None) -> tuple[str, str]:
    return (f"{value:.10g}", "exact") if guarantee == "exact" else (f"{value:.6g}", f"{low:.6g} to {high:.6g}")


def _log_interval(low: float | None, high: float | None, guarantee: str | None = None) -> str:
    if low is None or high is None:
        return "-"
    return "exact" if guarantee == "exact" else f"{decimal_text(low)} to {decimal_text(high)}"


def _derived(derived: dict[str, Derived], level: str) -> list[str]:
    rows = [(name, *_with_interval(each.value, *each.interval, each.guarantee)) for name, each in derived.items()]
    return table([("derived", "value", f"{level} interval"), *rows]) if rows else []


def _probabilities(chances: dict[str, Probability], level: str) -> list[str]:
    rows = [
        (name, one.p or "-", _log_interval(one.log_p_low, one.log_p_high, one.guarantee), one.guarantee or "none")
        for name, one in chances.items()
    ]
    return table([("event", "probability", f"{level} interval", "guarantee"), *rows]) if rows else []


def _levels(result: Result, level: str) -> list[str]:
    levels = result.by or ()
    if all(each.log_z is not None and each.log_z_low == each.log_z_high for each in levels) and result.is_point:
        header, cells = ["Z, exact"], [[str(each.z)] for each in levels]
    else:
        header = ["Z", f"{level} intervals, all at once"]
        cells = [[each.z or "not seen", _log_interval(each.log_z_low, each.log_z_high)] for each in levels]
    rows = [(f"{each.value:.10g}", _shown(each.log_z, "z.4f"), *own) for each, own in zip(levels, cells)]
    return table([(result.by_observable or "value", "ln Z", *header), *rows]) if rows else []


def _marginals(result: Result, level: str) -> list[str]:
    if result.marginals is None:
        return []
    error, form = result.marginal_error, ".4f" if result.marginal_error else ".6g"
    rows = [
        (
            variable_text(name, index),
            ", ".join(f"{value_text(value)}: {chance:{form}}" for value, chance in law.items()),
        )
        for name, laws in result.marginals.items()
        for index, law in laws.items()
    ]
    claim = f"sampled, and all within {error:.2g} with probability {level}" if error else "exact"
    return [f"The marginals are {claim}:", *table(rows)] if rows else []


def _observables(observables: dict[str, Average], level: str) -> list[str]:
    rows = [
        (name, *_with_interval(each.mean, each.low, each.high, each.guarantee), f"{each.variance:.4g}")
        for name, each in observables.items()
    ]
    return table([("observable", "mean", f"{level} interval", "variance"), *rows]) if rows else []


def _cautions(found: Sequence[dict[str, Average]]) -> list[str]:
    unbounded = dict.fromkeys(name for some in found for name, each in some.items() if math.isinf(each.high - each.low))
    return [SAMPLED] * any(each.guarantee != "exact" for some in found for each in some.values()) + [
        f"No bound on {name} is known, so rare states could move its mean any distance. "
        "If you know one, write max(LOW, min(HIGH, ...))."
        for name in unbounded
    ]


def _curve(curve: Sequence[CurvePoint], param: str) -> list[str]:
    names = list(dict.fromkeys(name for point in curve for name in point.observables))
    header = [param, "ln Z", "low", "high", *(f"{what} {name}" for name in names for what in ("mean", "variance of"))]
    derived, rows = list(dict.fromkeys(name for point in curve for name in point.derived)), []
    header += [cell for name in derived for cell in (name, "low", "high")]
    for point in curve:
        row = [
            _shown(point.value),
            *(_shown(each, "z.4f") for each in (point.log_z, point.log_z_low, point.log_z_high)),
        ]
        for average in map(point.observables.get, names):
            row += [_shown(average.mean), _shown(average.variance, ".4g")] if average else ["-", "-"]
        for own in map(point.derived.get, derived):
            row += [_shown(each) for each in (own.value, *own.interval)] if own else ["-"] * 3
        rows.append(row)
    return table([header, *rows]) if rows else []


def _shown(value: object, form: str = ".6g") -> str:
    return format(value, form) if isinstance(value, float) else "-" if value is None else str(value)


def _what_ran(result: Result) -> str:
    """The seed is left out where nothing was random."""
    sampled = result.guarantee != "exact" or result.steps > 0
    parts = [
        f"{result.seconds:.2f} s",
        counted(result.steps, "step") if result.steps else "",
        f"chain {result.chain}" if result.chain and result.steps else "",
        f"seed {result.seed}" if result.seed is not None and sampled else "",
    ]
    return f"Took {', '.join(filter(None, parts))}."
