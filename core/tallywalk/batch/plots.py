"""The plots of a sweep, laid out for the report's template to draw: each quantity, with intervals."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from tallywalk.batch.rows import Estimate, Row, quantity_text
from tallywalk.batch.table import NUMBER

LEFT, RIGHT, TOP, BOTTOM = 62, 424, 12, 206  # of the axes, in the units of the picture
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#777777")
MOST_LABELS = 6

Tick = tuple[float, str]


@dataclass(frozen=True)
class Point:
    """One that is not `trusted` is from an inconclusive run."""

    x: float
    y: float
    low: float
    high: float
    trusted: bool
    tip: str


@dataclass(frozen=True)
class Series:
    label: str
    colour: str
    points: list[Point]


@dataclass(frozen=True)
class Plot:
    spec: str
    title: str
    x_label: str
    y_label: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    series: list[Series]
    joined: bool  # lines suit only a numeric axis
    widest: float  # of the half-widths; infinite if an interval lacks an end
    left_out: int

    @property
    def bars(self) -> str:
        if math.isinf(self.widest):
            return "Bars are intervals; one that reaches the edge has no end."
        return f"Bars are intervals; the widest is ± {self.widest:.2g}." if self.widest else "Every value is exact."

    @property
    def legend(self) -> list[Series]:
        """Many series are coloured along a scale, of which the ends and a few steps are named."""
        step = max(1.0, (len(self.series) - 1) / (len(COLOURS) - 1))
        return [self.series[round(k * step)] for k in range(min(len(self.series), len(COLOURS)))]


def sweep_plots(rows: Sequence[Row]) -> Iterator[Plot]:
    for _, group in groupby((row for row in rows if row.swept), lambda row: row.spec):
        sweep = list(group)
        for name in dict.fromkeys(name for row in sweep for name in row.quantities):
            estimates = [row.quantities.get(name, Estimate(None, None, None)) for row in sweep]
            if plot := _plot(sweep, quantity_text(name), estimates):
                yield plot


def _plot(rows: list[Row], y_label: str, estimates: list[Estimate]) -> Plot | None:
    shown = [
        (row, value, -math.inf if low is None else low, math.inf if high is None else high)
        for row, (value, low, high) in zip(rows, estimates)
        if value is not None
    ]
    if not shown:
        return None
    values = {name: list(dict.fromkeys(row.params[name] for row in rows)) for name in rows[0].swept}
    across = max(values, key=lambda name: (len(values[name]) > 1 and _numeric(values[name]), len(values[name])))
    x_of, x_ticks = _horizontal_axis(values[across])
    y_of, y_ticks = _axis([end for _, _, *ends in shown for end in ends if math.isfinite(end)], BOTTOM, TOP)
    lines: dict[str, list[Point]] = {}
    for row, value, low, high in shown:
        label = ", ".join(f"{name}={row.params[name]}" for name in row.swept if name != across)
        tip = f"{row.setting}: {value:.6g}, from {low:.6g} to {high:.6g}"
        point = Point(x_of[row.params[across]], y_of(value), y_of(low), y_of(high), row.status == "ok", tip)
        lines.setdefault(label, []).append(point)
    series = [
        Series(label, _colour(number, len(lines)), sorted(points, key=lambda point: point.x))
        for number, (label, points) in enumerate(lines.items())
    ]
    widest = max(max(high - value, value - low) for _, value, low, high in shown)
    spec, title, joined = rows[0].spec, shown[0][0].name or "", _numeric(values[across])
    return Plot(spec, title, across, y_label, x_ticks, y_ticks, series, joined, widest, len(rows) - len(shown))


def _numeric(texts: list[str]) -> bool:
    return all(NUMBER.fullmatch(text) and abs(float(text)) < 1e300 for text in texts)


def _horizontal_axis(texts: list[str]) -> tuple[dict[str, float], list[Tick]]:
    if _numeric(texts):
        position, ticks = _axis([float(text) for text in texts], LEFT, RIGHT)
        return {text: position(float(text)) for text in texts}, ticks
    positions = {text: round(LEFT + (k + 0.5) * (RIGHT - LEFT) / len(texts), 1) for k, text in enumerate(texts)}
    labelled = texts[:: math.ceil(len(texts) / MOST_LABELS)]
    room = 56 // len(labelled)
    return positions, [(positions[text], text if len(text) <= room else f"…{text[1 - room :]}") for text in labelled]


def _axis(values: list[float], start: float, end: float) -> tuple[Callable[[float], float], list[Tick]]:
    """A linear scale with a margin, and ticks at round numbers."""
    low, high = min(values), max(values)
    span = high - low if high - low > 1e-9 * abs(high) + 1e-300 else 2 * max(abs(high), 1)
    low, span = (low + high) / 2 - 0.55 * span, 1.1 * span
    power = 10.0 ** math.floor(math.log10(span / MOST_LABELS))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if span / (power * factor) <= MOST_LABELS)

    def position(value: float) -> float:
        return round(start + min(max((value - low) / span, 0), 1) * (end - start), 1)

    marks = (k * step for k in range(math.ceil(low / step), math.floor((low + span) / step) + 1))
    return position, [(position(mark), f"{mark:.11g}") for mark in marks]


def _colour(number: int, count: int) -> str:
    return COLOURS[number] if count <= len(COLOURS) else f"hsl({260 - 230 * number // (count - 1)} 65% 45%)"
