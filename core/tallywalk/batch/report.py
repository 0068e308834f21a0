"""report.html: one page that needs nothing else. It is written piece by piece, one stored result at a time."""

import base64
import hashlib
import json
import shlex
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tallywalk.batch import plots
from tallywalk.batch.rows import ANSWER, Batch, Row, quantity_text
from tallywalk.batch.store import CURRENT, Record, UnreadableError, read_result
from tallywalk.options import CountOptions
from tallywalk.version import __version__
from tallywalk.wording import value_text, variable_text

PAGE = Path(__file__).with_name("page")
MOST_LISTED = 300  # values, or variables, of one run


def report_pieces(batch: Batch) -> Iterator[str]:
    environment = Environment(
        loader=FileSystemLoader(PAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_function"] = partial(json.dumps, separators=(",", ":"))
    script = (PAGE / "report.js").read_text(encoding="utf-8")
    return environment.get_template("report.html").generate(
        batch=batch,
        version=__version__,
        plots=list(
            plots.sweep_plots([*batch.averages, *(row for row in batch.rows if batch.average not in row.swept)])
        ),
        described=_described,
        frame=plots,
        details=partial(_details, batch.out),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),  # no other script may run
    )


def repeat_command(record: Record) -> str:
    """The `count` that gives the same answer, from within the folder of specs."""
    inputs, defaults = record["inputs"], CountOptions()
    words = ["tallywalk", "count", "./" * inputs["spec"].startswith("-") + inputs["spec"]]
    for name, text in inputs["params"].items():
        words += ["--set", f"{name}={text}"]
    for name, value in inputs["options"].items():
        option = f"--{name.replace('_', '-')}"
        if value != getattr(defaults, name):
            for each in value if isinstance(value, list) else [value]:
                words += [option] if each is True else [option, str(each)]
    return shlex.join(words)


def _details(out: Path, row: Row) -> dict[str, Any]:
    """What the page shows when a row is opened."""
    try:
        record = read_result(out / CURRENT / row.file) if row.file else None
    except UnreadableError:  # removed while the batch ran
        record = None
    if record is None:
        return {"facts": [["Reason", row.reason]], "stages": [], "checks": []}
    result = record["result"] or {}
    facts = [
        ("Reason", row.reason),
        ("Name", row.name),
        ("Description", record["description"]),
        ("Z", row.z if row.z != row.short_z else None),
        ("Basis", row.basis),
        ("Accuracy", row.epsilon and f"epsilon {row.epsilon:g}, delta {row.delta:g}"),
        *(("Note", note) for note in result.get("notes", ())),
        *_described(row)[1:],
        *_listed(_levels(result)),
        *_listed(_marginals(result)),
        ("Repeat", repeat_command(record)),
        ("Stored as", f"{CURRENT}/{row.file}"),
    ]
    return {
        "facts": [fact for fact in facts if fact[1]],
        "stages": [(stage["label"], _rounded(stage["log_ratio"])) for stage in result.get("stages", ())],
        "checks": [(c["name"], c["side"], _rounded(c["log_bound"]), c["passed"]) for c in result.get("checks", ())],
    }


def _described(row: Row) -> list[tuple[str, str]]:
    return [
        ("Mean of " * name.startswith("mean.") + quantity_text(name), _interval(*own))
        for name, own in row.quantities.items()
    ]


def _levels(result: Record) -> Iterator[tuple[str, str]]:
    for level in result.get("by") or ():
        name, ends = f"ln Z where {result['by_observable']} = {level['value']:.10g}", map(level.get, ANSWER[:3])
        yield name, "not seen" if level["log_z"] is None else _interval(*ends)


def _marginals(result: Record) -> Iterator[tuple[str, str]]:
    for family, laws in (result.get("marginals") or {}).items():
        for index, law in laws:
            yield f"Law of {variable_text(family, index)}", ", ".join(f"{value_text(a)}: {p:.4g}" for a, p in law)


def _listed(facts: Iterator[tuple[str, str]]) -> list[tuple[str, str]]:
    shown = list(islice(facts, MOST_LISTED))
    return shown + [("And more", "in the stored result")] * (next(facts, None) is not None)


def _interval(*numbers: float | None) -> str:
    if numbers[0] is not None and len(set(numbers)) == 1:
        return f"{numbers[0]:.10g}"
    return "{} (from {} to {})".format(*("unknown" if number is None else f"{number:.6g}" for number in numbers))


def _rounded(number: float | None) -> float | None:
    return number and round(number, 6)
