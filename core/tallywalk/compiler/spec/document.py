"""Read YAML into nodes that know their place. PyYAML parses; scalars are resolved here, as YAML 1.2 says."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import yaml

from tallywalk import limits
from tallywalk.compiler.expressions.source import Expression, show
from tallywalk.errors import Place, SpecError

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
QUOTE_IT = (
    'Put an expression in "quotes" if it starts with one of [ { * ! & or a quote, holds ": " or " #", or has a comma\n'
    "or a bracket inside YAML's [...] or {...}."
)
WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)|(?P<word>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
    r"|[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
)


@dataclass(frozen=True, eq=False)
class Source:
    file: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return re.split("[\n\x85\u2028\u2029]", self.text)

    def place(self, line: int, column: int) -> Place:
        """From a line and column counted from 0."""
        if line >= len(self.lines) - 1 and not self.lines[-1]:  # the end of the file is the end of its last line
            line = self.text.rstrip().count("\n")
            column = len(self.lines[line])
        line = min(line, len(self.lines) - 1)
        return Place(self.file, line + 1, column + 1, self.lines[line])


@dataclass(eq=False, slots=True)
class Node:
    """`value` is the plain data. A list or mapping also has a node for each part, by position or key."""

    value: Any
    source: Source
    line: int
    column: int
    style: str = ""  # a scalar's quote or block sign; "flow" for [...] and {...}
    text: str = ""  # a scalar as written
    parts: Any = None
    key: "Node | None" = field(default=None, repr=False)

    @property
    def place(self) -> Place:
        return self.source.place(self.line, self.column)

    @property
    def key_place(self) -> Place:
        return (self.key or self).place

    def get(self, key: str) -> "Node | None":
        """The part under `key`, unless it is missing or null."""
        part = self.parts.get(key) if isinstance(self.value, dict) else None
        return None if part is None or part.value is None else part

    def expression(self) -> Expression:
        return Expression(self.value if isinstance(self.value, str) else repr(self.value), self._locate)

    def _locate(self, offset: int) -> Place:
        """Folding and quoting only add or change blanks and marks, so match the other characters in order."""
        if not isinstance(self.value, str):
            return self.place
        wanted = "".join(self.value[:offset].split()) + (self.value[offset:].strip()[:1])
        lines, matched = self.source.lines, 0
        line, column = (self.line + 1, 0) if self.style in ("|", ">") else (self.line, self.column + len(self.style))
        while wanted and line < len(lines):
            if (found := lines[line].find(wanted[matched], column)) < 0:
                line, column = line + 1, 0
            elif (matched := matched + 1) == len(wanted):
                return self.source.place(line, found)
            else:
                column = found + 1
        return self.place


def parse_yaml(text: str, file: str) -> Node:
    source = Source(file, text)
    try:
        return _Builder(source).build()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = source.place(mark.line, mark.column) if mark else Place(file)
        begun = error.context_mark and mark and error.context_mark.line != mark.line
        context = f" ({error.context} from line {error.context_mark.line + 1})" if begun and error.context_mark else ""
        hint = "Indent with spaces, not tabs." if place.text.lstrip(" ").startswith("\t") else QUOTE_IT
        raise SpecError(f"this is not valid YAML: {error.problem}{context}", place, hint) from None
    except (yaml.YAMLError, UnicodeError):
        bad = re.search("[^\t\n\r -~\x85\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", text)
        before = text[: bad.start() if bad else 0]
        place = source.place(before.count("\n"), len(before.rpartition("\n")[2]))
        raise SpecError("YAML does not allow this character", place) from None


class _Builder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.events = yaml.parse(source.text, LOADER)
        self.anchors: dict[str, tuple[Node, int]] = {}
        self.count = 0

    def build(self) -> Node:
        root = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self.node(next(self.events), 0, False)
                if root and node.value is not None:
                    raise SpecError("a file holds one spec, and this is a second", node.place, "Remove the `---`.")
                root = root or node
        return root or Node(None, self.source, 0, 0)

    def node(self, event: Any, depth: int, in_flow: bool) -> Node:
        node = Node(None, self.source, event.start_mark.line, event.start_mark.column)
        count_before = self.count
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise SpecError(f"YAML reads *{event.anchor} as an alias, and it names nothing", node.place, QUOTE_IT)
            original, size = self.anchors[event.anchor]
            self.counted(size, node)
            fields = original.line, original.column, original.style, original.text, original.parts
            return Node(original.value, self.source, *fields)
        self.counted(1, node)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise SpecError(
                "YAML reads a leading ! as a tag, and a spec has none", node.place, f"Write `not`. {QUOTE_IT}"
            )
        if isinstance(event, yaml.ScalarEvent):
            node.style, node.text = event.style or "", event.value
            node.value = event.value if node.style or event.tag else _resolve(node, in_flow)
        elif depth >= limits.YAML_DEPTH:
            raise SpecError(f"this is nested deeper than the limit of {limits.YAML_DEPTH}", node.place)
        else:
            node.style = "flow" if event.flow_style else ""
            parts = []
            while not isinstance(inner := next(self.events), yaml.CollectionEndEvent):
                parts.append(self.node(inner, depth + 1, bool(event.flow_style)))
            if isinstance(event, yaml.SequenceStartEvent):
                node.value, node.parts = [part.value for part in parts], parts
            else:
                node.parts = _mapping(parts)
                node.value = {key: part.value for key, part in node.parts.items()}
        if event.anchor:
            self.anchors[event.anchor] = node, self.count - count_before
        return node

    def counted(self, values: int, node: Node) -> None:
        self.count += values
        if self.count > limits.YAML_VALUES:
            cause = f"with its aliases written out, this spec passes the limit of {limits.YAML_VALUES:,} values"
            raise SpecError(cause, node.place, "Read long data from a file, with {file: PATH}.")


def _resolve(node: Node, in_flow: bool) -> Any:
    text = node.text
    if text in WORDS:
        return WORDS[text]
    if not (match := NUMBER.fullmatch(text)):
        if in_flow and text.count("(") != text.count(")"):
            raise SpecError("YAML splits this expression at its comma", node.place, QUOTE_IT)
        return text
    if len(text) > 3000:
        raise SpecError("this number has more than 3,000 digits", node.place, "Write it as an expression.")
    if match.lastgroup in ("whole", "based"):
        return int(text, 10 if match.lastgroup == "whole" else 0)
    return float(text.replace(".", "") if match.lastgroup == "word" else text)


def _mapping(nodes: list[Node]) -> dict[Any, Node]:
    parts: dict[Any, Node] = {}
    for key, part in zip(nodes[::2], nodes[1::2]):
        if key.parts is not None and not (isinstance(key.value, list) and all(p.parts is None for p in key.parts)):
            raise SpecError("YAML reads this as a key, which it cannot be", key.place, QUOTE_IT)
        name = tuple(key.value) if key.parts is not None else key.value
        if name in parts:
            cause = f"duplicate key {show(name)}, first given on line {parts[name].key_place.line}"
            raise SpecError(cause, key.place, "Keep one of the two, or rename one.")
        part.key, parts[name] = key, part
    return parts
