"""The two errors that callers see, and the place that bad input points to."""

from dataclasses import dataclass

QUOTE_WIDTH = 120


@dataclass(frozen=True)
class Place:
    """A position in a file. Lines and columns count from 1; 0 means not known."""

    file: str
    line: int = 0
    column: int = 0
    text: str = ""  # the whole line, for quoting

    def __str__(self) -> str:
        return ":".join([self.file, *(str(number) for number in (self.line, self.column) if number)])

    def quote(self) -> list[str]:
        """The line, cut to the part around the column, and a caret below it."""
        if not self.text.strip():
            return []
        start = max(0, self.column - QUOTE_WIDTH + 20)
        shown = "".join(c if c.isprintable() else " " for c in self.text[start : start + QUOTE_WIDTH]).rstrip()
        caret = [" " * (3 + self.column - start) + "^"] if self.column else []
        return ["    " + shown, *caret]


class SpecError(Exception):
    """Bad input: a spec, a data file, an option or a plugin. `hint` says what to write instead."""

    def __init__(self, cause: str, place: Place | None = None, hint: str = "") -> None:
        super().__init__(cause, place, hint)
        self.cause, self.place, self.hint = cause, place, hint

    def at(self, place: Place | None) -> "SpecError":
        """The same error, given `place` unless it already has one."""
        return SpecError(self.cause, self.place or place, self.hint)

    def __str__(self) -> str:
        lines = [f"{self.place}: {self.cause}", *self.place.quote()] if self.place else [self.cause]
        return "\n".join([*lines, self.hint] if self.hint else lines)


class Inconclusive(Exception):
    """The input is fine, but there is no answer that can be trusted. The message says why."""
