"""Whether the first row of a table is a header. Where the cells cannot tell, the spec has to."""

import re
from collections.abc import Sequence

# What a person would call a number, under either decimal mark and with digits in groups.
NUMBER_LIKE = re.compile(r"[+-]?[.,]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?")
NUMBER_COLUMN = re.compile(rf"(?:{NUMBER_LIKE.pattern}\0|\0)*+")  # no file holds a NUL, so it can end each cell
# Text that is more likely a missing or mistyped value than a column's name.
VALUE_LIKE = re.compile(r"#?n/?a|nan|null|none|[+-]?inf|\W+|\W{0,2}[0-9].*", re.IGNORECASE)
END_NAMES = (("source", "target"), ("from", "to"))
YEARS = range(1800, 2200)


def end_columns(names: Sequence[str]) -> list[int] | None:
    """The columns that are named as the ends of edges."""
    lowered = [name.lower() for name in names]
    return next(([lowered.index(end) for end in ends] for ends in END_NAMES if set(ends) <= set(lowered)), None)


def has_header(rows: list[list[str]], mixed: bool = False) -> bool | None:
    """True if the first row names the ends of edges, or holds text above a column of numbers. None if in doubt."""
    first, body = rows[0], rows[1:]
    if end_columns(first):
        return True
    above_numbers = [cell for column, cell in enumerate(first) if cell and _holds_numbers(body, column, mixed)]
    if not all(map(NUMBER_LIKE.fullmatch, above_numbers)):
        is_plain = not any(map(NUMBER_LIKE.fullmatch, above_numbers))
        return True if is_plain and not all(map(VALUE_LIKE.fullmatch, above_numbers)) else None
    numbers = [cell for cell in first if NUMBER_LIKE.fullmatch(cell)]
    if not first[0] and len(numbers) == len(first) - 1:  # an empty corner, as above a labelled matrix
        return None
    if body and numbers and _may_number_columns(numbers):
        return None
    cells = set(filter(None, first))
    if numbers or any(not cells.isdisjoint(row) for row in body):  # a column's name would not recur
        return False
    return None


def _may_number_columns(numbers: list[str]) -> bool:
    """pandas heads unnamed columns 0, 1, 2, and people head them with years."""
    starts = [0, *YEARS] if len(numbers) > 1 else [0]
    return any(all(cell == str(k) for k, cell in enumerate(numbers, start)) for start in starts)


def _holds_numbers(rows: list[list[str]], column: int, mixed: bool) -> bool:
    """Unless text is allowed among numbers, a little of it is a fault that is reported at its own line."""
    cells = [row[column] for row in rows if column < len(row)]
    return any(cells) and (has_no_text(cells) or (not mixed and stray_text(cells) is not None))


def stray_text(cells: list[str]) -> int | None:
    """The position of the first text in a column that is at least half numbers."""
    if has_no_text(cells):
        return None
    texts = [position for position, cell in enumerate(cells) if cell and not NUMBER_LIKE.fullmatch(cell)]
    return texts[0] if 2 * len(texts) <= len(cells) - cells.count("") else None


def has_no_text(cells: list[str]) -> bool:
    """Whether each cell is like a number or empty. One match of them all is far quicker than a match of each."""
    return bool(NUMBER_COLUMN.fullmatch("\0".join(cells) + "\0"))
