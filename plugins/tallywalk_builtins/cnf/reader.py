"""DIMACS CNF, with projections, XOR clauses, and the weights of the Model Counting Competition or of Cachet."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

from tallywalk import Place, Reading, Result, SpecError, limits
from tallywalk.wording import counted
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.values import (
    DECIMAL,
    INTEGER,
    Number,
    Parsed,
    check_option,
    count,
    integer,
    real,
    shown,
)

ONE_CLAUSE = re.compile(r"[ \t]*+(?:-?[1-9][0-9]{0,8}+[ \t]++)++0[ \t]*+")  # the usual line, which needs fewer checks
POWER_OF_TWO = re.compile(r"2(?:\*\*|\^)([0-9]+)")
WEIGHT_FORM = "`c p weight LITERAL WEIGHT 0`"


@dataclass(frozen=True)
class Formula:
    """Variables are 1 to `variables`. Clauses are as written. A weighted variable has (weight if false, if true).

    `multiplier` is what a preprocessor took out of the count. In each of `parities`, an odd number of literals hold.
    If `is_projected`, the count is over the `shown` variables.
    """

    variables: int
    clauses: list[tuple[int, ...]]
    weights: dict[int, tuple[float, float]]
    multiplier: Number = 1
    parities: list[tuple[int, ...]] = field(default_factory=list)
    is_projected: bool = False
    shown: list[int] = field(default_factory=list)

    def competition_lines(self, result: Result) -> list[str]:
        """As the Model Counting Competition has them."""
        kind = f"c s type {'p' * self.is_projected}{'w' * bool(self.weights)}mc"
        if result.status != "ok" or result.log_z is None:
            return ["s UNKNOWN", kind]
        weighs_nothing = not self.multiplier or any(0 in pair for pair in self.weights.values())
        verdict = "SATISFIABLE" if result.log_z > -math.inf else "UNKNOWN" if weighs_nothing else "UNSATISFIABLE"
        claim = "exact" if result.is_point else "approx" if result.guarantee == "certified" else "heuristic"
        log10 = f"{result.log_z / math.log(10):.12g}"
        if result.digits is not None:
            count = f"arb int {result.digits}"
        else:
            count = (
                f"double float {math.exp(result.log_z):.12g}" if abs(result.log_z) < 700 else f"double log10 {log10}"
            )
        return [f"s {verdict}", kind, f"c s log10-estimate {log10}", f"c s {claim} {count}"]


def read_cnf(path: Path, unlisted: str | None = None, truncated: bool | None = None) -> Reading:
    check_option("unlisted", unlisted, ("half", "one", None))
    check_option("truncated", truncated, (False, None))
    clauses: list[tuple[int, ...]] = []
    parities: list[tuple[int, ...]] = []
    literals: list[int] = []
    variables = 0
    parsed = Parsed(lambda word: _in_range(integer(word, "a literal"), variables))
    header = None
    with Lines(path) as lines:
        directives = _Directives(lines)
        for words in lines:
            start = words[0][0]
            if start in "cw":
                directives.read(words)
            elif start == "%":
                break
            elif header is None:
                variables, declared = _header(words)
                header = lines.place()
            elif start == "p":
                raise SpecError(f"a second header; the first is on line {header.line}")
            elif start == "x":
                *odd, last = [parsed[word] for word in (words[0][1:], *words[1:]) if word] or [1]
                if literals or last or not all(odd):
                    raise SpecError("expected `x LITERALS 0` on a line of its own, after the end of a clause")
                parities.append(tuple(odd))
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
    found = len(clauses) + len(parities)
    if found != declared and not (directives.cachet and (found > declared or truncated is False)):
        hint = "Cachet's files often misstate it. If this one is whole, write `truncated: false` beside `file:`."
        cause = f"the header declares {declared} clauses, but the file has {found}"
        raise SpecError(cause, header, hint * bool(directives.cachet))
    listed, multiplier = directives.shown(variables), 1 if directives.multiplier is None else directives.multiplier
    weights = directives.weights(variables, unlisted, listed)
    formula = Formula(variables, clauses, weights, multiplier, parities, listed is not None, sorted(listed or ()))
    remarks = [counted(variables, "variable"), counted(len(clauses), "clause")]
    remarks += [counted(len(parities), "XOR clause")] * bool(parities)
    remarks += [f"where the header declares {declared:,}"] * (found != declared)
    remarks += [f"{len(formula.weights):,} of the variables weighted"] * bool(formula.weights)
    remarks += [f"projected onto {counted(len(formula.shown), 'variable')}"] * formula.is_projected
    return Reading(formula, remarks + ["a multiplier of the count"] * (multiplier != 1), formula.competition_lines)


def _header(words: list[str]) -> tuple[int, int]:
    if words[:2] == ["p", "wcnf"]:
        raise SpecError(f"`p wcnf` is not supported; write `p cnf`, and each weight as {WEIGHT_FORM}")
    if words[:2] == ["p", "pcnf"]:
        raise SpecError("`p pcnf` is not supported; write `p cnf`, and the projection as `c p show VARIABLES 0`")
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
        self._shown: dict[int, int] | None = None  # with the line of each
        self._promise: Place | None = None  # of a projection
        self.cachet: Place | None = None  # its first weight
        self._unweighted: Place | None = None
        self.multiplier: Number | None = None

    def read(self, words: list[str]) -> None:
        match words:
            case ["c", "p", "weight", literal, weight] | ["c", "p", "weight", literal, weight, "0"]:
                self._add_weight(integer(literal, "a literal"), _weight(weight))
            case ["c", "p", "weight", *_]:
                raise SpecError(f"expected {WEIGHT_FORM}")
            case ["w", variable, chance] | ["w", variable, chance, "0"]:
                self._add_chance(integer(variable, "a variable"), chance)
            case [word, *_] if word[0] == "w":
                raise SpecError("expected Cachet's `w VARIABLE CHANCE`")
            case ["c", "weights", first, *_] if DECIMAL.fullmatch(first):
                raise SpecError(f"`c weights` lines are not supported; write each weight as {WEIGHT_FORM}")
            case ["c", "p", "show", *listed]:
                self._project(listed)
            case ["c", "ind", *listed] if listed and INTEGER.fullmatch(listed[0]):
                self._project(listed)
            case ["c", "t", "pmc" | "pwmc" | "wpmc"]:
                self._promise = self._lines.place()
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

    def _add_chance(self, variable: int, word: str) -> None:
        self.cachet = self.cachet or self._lines.place()
        chance = None if real(word.split("/")[0], "a weight") == -1 else _weight(word)
        if variable < 0 or (chance or 0) > 1:
            hint = f"For other weights, write {WEIGHT_FORM}."
            raise SpecError("Cachet's `w` takes a variable, and a chance from 0 to 1 or else -1", hint=hint)
        self._add_weight(variable, Fraction(1) if chance is None else chance)
        self._add_weight(-variable, Fraction(1) if chance is None else 1 - chance)

    def _project(self, listed: list[str]) -> None:
        variables = [integer(word, "a projected variable") for word in listed]
        if min(variables[: -1 if variables[-1:] == [0] else None], default=1) <= 0:
            raise SpecError("a projection lists variables, without signs, and ends at its first 0")
        self._shown = self._shown or {}
        self._shown.update((variable, self._lines.number) for variable in variables if variable)

    def shown(self, variables: int) -> Collection[int] | None:
        """None if all are counted over."""
        if self._promise and self._shown is None:
            raise SpecError(
                "this asks for a projected count, but no line `c p show` lists the variables", self._promise
            )
        for variable, line in (self._shown or {}).items():
            if variable > variables:
                cause = f"variable {shown(variable)} is out of range: the header declares {variables} variables"
                raise SpecError(cause, self._lines.place(line))
        return None if self._shown is None or len(self._shown) == variables else self._shown

    def weights(
        self, variables: int, unlisted: str | None, listed: Collection[int] | None
    ) -> dict[int, tuple[float, float]]:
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
                if listed is not None and abs(literal) not in listed and not weight == other == 1:
                    raise SpecError(f"variable {abs(literal)} has a weight, but the projection leaves it out")
            except SpecError as error:
                raise error.at(self._lines.place(line)) from None
            pairs[abs(literal)] = (float(other), float(weight)) if literal > 0 else (float(weight), float(other))
        missing = (
            [one for one in (range(1, variables + 1) if listed is None else listed) if one not in pairs]
            if self.cachet
            else []
        )
        if missing and unlisted is None:
            hint = "Beside `file:`, write `unlisted: half` for Cachet's rule, or `unlisted: one` for the collections'."
            raise SpecError(
                f"variable {missing[0]} has no `w` line; does it weigh 1/2 each way, or 1?", self.cachet, hint
            )
        return pairs | dict.fromkeys(missing * (unlisted == "half"), (0.5, 0.5))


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
