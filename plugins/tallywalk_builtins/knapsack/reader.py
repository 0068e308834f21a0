"""Knapsack instances in the layouts of Pisinger, kplib and the OR-Library, told apart by their content."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tallywalk import Place, Reading, SpecError, limits
from tallywalk.wording import counted
from tallywalk_builtins.readers.lines import Lines, Words
from tallywalk_builtins.readers.values import Number, count, integer, number, shown

Rows = Iterator[list[str]]

# A spreadsheet that saves Pisinger's layout pads the short lines with delimiters, and may quote them.
PADDING = str.maketrans(',;"', "   ")
PISINGER_START = re.compile(r"^ *n[ \t]+\d+\s+c[ \t]+\S+\s+z[ \t]", re.MULTILINE)


@dataclass(frozen=True)
class Knapsack:
    weights: list[Number]
    profits: list[Number]
    capacity: Number


@dataclass(frozen=True)
class _Instance:
    name: str
    place: Place
    profits: list[Number]
    weights: list[list[Number]]  # a row for each constraint
    capacities: list[Number]


def is_pisinger(text: str) -> bool:
    return bool(PISINGER_START.search(text[:2000].translate(PADDING)))


def read_knapsack(path: Path, instance: int | str | None = None) -> Reading:
    with Lines(path, separators=",;") as lines:
        rows = iter(lines)
        first, second = next(rows, []), next(rows, [])
        if is_pisinger(lines.text):
            instances = list(_pisinger(lines))
        elif len(first) > 2 or (len(first) == 1 and len(second) > 2):
            instances = _or_library(lines, has_count=len(first) == 1)
        else:
            instances = [_kplib(lines)]
    chosen = _choose(instances, instance)
    if len(chosen.capacities) != 1:
        cause = f"the instance has {len(chosen.capacities)} constraints, and a knapsack has one"
        raise SpecError(cause, chosen.place, "Multidimensional instances are not supported by this reader.")
    knapsack = Knapsack(chosen.weights[0], chosen.profits, chosen.capacities[0])
    return Reading(knapsack, [counted(len(knapsack.weights), "item"), f"capacity {shown(knapsack.capacity)}"])


def _choose(instances: list[_Instance], choice: int | str | None) -> _Instance:
    if choice is None and len(instances) == 1:
        return instances[0]
    if type(choice) is int and 1 <= choice <= len(instances):
        return instances[choice - 1]
    named = [instance for instance in instances if instance.name and instance.name == choice]
    if len(named) == 1:
        return named[0]
    cause = f"the file holds {len(instances)} instance{'s' * (len(instances) != 1)}"
    by_name = f", or a name such as {shown(instances[0].name)}" if instances and instances[0].name else ""
    hint = f"Choose one with `instance:` beside `file:`: a position from 1 to {len(instances)}{by_name}."
    raise SpecError(cause if choice is None else f"{cause}, and {shown(choice)} does not pick one", hint=hint)


def _pisinger(lines: Lines) -> Iterator[_Instance]:
    rows = filter(None, (lines.line.translate(PADDING).split() for _ in lines))
    name: list[str] = []
    for row in rows:
        if len(row) != 2 or row[0] != "n":
            if row[0].isdigit() and len(row) > 1:
                raise SpecError("this item is beyond the number that its instance declares")
            name = row if row[0].strip("-") else []  # of several lines of text, the last is the name
            continue
        place = lines.place()
        size = _item_count(row[1])
        capacity = number(_row(rows, "c CAPACITY", keyword=True)[1], "the capacity")
        _row(rows, "z OPTIMUM", keyword=True)
        _row(rows, "time SECONDS", keyword=True)
        profits, weights = [], []
        for position in range(1, size + 1):
            index, profit, weight, _ = _row(rows, "INDEX, PROFIT, WEIGHT, CHOSEN")
            if integer(index, "an item's index") != position:
                raise SpecError(f"expected item {position} of {size}, not item {index}")
            profits.append(number(profit, "a profit"))
            weights.append(number(weight, "a weight"))
        yield _Instance(" ".join(name), place, profits, [weights], [capacity])
        name = []
    if name:
        raise SpecError("the file ends where `n ITEMS` should be; is it truncated?")


def _kplib(lines: Lines) -> _Instance:
    rows = iter(lines)
    words = Words(rows)
    size = _item_count(words.take("the number of items"))
    place = lines.place()
    capacity = number(words.take("the capacity"), "the capacity")
    items = [[number(word, "a profit or weight") for word in _row(rows, "PROFIT WEIGHT")] for _ in range(size)]
    solution = next(rows, None)  # many copies end with the best choice, a 0 or 1 for each item
    if (solution and not (len(solution) == size and set(solution) <= {"0", "1"})) or next(words.rest, None):
        raise SpecError(f"the file goes on after its {size} items")
    return _Instance("", place, [profit for profit, _ in items], [[weight for _, weight in items]], [capacity])


def _or_library(lines: Lines, has_count: bool) -> list[_Instance]:
    words = Words(iter(lines))

    def numbers(size: int, what: str) -> list[Number]:
        return [number(words.take(what), what) for _ in range(size)]

    instances = []
    for _ in range(count(words.take("a count"), "the number of problems") if has_count else 1):
        size = _item_count(words.take("the number of items"))
        place = lines.place()
        constraints = count(words.take("a count"), "the number of constraints", limits.FILE_VERTICES)
        numbers(1, "the optimum")
        profits = numbers(size, "a profit")
        weights = [numbers(size, "a weight") for _ in range(constraints)]
        instances.append(_Instance("", place, profits, weights, numbers(constraints, "a capacity")))
    words.check_end("its last capacity")
    return instances


def _item_count(word: str) -> int:
    return count(word, "the number of items", limits.FILE_VERTICES)


def _row(rows: Rows, form: str, keyword: bool = False) -> list[str]:
    """The next row, which must have as many words as `form`, and with `keyword` the same first word."""
    row, expected = next(rows, None), form.split()
    if row is None:
        raise SpecError(f"the file ends where `{form}` should be; is it truncated?")
    if len(row) != len(expected) or (keyword and row[0] != expected[0]):
        raise SpecError(f"this line is not understood: expected `{form}`")
    return row
