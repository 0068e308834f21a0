"""What a batch prints when it ends: a table, the reason for each failure, and the totals."""

from collections.abc import Sequence

from tallywalk.batch.rows import Batch, Row
from tallywalk.batch.store import AVERAGES, REPORT, TABLE

MOST_ROWS = 50
MOST_REASONS = 10
HEADER = ("run", "status", "Z", "ln Z", "guarantee", "expect", "seconds")


def closing_text(batch: Batch) -> str:
    rows, failures = batch.rows, batch.failures
    lines = _table(rows[:MOST_ROWS]) + _more(len(rows) - MOST_ROWS, "runs")
    for row in failures[:MOST_REASONS]:
        reason = (f"  {_printable(line)}" for line in (row.reason or "").splitlines())
        lines += ["", f"FAILED {_label(row)}", *reason]
    lines += _more(len(failures) - MOST_REASONS, "failures")
    statuses = ", ".join(f"{count:,} {status}" for status, count in batch.statuses.most_common())
    lines += ["", f"Runs: {len(rows):,} ({statuses}). Done now: {batch.ran:,}. Failures: {len(failures):,}."]
    if not batch.complete:
        lines.append("Interrupted. The same command does the rest.")
    paths = (_printable(str(batch.out / name)) for name in (TABLE, *[AVERAGES] * bool(batch.average), REPORT))
    return "\n".join([*lines, f"Seed {batch.seed}. See {' and '.join(paths)}."])


def _table(rows: Sequence[Row]) -> list[str]:
    cells = [HEADER, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]


def _cells(row: Row) -> tuple[str, ...]:
    label = _label(row)
    log_z = "" if row.log_z is None else f"{row.log_z:.4f}" + (f" +- {row.half_width:.2g}" if row.half_width else "")
    seconds = "" if row.seconds is None else f"{row.seconds:.2f}"
    short = label if len(label) <= 60 else f"{label[:30]}...{label[-27:]}"
    return short, row.status, row.short_z, log_z, row.guarantee or "", row.verdict or "", seconds


def _more(count: int, things: str) -> list[str]:
    return [f"... and {count:,} more {things} in {TABLE}"] if count > 0 else []


def _label(row: Row) -> str:
    return _printable(f"{row.spec} {row.setting}".rstrip())


def _printable(text: str) -> str:
    """A file's name must not be able to send commands to the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
