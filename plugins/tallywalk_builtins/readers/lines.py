"""A text file as a stream of lines or words, which knows where it is when an error is raised."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from types import TracebackType
from typing import Self

from tallywalk import Place, SpecError, limits
from tallywalk.compiler.files import read_text

CHUNK = 2**20


class Lines:
    """Yields the words of each line that is not blank. In a `with` block, a SpecError gets the current line.

    `separators` are the characters, besides white space, that may part the format's values.
    """

    def __init__(self, path: Path, separators: str = "") -> None:
        self.file, self.text = str(path), read_text(path)
        self.number, self.line = 0, ""
        self._check_size(separators)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, SpecError):
            raise error.at(self.place()) from None

    @contextmanager
    def at(self, number: int) -> Iterator[None]:
        """In this block, a SpecError gets the line with this number."""
        try:
            yield
        except SpecError as error:
            raise error.at(self.place(number)) from None

    def __iter__(self) -> Iterator[list[str]]:
        for number, line in enumerate(self.raw(), 1):
            if words := line.split():
                self.number, self.line = number, line
                yield words

    def raw(self) -> Iterator[str]:
        """Every line, without its end. Splitting a piece at a time saves holding them all."""
        start = 0
        while start < len(self.text):
            stop = self.text.find("\n", start + CHUNK)
            stop = len(self.text) if stop < 0 else stop
            yield from self.text[start:stop].split("\n")
            start = stop + 1

    def place(self, number: int | None = None) -> Place:
        """The current line, or the one with this number."""
        if number is None:
            return Place(self.file, self.number, text=self.line)
        return Place(self.file, number, text=next(islice(self.raw(), max(number - 1, 0), None), ""))

    def _check_size(self, separators: str) -> None:
        if len(self.text) <= limits.FILE_ITEMS:
            return
        items = max(self.text.count("\n"), sum(map(self.text.count, separators)))
        words = 0
        for start in range(0, len(self.text), CHUNK):
            words += len(self.text[start : start + CHUNK].split())
            if max(items, words) > limits.FILE_ITEMS:
                cause = f"the file has more than the limit of {limits.FILE_ITEMS:,} lines or values"
                raise SpecError(cause, Place(self.file))


def read_markup(path: Path) -> str:
    check_markup_size(text := read_text(path))
    return text


def check_markup_size(text: str) -> None:
    """For a format whose parser is slow, or holds the whole tree."""
    if len(text) > limits.MARKUP_BYTES:
        cause = f"the file holds more than the limit of {limits.MARKUP_BYTES // 2**20} MiB for GraphML, GML and BIF"
        raise SpecError(cause, hint="Save a large graph as an edge list, and a large network as UAI.")


class Words:
    """For formats in which line breaks mean nothing."""

    def __init__(self, lines: Iterator[list[str]]) -> None:
        self.rest = chain.from_iterable(lines)

    def take(self, what: str) -> str:
        word = next(self.rest, None)
        if word is None:
            raise SpecError(f"the file ends where {what} should be; is it truncated?")
        return word

    def check_end(self, after: str) -> None:
        if next(self.rest, None) is not None:
            raise SpecError(f"the file goes on after {after}")
