"""From the text of an edge list to rows of words: comments, delimiters and NetworkX's dicts."""

import re
from collections.abc import Iterator
from sys import intern

from tallywalk import SpecError
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.values import DECIMAL, check_option, shown

Row = tuple[str, ...]  # the last word may be a whole dict

DICT = re.compile(r"""(?<=[\s,;|])\{(?=['"}0-9]).*""")
COMMENTS = {"comment": re.compile("#"), "label": re.compile(r"(?<!\S)#(?!\S)"), None: re.compile(r"(?<!\S)#")}
TUPLE_OR_WORD = re.compile(r"\([^()]*\)(?!\S)|\S+")  # NetworkX writes a grid's vertex as (0, 1)
HASHES = "Write `hash: label` beside `file:` if labels may hold a #, or `hash: comment` if it always starts a comment."


def split_rows(lines: Lines, delimiter: str | None, hash: str | None) -> tuple[list[Row], list[int]]:
    """The words of each line that is not a comment, and that line's number."""
    check_option("delimiter", delimiter, (" ", "\t", ",", ";", "|", None))
    check_option("hash", hash, tuple(COMMENTS))
    chosen = delimiter or _blanks_or_tabs(lines, hash)
    rows, line_numbers = [], []
    for text, attributes in _content(lines, hash):
        if chosen != " ":
            words = [word.strip() for word in text.strip(" ").removesuffix(chosen).split(chosen)]
        else:
            words = TUPLE_OR_WORD.findall(text) if "(" in text else text.split()
        rows.append((*map(intern, words), attributes) if attributes else tuple(map(intern, words)))
        line_numbers.append(lines.number)
    if not delimiter and chosen == " " and rows:
        _ask_about_marks(lines, rows, line_numbers[0])
    return rows, line_numbers


def _content(lines: Lines, hash: str | None) -> Iterator[tuple[str, str]]:
    """Each line less its comment, as the text before any dict, and the dict."""
    for words in lines:
        text, attributes = lines.line, ""
        if words[0][0] == "%":
            continue
        if "{" in text and (found := DICT.search(text)):
            text, attributes = text[: found.start()], found[0]
        if "#" in text and (comment := COMMENTS[hash].search(text)):
            if hash is None and len(text[: comment.start()].split()) == 1 and text[comment.end() :][:1].strip():
                raise SpecError("this # may start a label or a comment", hint=HASHES)
            text, attributes = text[: comment.start()], ""
        if hash is None and "#" in text:
            raise SpecError("this # may be part of a label or start a comment", hint=HASHES)
        if text.strip():
            yield text, attributes


def _blanks_or_tabs(lines: Lines, hash: str | None) -> str:
    """Tabs, if they part labels that hold blanks. Otherwise any white space will do."""
    if "\t" not in lines.text or " " not in lines.text:
        return " "
    labels: set[str] = set()
    spaced, all_tabbed, all_weighted, blanks_serve = [], True, True, True
    for text, _ in _content(lines, hash):
        words, cells = text.split(), [cell.strip() for cell in text.strip().split("\t")]
        labels.update(cells[:2])
        all_tabbed &= len(cells) > 1
        all_weighted &= bool(DECIMAL.fullmatch(cells[-1])) and len(cells) == 2
        blanks_serve &= all(map(DECIMAL.fullmatch, words[2:]))
        if len(cells) > 1 and not all(map(DECIMAL.fullmatch, words)):
            spaced += [(cell, lines.number) for cell in cells[:2] if " " in cell]
    if not spaced:
        return " "
    if not all_tabbed or (blanks_serve and (all_weighted or any(cell.split()[0] in labels for cell, _ in spaced))):
        hint = 'Write `delimiter: "\\t"` beside `file:` if only tabs part the columns, or else `delimiter: " "`.'
        raise SpecError(f"{shown(spaced[0][0])} may be one label or several columns", lines.place(spaced[0][1]), hint)
    return "\t"


def _ask_about_marks(lines: Lines, rows: list[Row], line_number: int) -> None:
    """Parted at blanks, `New York,Boston` would be an edge from New."""
    for mark in ",;|":
        if all(any(mark in word and word[0] not in "({" for word in row) for row in rows):
            hint = f'Write `delimiter: "{mark}"` beside `file:` if it parts the columns, or else `delimiter: " "`.'
            raise SpecError(f"every line holds {mark!r}, which may be the delimiter", lines.place(line_number), hint)
