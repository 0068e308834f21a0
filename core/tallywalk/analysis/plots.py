"""Pictures of a count and of a diagnosis, as PNG or SVG. They need no display, and leave pyplot alone."""

import textwrap
import warnings
from collections.abc import Sequence
from io import BytesIO
from numbers import Real
from os import PathLike
from pathlib import Path

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import AbstractPathEffect, withStroke
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tallywalk.analysis.listed_diagnosis import ListedDiagnosis
from tallywalk.analysis.sampled_diagnosis import SampledDiagnosis
from tallywalk.analysis.states import StateJson
from tallywalk.errors import SpecError
from tallywalk.result import CurvePoint, Level, Result
from tallywalk.wording import value_text

FORMATS = ("png", "svg")
BLUE, RED, GREY = "#0072b2", "#d55e00", "#777777"
MOST_DRAWN_STATES = 32
MOST_NAMED_STAGES = 16
MOST_OBSERVABLES = 6
MOST_POINTS = 1000
STYLE = {
    "text.parse_math": False,  # a name with dollar signs in it is text
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "figure.titlesize": 11,
    "legend.frameon": False,
    "font.size": 9,
    "svg.fonttype": "none",
}


def check_plot_path(path: str | PathLike[str]) -> str:
    """The format that the name asks for. It can be called before a run, so that no run is wasted."""
    file = Path(path)
    if (form := file.suffix.lower()[1:]) not in FORMATS:
        raise SpecError(f"cannot tell how to draw {file}", hint="End the name with .png or .svg.")
    if file.is_dir() or not file.parent.is_dir():
        raise SpecError(f"cannot write {file}: {'it is a folder' if file.is_dir() else 'its folder does not exist'}")
    return form


def save_plot(answer: object, path: str | PathLike[str]) -> None:
    """`answer` is a Result or a Diagnosis."""
    drawn = picture(answer, check_plot_path(path))
    try:
        Path(path).write_bytes(drawn)
    except OSError as error:
        raise SpecError(f"cannot write {path}: {error.strerror}") from None


def picture(answer: object, form: str) -> bytes:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, output = Figure((9, 4.2), layout="constrained"), BytesIO()
        if isinstance(answer, ListedDiagnosis):
            _draw_listed(figure, answer)
        elif isinstance(answer, SampledDiagnosis):
            _draw_sampled(figure, answer)
        elif isinstance(answer, Result) and answer.by:
            _draw_levels(figure, answer, answer.by)
        elif isinstance(answer, Result) and answer.curve:
            _draw_curve(figure, answer, answer.curve)
        elif isinstance(answer, Result) and answer.stages:
            _draw_stages(figure, answer)
        else:
            raise SpecError(
                "there is nothing to draw: only a diagnosis, or a count with stages, a curve or levels, has a plot"
            )
        figure.savefig(output, format=form, dpi=130)
    return output.getvalue()


def _short(text: str, width: int = 40) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= width else text[: width - 1] + "…"


def _title(figure: Figure, text: str) -> None:
    figure.suptitle(textwrap.fill(_short(text, 300), 105), x=0.01, ha="left")


def _headline(result: Result) -> str:
    if result.status != "ok":
        return f"Inconclusive: {result.reason}"
    low, high = result.interval
    spread = f", from {low:.4f} to {high:.4f}" if low is not None and high is not None and low < high else ""
    return f"ln Z = {result.log_z:.4f}{spread} ({result.guarantee})"


def _draw_stages(figure: Figure, result: Result) -> None:
    """The first stage is the start, ln Z_0, which would dwarf the ratios."""
    ratios = np.array([stage.log_ratio for stage in result.stages])
    ratios[~np.isfinite(ratios)] = np.nan
    left, right = figure.subplots(1, 2)
    first = int(len(ratios) > 1)
    stages = np.arange(first, len(ratios))
    if len(stages) <= MOST_NAMED_STAGES:
        left.barh(stages, ratios[first:], color=BLUE)
        left.set_yticks(stages, [_short(stage.label) for stage in result.stages[first:]])
        left.set(xlabel="ln of the ratio", ylim=(len(ratios) - 0.4, first - 0.6))
        left.xaxis.set_major_locator(MaxNLocator(4))
    else:
        left.plot(stages, ratios[first:], ".", color=BLUE)
        left.axhline(0, color=GREY, linewidth=0.6)
        left.set(xlabel="stage", ylabel="ln of the ratio")
    left.set_title("Each stage's ratio to the one before")
    right.plot(np.cumsum(ratios), color=BLUE, marker="o" if len(ratios) <= 40 else "", markersize=3)
    right.set(xlabel="stage", ylabel="ln Z so far", title=f"The product, from {_short(result.stages[0].label, 30)}")
    right.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _title(figure, _headline(result))


def _draw_levels(figure: Figure, result: Result, levels: Sequence[Level]) -> None:
    values = [level.value for level in levels if level.log_z is not None]
    rows = np.array([(one.log_z, one.log_z_low, one.log_z_high) for one in levels if one.log_z is not None], float)
    left, right = figure.subplots(1, 2)
    rows = rows.reshape(-1, 3).T
    _band(left, values, rows, "ln Z at each value")
    _band(right, values, np.exp(rows - np.logaddexp.reduce(rows[0])), "The chance of each value")
    for axes in (left, right):
        axes.set_xlabel(_short(result.by_observable or "value"))
    _title(figure, _headline(result))


def _draw_curve(figure: Figure, result: Result, curve: Sequence[CurvePoint]) -> None:
    names = list(dict.fromkeys(name for point in curve for name in point.observables))[:MOST_OBSERVABLES]
    derived = list(dict.fromkeys(name for point in curve for name in point.derived))[:MOST_OBSERVABLES]
    rows = 1 + len(names) + (len(derived) + 1) // 2
    figure.set_size_inches(9, 1 + 2.4 * rows)
    grid, numeric = figure.add_gridspec(rows, 2), all(isinstance(point.value, Real) for point in curve)
    values = [point.value if numeric else stage for stage, point in enumerate(curve)]
    level = f"{100 * (1 - (result.delta or 0)):.10g}%"
    log_zs = np.array([(point.log_z, point.log_z_low, point.log_z_high) for point in curve], float).T
    log_zs[~np.isfinite(log_zs)] = np.nan
    _band(figure.add_subplot(grid[0, 0]), values, log_zs, "ln Z")
    _band(figure.add_subplot(grid[0, 1]), values, log_zs - log_zs[0], f"The {level} band, less ln Z")
    for row, name in enumerate(names, 1):
        averages = (point.observables.get(name) for point in curve)
        columns = np.array([(a.mean, a.low, a.high, a.variance) if a else [np.nan] * 4 for a in averages], float).T
        _band(figure.add_subplot(grid[row, 0]), values, columns[:3], f"Sampled mean of {_short(name)}")
        _band(figure.add_subplot(grid[row, 1]), values, columns[[3, 3, 3]], f"Sampled variance of {_short(name)}")
    for place, name in enumerate(derived, 2 + 2 * len(names)):
        found = (point.derived.get(name) for point in curve)
        columns = np.array([(own.value, *own.interval) if own else [np.nan] * 3 for own in found], float).T
        _band(figure.add_subplot(grid[divmod(place, 2)]), values, columns, _short(name))
    for axes in figure.axes[-2:]:
        axes.set_xlabel(_short(result.curve_param or "value") if numeric else "stage")
    _title(figure, _headline(result))


def _band(axes: Axes, values: Sequence[float], rows: np.ndarray, title: str) -> None:
    """`rows` holds the estimates, then the two ends of their intervals. An infinite end is drawn at the edge."""
    axes.plot(values, rows[0], color=BLUE, marker="o" if len(values) <= 40 else "", markersize=2.5)
    if np.isinf(rows[1:]).any():
        axes.update_datalim([(values[0], end) for end in rows[np.isfinite(rows)]])
        axes.autoscale_view()
        rows, title = np.clip(rows, *axes.set_ylim(axes.get_ylim())), f"{title} (its interval has no end)"
    axes.fill_between(values, rows[1], rows[2], color=BLUE, alpha=0.25, linewidth=0)
    axes.set_title(title)


def _draw_listed(figure: Figure, diagnosis: ListedDiagnosis) -> None:
    tiny = len(diagnosis.states) <= MOST_DRAWN_STATES
    axes = figure.add_subplot(1, 1 + tiny, 1)
    times, distances = np.array([*enumerate(diagnosis.tv_curve), *diagnosis.tv_doublings]).T
    axes.plot(times, distances, color=BLUE, marker="o" if len(times) <= 60 else "", markersize=3, label="worst start")
    if diagnosis.start_tv_curve:
        axes.plot(diagnosis.start_tv_curve, color=RED, label="the start")
    axes.axhline(diagnosis.tv, color=GREY, linestyle=":", label=f"distance {diagnosis.tv:g}")
    if diagnosis.mixing_time is not None:
        axes.axvline(diagnosis.mixing_time, color=GREY, linestyle="--", label=f"mixing time {diagnosis.mixing_time:,}")
    if diagnosis.tv_doublings:
        axes.set_xscale("symlog", linthresh=1)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(
        xlabel="steps", ylabel="total variation distance", ylim=(0, 1.02), title="Distance from the stationary law"
    )
    axes.set_xlim(left=0)
    axes.legend()
    if tiny:
        _draw_states(figure.add_subplot(1, 2, 2), diagnosis)
    _title(figure, diagnosis.verdict)


def _draw_states(axes: Axes, diagnosis: ListedDiagnosis) -> None:
    matrix, law, count = diagnosis.transition_matrix, diagnosis.stationary, len(diagnosis.states)
    chances = matrix * (1 - np.eye(count))
    graph = nx.from_numpy_array(chances + chances.T > 0)
    if diagnosis.irreducible and count > 2:
        places = nx.kamada_kawai_layout(graph, pos=nx.spring_layout(graph, iterations=300, seed=0))
    else:
        places = nx.circular_layout(np.argsort(diagnosis.classes, kind="stable").tolist())
    for one, other in graph.edges:
        width = 0.4 + 2 * max(chances[one, other], chances[other, one]) / chances.max()
        axes.plot(*zip(places[one], places[other]), color=GREY, alpha=0.5, linewidth=width, zorder=1)
    colours = matplotlib.colormaps["Set3"]((4 + diagnosis.classes) % 12)
    sizes = min(1100, 9000 / count) * (0.05 + 0.95 * law / law.max())
    xs, ys = np.array([places[state] for state in range(count)]).T
    axes.scatter(xs, ys, s=sizes, c=colours, edgecolors=GREY, zorder=2)
    halo: list[AbstractPathEffect] = [withStroke(linewidth=2, foreground="white")] * bool(law.min() < law.max() / 2)
    labels = [_label(state) for state in diagnosis.states]
    for state, label in enumerate(labels if max(map(len, labels)) <= 12 else map(str, range(count))):
        axes.text(
            xs[state], ys[state], label, ha="center", va="center", fontsize=8 if count <= 16 else 6.5, path_effects=halo
        )
    axes.set_title("States (area: stationary chance; colour: class) and steps")
    axes.margins(0.12)
    axes.set_axis_off()


def _label(state: StateJson) -> str:
    values = [_short(value_text(value)) for pairs in state.values() for _, value in pairs]
    return ("" if all(len(value) == 1 for value in values) else " ").join(values)


def _draw_sampled(figure: Figure, diagnosis: SampledDiagnosis) -> None:
    left, right = figure.subplots(1, 2)
    name = diagnosis.worst or next(iter(diagnosis.traces))
    stride = max(1, diagnosis.sweeps // MOST_POINTS)
    left.plot(
        np.arange(diagnosis.sweeps)[::stride] + 1, diagnosis.traces[name][:, ::stride].T, linewidth=0.6, alpha=0.7
    )
    left.axvspan(0, diagnosis.sweeps / 2, color=GREY, alpha=0.12, linewidth=0)
    left.set(xlabel="sweeps (the shaded half is left out)", ylabel=_short(name), title="Runs from starts far apart")
    slowest = max((each.autocorrelation_time for each in diagnosis.quantities.values()), default=1.0)
    for own, each in diagnosis.quantities.items():
        shown = each.autocorrelations[: 10 + int(4 * slowest)]
        right.plot(shown, color=RED if own == name else GREY, alpha=1 if own == name else 0.4, zorder=2 + (own == name))
    right.set(xlabel="lag, in sweeps", ylabel="autocorrelation", title=f"Each quantity; in red, {_short(name, 30)}")
    _title(figure, diagnosis.verdict)
