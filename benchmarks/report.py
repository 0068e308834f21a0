"""Printing a benchmark's results as a Markdown table, a row at a time."""

from collections.abc import Iterable


def header(*columns: str) -> None:
    row(columns)
    row(["---"] * len(columns))


def row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def figures(value: float, count: int = 3) -> str:
    """So many significant figures, without an exponent where that is readable."""
    rounded = float(f"{value:.{count}g}")
    return f"{rounded:,.0f}" if 100 <= abs(rounded) < 1e7 else f"{rounded:g}"
