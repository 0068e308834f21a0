"""DIMACS CNF, with the weights of the Model Counting Competition."""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

from tallywalk import Place, Reading, SpecError, limits
from tallywalk.wording import counted
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.values import DECIMAL, INTEGER, Number, Parsed, count, integer, real, shown

ONE_CLAUSE = re.compile(r"[ \t]*+(?:-?[1-9][0-9]{0,8}+[ \t]++)++0[ \t]*+")  # the usual line, which needs fewer checks
POWER_OF_TWO = re.compile(r"2(?:\*\*|\^)([0-9]+)")
WEIGHT_FORM = "`c p weight LITERAL WEIGHT 0`"
UNSUPPORTED_LINES = {
    "w": f"`w` lines are not supported; write a weight as {WEIGHT_FORM}",
    "x": "XOR clauses (`x` lines) are not supported",
}
UNSUPPORTED_HEADERS = {
    "wcnf": f"`p wcnf` is not supported; write `p cnf`, and each weight as {WEIGHT_FORM}",
    "pcnf": "`p pcnf` asks for a projection, and projected counting is not supported",
}


@dataclass(frozen=True)
class Formula:
    """Variables are 1 to `variables`. Clauses are as written. A weighted variable has (weight if false, if true).

    `multiplier` is what a preprocessor took out of the count.
    """

    variables: int
    clauses: list[tuple[int, ...]]
    weights: dict[int, tuple[float, float]]
    multiplier: Number = 1


def read_cnf(path: Path) -> Reading:
    clauses: list[tuple[int, ...]] = []
    literals: list[int] = []
    variables = 0
    parsed = Parsed(lambda word: _in_range(integer(word, "a literal"), variables))
    header = None
    with Lines(path) as lines:
        directives = _Directives(lines)
        for words in lines:
            start = words[0][0]
            if start == "c":
                directives.read(words)
            elif start == "%":
                break
            elif start in UNSUPPORTED_LINES:
                raise SpecError(UNSUPPORTED_LINES[start])
            elif header is None:
                variables, declared = _header(words)
                header = lines.place()
            elif start == "p":
                raise SpecError(f"a second header; the first is on line {header.line}")
            elif not literals and ONE_CLAUSE.fullmatch(lines.line):
                clauses.append(clause := tuple(map(int, words[:-1])))
                for literal in clause:
                    if not -variables <= literal <= variables:
                        _in_range(literal, variables)
            else:
                for word in words:
                    if literal := parsed[word]:
                        literals.append(literal)
                    else:
                        clauses.append(tuple(literals))
                        literals.clear()
        if header is None:
            raise SpecError("the file has no header `p cnf VARIABLES CLAUSES`")
        if literals:
            raise SpecError("the last clause has no closing 0; is the file truncated?")
    if len(clauses) != declared:
        raise SpecError(f"the header declares {declared} clauses, but the file has {len(clauses)}", header)
    directives.refuse_projection(variables)
    multiplier = 1 if directives.multiplier is None else directives.multiplier
    formula = Formula(variables, clauses, directives.weights(variables), multiplier)
    remarks = [counted(variables, "variable"), counted(len(clauses), "clause")]
    remarks += [f"{len(formula.weights):,} of the variables weighted"] * bool(formula.weights)
    return Reading(formula, remarks + ["a multiplier of the count"] * (multiplier != 1))


def _header(words: list[str]) -> tuple[int, int]:
    if words[0] == "p" and len(words) > 1 and words[1] in UNSUPPORTED_HEADERS:
        raise SpecError(UNSUPPORTED_HEADERS[words[1]])
    if len(words) not in (4, 5) or words[:2] != ["p", "cnf"] or not all(map(INTEGER.fullmatch, words[4:])):
        raise SpecError("expected the header `p cnf VARIABLES CLAUSES` before any clause")
    return (
        count(words[2], "the number of variables", limits.FILE_VERTICES),
        count(words[3], "the number of clauses", limits.FILE_ITEMS),
    )


def _in_range(literal: int, variables: int) -> int:
    if abs(literal) > variables:
        raise SpecError(f"literal {shown(literal)} is out of range: the header declares {variables} variables")
    return literal


class _Directives:
    """The comments that carry meaning. They may stand before the header, so they are checked at the end."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._weights: dict[int, tuple[Fraction, int]] = {}  # with the line of each
        self._shown: set[int] = set()
        self._projection: Place | None = None
        self._unweighted: Place | None = None
        self.multiplier: Number | None = None

    def read(self, words: list[str]) -> None:
        match words:
            case ["c", "p", "weight", literal, weight] | ["c", "p", "weight", literal, weight, "0"]:
                self._add_weight(integer(literal, "a literal"), _weight(weight))
            case ["c", "p", "weight", *_]:
                raise SpecError(f"expected {WEIGHT_FORM}")
            case ["c", "weights", first, *_] if DECIMAL.fullmatch(first):
                raise SpecError(f"`c weights` lines are not supported; write each weight as {WEIGHT_FORM}")
            case ["c", "p", "show", *listed]:
                self._project(listed)
            case ["c", "ind", *listed] if listed and INTEGER.fullmatch(listed[0]):
                self._project(listed)
            case ["c", "t", "pmc" | "pwmc" | "wpmc"]:
                self._project([])
            case ["c", "t", "mc"]:
                self._unweighted = self._lines.place()
            case ["c", "MUST" | "Must" | "must", "MULTIPLY" | "multiply", "BY" | "by", *rest]:
                if self.multiplier is not None or not rest or rest[1:] not in ([], ["0"]):
                    raise SpecError("expected `c MUST MULTIPLY BY NUMBER 0`, once")
                self.multiplier = _multiplier(rest[0])

    def _add_weight(self, literal: int, weight: Fraction) -> None:
        if literal == 0:
            raise SpecError("there is no literal 0")
        earlier, line = self._weights.setdefault(literal, (weight, self._lines.number))
        if earlier != weight:
            raise SpecError(f"literal {shown(literal)} has another weight on line {line}")

    def _project(self, listed: list[str]) -> None:
        self._projection = self._projection or self._lines.place()
        self._shown.update(integer(word, "a projected variable") for word in listed)

    def refuse_projection(self, variables: int) -> None:
        if self._projection and self._shown - {0} != set(range(1, variables + 1)):
            cause = f"projected counting is not supported, and the projection is not onto all {variables} variables"
            raise SpecError(cause, self._projection)

    def weights(self, variables: int) -> dict[int, tuple[float, float]]:
        if self._unweighted and self._weights:
            hint = "Write `c t wmc` to use the weights, or remove them."
            raise SpecError("`c t mc` asks for a plain count, but the file has weights", self._unweighted, hint)
        pairs = {}
        for literal, (weight, line) in self._weights.items():
            other = self._weights[-literal][0] if -literal in self._weights else 1 - weight
            try:
                _in_range(literal, variables)
                if other < 0:
                    raise SpecError(f"literal {-literal} has no weight, and 1 - {float(weight)} would be negative")
            except SpecError as error:
                raise error.at(self._lines.place(line)) from None
            pairs[abs(literal)] = (float(other), float(weight)) if literal > 0 else (float(weight), float(other))
        return pairs


def _multiplier(word: str) -> Number:
    if power := POWER_OF_TWO.fullmatch(word):
        return 1 << count(power[1], "the multiplier's exponent", limits.INTEGER_BITS)
    if word.isascii() and word.isdigit():
        count(str(len(word)), "the multiplier's number of digits", limits.INTEGER_BITS // 4)
        return int(Decimal(word))  # int() refuses long text
    return float(_weight(word))


def _weight(word: str) -> Fraction:
    """Exactly, so that 1 - W keeps its digits when W is near 1."""
    # A zero is not handed to Fraction, which would work out its power of ten, however large.
    parts = [Fraction(part) if real(part, "a weight") else Fraction(0) for part in word.split("/", 1)]
    if parts[1:] == [0]:
        raise SpecError(f"the weight {shown(word)} divides by zero")
    weight = parts[0] / parts[1] if parts[1:] else parts[0]
    if weight < 0:
        raise SpecError(f"a weight must not be negative, but is {shown(word)}")
    if parts[1:] and weight and not 1e-308 <= weight <= 1e308:
        raise SpecError(f"a weight is {shown(word)}, outside the range of 1e-308 to 1e308")
    return weight
