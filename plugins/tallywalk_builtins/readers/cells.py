"""From the text of cells to values: numbers under either decimal mark, text, or None."""

import re
from collections.abc import Iterable
from typing import Any

from tallywalk import SpecError
from tallywalk_builtins.readers.headers import NUMBER_LIKE, stray_text
from tallywalk_builtins.readers.sheets import PICK_COLUMNS, Sheet
from tallywalk_builtins.readers.values import number, shown

NOTATIONS = {
    mark: re.compile(
        rf"[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+)(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}
PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,15}+\.[0-9]{1,30}+")
TO_PLAIN = {".": str.maketrans("", "", ","), ",": str.maketrans(",", ".", ".")}


def refuse_mixed_columns(sheet: Sheet, columns: Iterable[int]) -> None:
    """Text among numbers is most often a note, a total or a second header, and not data."""
    for column in () if sheet.layout.mixed else columns:
        if (row := stray_text(sheet.column(column))) is not None:
            hint = f"Write `mixed: true` beside `file:` if the column holds both. {PICK_COLUMNS}"
            hint += " `skip: N` leaves out N lines of titles above the header." * (row == 0)
            raise sheet.refusal(row, f"{shown(sheet.rows[row][column])} is text in a column of numbers", hint)


def _decimal_mark(sheet: Sheet) -> str:
    """The mark under which the numbers make sense. `1,234` does under both, and so may `1.234` amid semicolons."""
    doubtful = None
    for row, line_number in zip(sheet.rows, sheet.line_numbers):
        for cell in row:
            if ("," in cell or "." in cell) and NUMBER_LIKE.fullmatch(cell):
                marks = [mark for mark, notation in NOTATIONS.items() if notation.fullmatch(cell)]
                if len(marks) == 1:
                    return marks[0]
                if marks and not doubtful and ("," in cell or sheet.layout.delimiter == ";"):
                    doubtful = cell, line_number
    if doubtful:
        hint = 'Name the decimal mark beside `file:`, with `decimal: "."` or `decimal: ","`.'
        raise SpecError(f"{shown(doubtful[0])} could be a decimal or thousands", sheet.lines.place(doubtful[1]), hint)
    return "."


def values_of(sheet: Sheet, numbers_only: bool) -> list[list[Any]]:
    """The rows, changed in place: a cell becomes a number, stays text, or is None if empty."""
    mark = sheet.layout.decimal or _decimal_mark(sheet)

    def value(cell: str) -> Any:
        if cell.isdigit() and cell.isascii() and len(cell) < 20:  # the two usual cases, without the cost of the checks
            return int(cell)
        if mark == "." and PLAIN_DECIMAL.fullmatch(cell) and not (plain := float(cell)).is_integer():
            return plain
        if not NUMBER_LIKE.fullmatch(cell):
            if numbers_only:
                raise SpecError(f"expected a number, not {shown(cell) if cell else 'an empty cell'}", hint=PICK_COLUMNS)
            return cell or None
        if not NOTATIONS[mark].fullmatch(cell):
            raise SpecError(f"{shown(cell)} is not a number with the decimal mark {mark!r}", hint=PICK_COLUMNS)
        result = number(cell.translate(TO_PLAIN[mark]), "a cell")
        return int(result) if abs(result) < 2**53 and result % 1 == 0 else result  # 12.0 is only 12, formatted

    for row, line_number in zip(sheet.rows, sheet.line_numbers):
        try:
            row[:] = map(value, row)
        except SpecError as error:
            raise error.at(sheet.lines.place(line_number)) from None
    return sheet.rows
