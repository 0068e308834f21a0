"""The closures that an expression compiles to. Each takes the frame, a list of the values of the loop names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tallywalk.compiler.expressions import logic, symbolic
from tallywalk.compiler.expressions.loops import Fail, Frame, Run
from tallywalk.compiler.expressions.numbers import Ratio
from tallywalk.compiler.expressions.source import FAILURES
from tallywalk.compiler.expressions.symbolic import lift
from tallywalk.compiler.expressions.terms import Operation, Shape, Term, apply, shape_of

PLAIN_STEPS = 2
SYMBOLIC_STEPS = 4
RECENT_SHAPES = 1000
NUMBERS = frozenset({int, float, bool, Ratio})
NOTHING: frozenset[int] = frozenset()


class Code(NamedTuple):
    run: Run
    symbolic: bool = False  # whether its value may depend on variables
    slots: frozenset[int] = NOTHING  # the slots of the frame that it reads
    steps: int = 1


def literal(value: Any) -> Code:
    return Code(lambda frame: value)


def joined(run: Run, codes: Sequence[Code]) -> Code:
    is_symbolic = any(code.symbolic for code in codes)
    steps = (SYMBOLIC_STEPS if is_symbolic else PLAIN_STEPS) + sum(code.steps for code in codes)
    return Code(run, is_symbolic, NOTHING.union(*(code.slots for code in codes)), steps)


def lifted(code: Code) -> Run:
    run = code.run
    return (lambda frame: value if type(value := run(frame)) is Term else lift(value)) if code.symbolic else run


def computed_once(code: Code) -> Code:
    """For a part of a loop's body that reads no loop name. It still waits until it is needed."""
    memory: list[Any] = []

    def run(frame: Frame) -> Any:
        if not memory:
            memory.append(code.run(frame))
        return memory[0]

    return code._replace(run=run, steps=1)


def remembered(code: Code, slot: int) -> Code:
    """For a term that reads only one loop name, whose whole-number values recur, as literals do among clauses."""
    run_afresh, memory = code.run, dict[int, Any]()

    def run(frame: Frame) -> Any:
        if type(key := frame[slot]) is not int:
            return run_afresh(frame)
        if (value := memory.get(key)) is None and type(value := run_afresh(frame)) is Term:
            memory[key] = value
        return value

    return code._replace(run=run)


def kept(code: Code, slot: int) -> tuple[Code, Code]:
    """The same code, keeping its value in `slot`; and code that reads it from there."""

    def run(frame: Frame) -> Any:
        frame[slot] = value = code.run(frame)
        return value

    return code._replace(run=run), code._replace(run=lambda frame: frame[slot], steps=1)


def strict(operation: Operation, codes: list[Code], fail: Fail, lifting: bool = True) -> Code:
    """The operation on the codes' values. With `lifting`, it is a term if any of them depends on variables."""

    def on_terms(*values: Any) -> Any:
        if len(values) == 1 and type(term := values[0]) is Term:
            return Term(shape_of(operation, (term.shape,)), term.variables)
        return apply(operation, values) if Term in map(type, values) else operation(*values)

    lifting = lifting and any(code.symbolic for code in codes)
    function, runs = on_terms if lifting else operation, [lifted(code) if lifting else code.run for code in codes]
    first, second = (*runs, *[literal(None).run] * 2)[:2]

    def run_one(frame: Frame) -> Any:
        try:
            return function(first(frame))
        except FAILURES as error:
            raise fail(error) from None

    def run_two(frame: Frame) -> Any:
        try:
            return function(first(frame), second(frame))
        except FAILURES as error:
            raise fail(error) from None

    def run_many(frame: Frame) -> Any:
        try:
            return function(*[each(frame) for each in runs])
        except FAILURES as error:
            raise fail(error) from None

    return joined({1: run_one, 2: run_two}.get(len(runs), run_many), codes)


def binary(operation: Operation, left: Code, right: Code, fail: Fail) -> Code:
    if not left.symbolic and not right.symbolic:
        return strict(operation, [left, right], fail)
    run_left, run_right = left.run, right.run
    recent: dict[tuple[Any, Any, Any], Shape] = {}  # the shapes made here, by their operands

    def run(frame: Frame) -> Any:
        a, b = run_left(frame), run_right(frame)
        if type(a) is Term and type(b) is Term and len(variables := a.variables + b.variables) < 8:
            key: Any = a.shape, b.shape, Term
        elif type(a) is Term and type(b) in NUMBERS:
            key, variables = (a.shape, b, type(b)), a.variables
        elif type(b) is Term and type(a) in NUMBERS:
            key, variables = (a, b.shape, type(a)), b.variables
        else:
            try:
                return symbolic.binary(operation, a, b)
            except FAILURES as error:
                raise fail(error) from None
        if (shape := recent.get(key)) is None:
            if len(recent) > RECENT_SHAPES:
                recent.clear()
            shape = recent[key] = apply(operation, (a, b)).shape
        return Term(shape, variables)

    return joined(run, [left, right])


def logical(operation: Operation, codes: list[Code], fail: Fail) -> Code:
    """`and` or `or`, which stops at the first plain operand that decides it."""
    if len(codes) == 1:
        return codes[0]
    runs, deciding = [lifted(code) for code in codes], operation is logic.or_

    def run(frame: Frame) -> Any:
        terms = []
        try:
            for each in runs:
                if type(value := each(frame)) is Term:
                    terms.append(value)
                elif bool(value) is deciding:
                    break
            if type(value) is not Term:
                terms.append(value)
            return apply(operation, terms) if len(terms) > 1 else value
        except FAILURES as error:
            raise fail(error) from None

    return joined(run, codes)


def conditional(test: Code, if_true: Code, if_false: Code, fail: Fail) -> Code:
    run_test = lifted(test)

    def run(frame: Frame) -> Any:
        try:
            if type(condition := run_test(frame)) is Term:
                return apply(logic.choose, (condition, lift(if_true.run(frame)), lift(if_false.run(frame))))
            return if_true.run(frame) if condition else if_false.run(frame)
        except FAILURES as error:
            raise fail(error) from None

    return joined(run, [test, if_true, if_false])
