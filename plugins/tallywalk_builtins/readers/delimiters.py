"""Which character parts the cells of a CSV file."""

import re
from itertools import dropwhile, islice

from tallywalk import SpecError
from tallywalk_builtins.readers.lines import Lines

DELIMITERS = ("\t", ";", ",")
SAMPLE_LINES = 50
ONE_NUMBER = re.compile(r"[+\-\u2212]?(?:[0-9]+|[0-9]{1,3}(?:\.[0-9]{3})+)(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?")
PADDED_DECIMALS = re.compile(r",0[0-9]")
OTHERWISE_PARTED = {"|": re.compile(r".*\|.*"), " ": re.compile(r".* [+-]?[0-9][0-9.e+-]*")}


def find_delimiter(lines: Lines, skip: int, decimal: str | None) -> str:
    """The one that parts every line alike, or else most lines. Commas come last, as they may be decimal marks."""
    first_lines = list(islice(filter(str.strip, islice(lines.raw(), skip, None)), SAMPLE_LINES))
    sample = [re.sub(r'"[^"]*"', '"', line[:100_000]).replace(",\t", ",") for line in first_lines]
    counts = {delimiter: [line.count(delimiter) for line in sample] for delimiter in DELIMITERS}
    even = (delimiter for delimiter in DELIMITERS if len(set(counts[delimiter])) == 1 and all(counts[delimiter]))
    common = (delimiter for delimiter in DELIMITERS if 2 * counts[delimiter].count(0) < len(sample))
    found = next(even, None) or next(common, ",")
    sample = [line.strip() for line in sample]
    if found == "," and any(counts[","]):
        return ";" if _are_decimal_commas(sample, decimal) else ","
    for other, pattern in OTHERWISE_PARTED.items() if found == "," else ():
        if sample and all(pattern.fullmatch(line[:1000]) for line in sample[len(sample) > 1 :]):
            hint = f'Write `delimiter: "{other}"` beside `file:` if it does, or `delimiter: ","` for one column.'
            raise SpecError(f"the lines hold no comma, semicolon or tab, but {other!r} may part them", hint=hint)
    return found


def _are_decimal_commas(sample: list[str], decimal: str | None) -> bool:
    """Lines such as `1,5` may be one column. One name above them, or `1,05`, is a sign that they are."""
    body = list(dropwhile(lambda line: "," not in line and not ONE_NUMBER.fullmatch(line), sample))
    if not all(map(ONE_NUMBER.fullmatch, body)):
        return False
    if decimal != "," and (len(body) < len(sample) or any(map(PADDED_DECIMALS.search, body))):
        hint = 'Write `decimal: ","` beside `file:` for one column of decimals, or `delimiter: ","` for two columns.'
        raise SpecError("the commas may be decimal marks, or may part two columns", hint=hint)
    return decimal == ","
