"""A row of totals looks like data, and would be counted as one more item."""

import math
import re

from tallywalk_builtins.readers.headers import NUMBER_LIKE
from tallywalk_builtins.readers.sheets import Sheet
from tallywalk_builtins.readers.values import DECIMAL

TOTALS = re.compile(
    r".*\b(?:sub)?totals?\b.*|(?:sum|average|mean|(?:over)?all|summe|gesamt|somme|suma|totale|totaal)(?:\W.*)?", re.I
)
HINT = "Write `footer: 1` beside `file:` to leave out the last row, or `mixed: true` if every row is data."


def refuse_totals(sheet: Sheet, check_sums: bool) -> None:
    for position, row in enumerate(sheet.rows):
        if row[0][:1].isdigit() and position < len(sheet.rows) - 1:
            continue
        texts = [cell for cell in row if cell and not NUMBER_LIKE.fullmatch(cell)]
        if len(texts) == 1 < len(row) - row.count("") and TOTALS.fullmatch(texts[0][:100]):
            is_last = position == len(sheet.rows) - 1
            if is_last or "total" in texts[0].lower():  # above other rows, `all` or `mean` is likely a name
                raise sheet.refusal(position, "this row looks like a row of totals", HINT)
    if check_sums and _last_row_adds_up(sheet):
        raise sheet.refusal(-1, "this row is the sum of those above it, so it may be a row of totals", HINT)


def _last_row_adds_up(sheet: Sheet) -> bool:
    """Three numbers add up by chance, as 1, 2, 3 do, so those need a second sign: a cell left empty."""
    last, above = sheet.rows[-1], len(sheet.rows) - 1
    summed = [column for column, cell in enumerate(last) if NUMBER_LIKE.fullmatch(cell)]
    if above < 2 or not summed or (above * len(summed) < 3 and all(last)):
        return False
    for column in summed:
        cells = [cell.replace(",", ".") or "0" for cell in sheet.column(column)]
        if not all(map(DECIMAL.fullmatch, cells)):
            return False
        *parts, total = map(float, cells)
        if sum(map(bool, parts)) < 2 or not math.isclose(sum(parts), total):
            return False
    return True
