"""Bayesian networks in BIF, with the names of their variables and states."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tallywalk import Reading, SpecError, limits
from tallywalk.wording import counted
from tallywalk_builtins.readers.lines import Lines, Words, check_markup_size
from tallywalk_builtins.readers.values import Parsed, count, shown
from tallywalk_builtins.uai.reader import Table, table_entry

COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
MARKS = frozenset("{}()[];,|")
TOKEN = re.compile(r'"[^"]*"|[{}()\[\];,|"]|[^\s{}()\[\];,|"]+')
ROUNDING = 0.02  # how far from 1 the probabilities of a row may sum, as files round them


@dataclass(frozen=True)
class BayesianNetwork:
    """`positions[v][s]` is the place of s in `states[v]`. A factor's scope is the parents, and then the child."""

    states: dict[str, list[str]]
    positions: dict[str, dict[str, int]]
    factors: list[Table]


def read_bif(path: Path) -> Reading:
    with Lines(path, separators=",") as lines:
        check_markup_size(lines.text)
        parser = _Parser(Words(_tokens(lines)))
        for keyword in parser.words.rest:
            if keyword not in parser.blocks:
                raise SpecError(f"expected network, variable or probability, not {shown(keyword)}")
            parser.blocks[keyword]()
        if not parser.positions:
            raise SpecError("the file declares no variable")
    for name in parser.positions:
        if name not in parser.tables:
            raise SpecError(f"the variable {shown(name)} has no probabilities; is the file truncated?")
    states = {name: list(positions) for name, positions in parser.positions.items()}
    arcs = sum(len(table.scope) - 1 for table in parser.tables.values())
    network = BayesianNetwork(states, parser.positions, list(parser.tables.values()))
    return Reading(network, [counted(len(states), "variable"), counted(arcs, "arc")])


def _tokens(lines: Lines) -> Iterator[list[str]]:
    lines.text = COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), lines.text)
    return (TOKEN.findall(lines.line) for _ in lines)


class _Parser:
    def __init__(self, words: Words) -> None:
        self.words = words
        self.blocks = {"network": self._network, "variable": self._variable, "probability": self._probability}
        self.positions: dict[str, dict[str, int]] = {}
        self.tables: dict[str, Table] = {}
        self._entries, self._entry_count = Parsed(table_entry), 0

    def _network(self) -> None:
        self._until("{")
        for word in self._statements():
            raise SpecError(f"expected a property of the network, not {shown(word)}")

    def _variable(self) -> None:
        if (name := _name(self._until("{"))) in self.positions:
            raise SpecError(f"the variable {shown(name)} is declared twice")
        for word in self._statements():
            match [word, *self._until("{")]:
                case ["type", "discrete", "[", size, "]"] if name not in self.positions:
                    declared = count(size, "the number of states", limits.DOMAIN_SIZE)
                case _:
                    raise SpecError("expected `type discrete [ N ] { STATES };`, once")
            states = _names(self._until("}"), declared)
            if self._until(";") or not 0 < declared == len(states) == len(set(states)):
                raise SpecError(f"expected {declared} different states and then `;`, not {shown(states)}")
            self.positions[name] = {state: position for position, state in enumerate(states)}
        if name not in self.positions:
            raise SpecError(f"the variable {shown(name)} has no type")

    def _probability(self) -> None:
        scope = self._scope()
        shape = [len(self.positions[name]) for name in scope]
        self._entry_count += math.prod(shape)
        if self._entry_count > limits.FILE_ITEMS:
            raise SpecError(f"the tables have more than the limit of {limits.FILE_ITEMS:,} entries")
        table, default = np.full(shape, np.nan), None
        for word in self._statements():
            if word == "default" and default is None:
                default = self._numbers(shape[-1])
                continue
            if word not in ("(", "table"):
                raise SpecError(f"expected `table`, `( STATES )` or one `default`, not {shown(word)}")
            row = self._row(scope[:-1]) if word == "(" else ()
            if not np.isnan(table[row]).all():
                raise SpecError("these probabilities are given already")
            table[row] = self._numbers(shape[-1]) if word == "(" else self._whole_table(shape)
        if default is not None:
            table = np.where(np.isnan(table), default, table)
        if np.isnan(table).any():
            raise SpecError(f"the probabilities of {shown(scope[-1])} lack a row")
        table.flags.writeable = False
        self.tables[scope[-1]] = Table(scope, table)

    def _scope(self) -> tuple[str, ...]:
        """From `( CHILD | PARENTS ) {`, or the older form with no bar."""
        if self._until("("):
            raise SpecError("expected `(` after `probability`")
        words = self._until(")")
        if "|" in words:
            bar = words.index("|")
            names = [_name(words[:bar]), *self._variables(words[bar + 1 :])]
        else:
            names = self._variables(words)
        for name in names:
            if name not in self.positions:
                raise SpecError(f"the variable {shown(name)} has not been declared")
        if self._until("{") or len(set(names)) < len(names) or not names:
            raise SpecError("expected `( CHILD | PARENTS ) {`, with each variable once")
        if len(names) > limits.UAI_SCOPE:
            raise SpecError(f"this table has more than the limit of {limits.UAI_SCOPE} variables")
        if names[0] in self.tables:
            raise SpecError(f"the probabilities of {shown(names[0])} are given twice")
        return (*names[1:], names[0])

    def _variables(self, words: list[str]) -> list[str]:
        return _names(words, 1 if " ".join(words) in self.positions else len(words))

    def _row(self, parents: tuple[str, ...]) -> tuple[int, ...]:
        states = _names(self._until(")"), len(parents))
        if len(states) != len(parents) or any(s not in self.positions[v] for v, s in zip(parents, states)):
            raise SpecError(f"{shown(states)} is not a state of each of {shown(parents)}")
        return tuple(self.positions[parent][state] for parent, state in zip(parents, states))

    def _whole_table(self, shape: list[int]) -> NDArray[np.float64]:
        """The child changes slowest. A file that has it otherwise shows that by its sums."""
        table = np.moveaxis(np.reshape(self._numbers(math.prod(shape)), [shape[-1], *shape[:-1]]), 0, -1)
        if len(shape) > 1 and np.abs(table.sum(axis=-1) - 1).max() > ROUNDING:
            hint = "Write a row for each state of the parents, as `( STATES ) P1, P2;`."
            raise SpecError("with the child changing slowest, this table's rows do not sum to 1", hint=hint)
        return table

    def _numbers(self, size: int) -> list[float]:
        numbers = [self._entries[word] for word in self._until(";") if word != ","]
        if len(numbers) != size:
            raise SpecError(f"expected {size} probabilities, not {len(numbers)}")
        return numbers

    def _statements(self) -> Iterator[str]:
        """The first word of each statement up to the end of the block. Properties say nothing about the law."""
        while (word := self.words.take("`}`")) != "}":
            if word == "property":
                self._until(";")
            else:
                yield word

    def _until(self, mark: str) -> list[str]:
        return list(iter(lambda: self.words.take(f"`{mark}`"), mark))


def _name(words: list[str]) -> str:
    if not words or not MARKS.isdisjoint(words):
        raise SpecError(f"expected a name, not {shown(' '.join(words))}")
    return " ".join(word.strip('"') for word in words)


def _names(words: list[str], expected: int) -> list[str]:
    """Where commas part the names, or there is only one, a name may hold blanks."""
    if "," not in words and expected != 1:
        return [_name([word]) for word in words]
    return [_name(list(group)) for is_comma, group in groupby(words, ",".__eq__) if not is_comma]
