"""Turn a syntax tree into closures. Each takes the frame, a list that holds the values of the loop names."""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tallywalk.errors import SpecError
from tallywalk.expressions import arithmetic, containers, graphs, logic, symbolic
from tallywalk.expressions.containers import Edge
from tallywalk.expressions.functions import FUNCTIONS, function_named
from tallywalk.expressions.loops import Clause, Frame, Run, Visit, binder, looped
from tallywalk.expressions.source import FAILURES, Expression, show, suggest
from tallywalk.expressions.symbolic import lift
from tallywalk.expressions.terms import Filtered, Operation, Sometimes, Term, Variables, apply, constant_shape, shape_of
from tallywalk.expressions.work import ITEM, spend, weigh
from tallywalk.registry import registry

OPERATORS: dict[type, Operation] = {
    ast.Add: arithmetic.add,
    ast.Sub: arithmetic.subtract,
    ast.Mult: arithmetic.multiply,
    ast.Div: arithmetic.divide,
    ast.FloorDiv: arithmetic.floor_divide,
    ast.Mod: arithmetic.modulo,
    ast.Pow: arithmetic.power,
    ast.BitAnd: arithmetic.bit_and,
    ast.BitOr: arithmetic.bit_or,
    ast.BitXor: arithmetic.bit_xor,
    ast.LShift: arithmetic.shift_left,
    ast.RShift: arithmetic.shift_right,
    ast.USub: arithmetic.negate,
    ast.UAdd: arithmetic.number,
    ast.Invert: arithmetic.invert,
    ast.Not: logic.not_,
    ast.Eq: containers.equal,
    ast.NotEq: containers.unequal,
    ast.Lt: containers.less,
    ast.LtE: containers.at_most,
    ast.Gt: containers.greater,
    ast.GtE: containers.at_least,
    ast.In: containers.is_in,
    ast.NotIn: containers.not_in,
}
CONSTANTS = {"pi": math.pi, "true": True, "false": False}
SYMBOLIC_STEPS = 6  # making a term takes longer than plain arithmetic
NOTHING: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Scope:
    """The names that an expression sees. `symbols` are the variables and the `let` names."""

    params: Mapping[str, Any]
    symbols: Mapping[str, Any] = field(default_factory=dict)


class Code(NamedTuple):
    run: Run
    symbolic: bool = False  # whether its value may depend on variables
    slots: frozenset[int] = NOTHING  # the slots of the frame that it reads
    steps: int = 1


class Local(NamedTuple):
    slot: int
    symbolic: bool
    end_of: tuple[int, int] | None = None  # the slot of the tuple that it was unpacked from, and its position there


@dataclass(frozen=True)
class Compiler:
    """Compiles the nodes of one expression, at one depth of loops. All depths share the frame."""

    expression: Expression
    scope: Scope
    frame: Frame = field(default_factory=list)
    locals: Mapping[str, Local] = field(default_factory=dict)

    def code(self, node: ast.expr) -> Code:
        method = getattr(self, f"_{type(node).__name__.lower()}", None)
        if method is None:
            hint = "To sort by a key, sort (key, value) pairs." if isinstance(node, ast.Lambda) else ""
            raise self.expression.error(f"this syntax ({type(node).__name__}) is not in the language", node, hint)
        code: Code = method(node)
        return _computed_once(code) if self.locals and not code.slots and code.steps > 1 else code

    def beside(self, expression: Expression, scope: Scope) -> "Compiler":
        """A compiler for another expression, which sees the same loop names."""
        return replace(self, expression=expression, scope=scope)

    def bind(self, names: Sequence[str], is_symbolic: bool) -> "Compiler":
        """A compiler that sees these names too, in new slots at the end of the frame."""
        added = {name: Local(self._new_slot(), is_symbolic) for name in names}
        return replace(self, locals={**self.locals, **added})

    def clauses(self, generators: list[ast.comprehension]) -> tuple["Compiler", list[Clause], Code]:
        """The compiler for the inside of these loops, the loops, and what they read from outside."""
        inner, clauses, codes, first_slot = self, [], [], len(self.frame)
        for generator in generators:
            source = inner.code(generator.iter)
            added, whole = dict(inner.locals), self._new_slot()
            target = self._target(generator.target, source.symbolic, added, whole)
            inner = replace(inner, locals=added)
            tests = [inner.code(test) for test in generator.ifs]
            codes += [source, *tests]
            clauses.append(
                Clause(
                    inner._strict(symbolic.items_of, [source], generator.iter, lifting=False).run,
                    whole,
                    binder(target, lambda error, node=generator.target: self.expression.error(error, node)),
                    inner._logical(logic.and_, tests, generator.iter).run if tests else None,
                    2 + len(added) - len(self.locals) + sum(test.steps for test in tests),
                    not any(slot >= first_slot for slot in source.slots),
                )
            )
        return inner, clauses, _joined(lambda frame: None, codes)

    def _new_slot(self) -> int:
        self.frame.append(None)
        return len(self.frame) - 1

    def _target(self, node: ast.expr, is_symbolic: bool, added: dict[str, Local], slot: int, end_of: Any = None) -> Any:
        """The slot of a name, or the nested list of the slots of a tuple of names."""
        if isinstance(node, ast.Name):
            if node.id in self.scope.symbols:
                raise self.expression.error(f"'{node.id}' is taken by a variable or a let", node, "Use another name.")
            added[node.id] = Local(slot, is_symbolic, end_of)
            return slot
        if not isinstance(node, ast.Tuple | ast.List):
            raise self.expression.error("expected a name or a tuple of names", node)
        return [self._target(part, is_symbolic, added, self._new_slot(), (slot, k)) for k, part in enumerate(node.elts)]

    def _strict(self, function: Operation, codes: list[Code], node: ast.expr, lifting: bool = True) -> Code:
        """`function` of the codes' values. With `lifting`, it is a term if any of them depends on variables."""
        runs, fail = [code.run for code in codes], self.expression.error
        if lifting and any(code.symbolic for code in codes):
            runs, operation = [_lifted(code) for code in codes], function

            def function(*values: Any) -> Any:
                return apply(operation, values) if Term in map(type, values) else operation(*values)

        first, second = (*runs, None, None)[:2]

        def run(frame: Frame) -> Any:
            try:
                if len(runs) == 2:
                    return function(first(frame), second(frame))  # type: ignore[misc]
                return function(*[each(frame) for each in runs]) if second or not first else function(first(frame))
            except FAILURES as error:
                raise fail(error, node) from None

        return _joined(run, codes)

    def _constant(self, node: ast.Constant) -> Code:
        value = node.value
        if not isinstance(value, int | float | str | None):
            raise self.expression.error(f"{show(value)} is not a value of the language", node)
        return Code(lambda frame: value)

    def _name(self, node: ast.Name) -> Code:
        if local := self.locals.get(node.id):
            slot = local.slot
            return Code(lambda frame: frame[slot], local.symbolic, frozenset({slot}))
        for names in (self.scope.symbols, self.scope.params, CONSTANTS):
            if node.id in names:
                value = names[node.id]
                return Code(lambda frame: value, names is self.scope.symbols)
        hint = suggest(node.id, [*self.locals, *self.scope.symbols, *self.scope.params], "The names known here are")
        if node.id in FUNCTIONS or node.id.endswith("_graph"):
            hint = f"To call a function, write {node.id}(...)."
        raise self.expression.error(f"unknown name '{node.id}'", node, hint)

    def _operator(self, operator: ast.AST, node: ast.expr) -> Operation:
        if type(operator) not in OPERATORS:
            raise self.expression.error("this operator is not in the language", node, "For `is`, write ==.")
        return OPERATORS[type(operator)]

    def _unaryop(self, node: ast.UnaryOp) -> Code:
        return self._strict(self._operator(node.op, node), [self.code(node.operand)], node)

    def _binop(self, node: ast.BinOp) -> Code:
        return self._binary(self._operator(node.op, node), self.code(node.left), self.code(node.right), node)

    def _binary(self, operation: Operation, left: Code, right: Code, node: ast.expr) -> Code:
        if not left.symbolic and not right.symbolic:
            return self._strict(operation, [left, right], node)
        run_left, run_right, fail = left.run, right.run, self.expression.error

        def run(frame: Frame) -> Any:  # `apply`, unrolled for the commonest operands
            a, b = run_left(frame), run_right(frame)
            try:
                if type(a) is Term:
                    if type(b) is Term and len(a.variables) + len(b.variables) < 8:
                        return Term(shape_of(operation, (a.shape, b.shape)), a.variables + b.variables)
                    if not right.symbolic:
                        return Term(shape_of(operation, (a.shape, constant_shape(b))), a.variables)
                elif type(b) is Term and not left.symbolic:
                    return Term(shape_of(operation, (constant_shape(a), b.shape)), b.variables)
                return symbolic.binary(operation, a, b)
            except FAILURES as error:
                raise fail(error, node) from None

        return _joined(run, [left, right])

    def _compare(self, node: ast.Compare) -> Code:
        operands = [self.code(operand) for operand in (node.left, *node.comparators)]
        if len(operands) > 2:
            operands[1:-1] = [self._shared(operand) for operand in operands[1:-1]]
        links = []
        for k, operator in enumerate(node.ops):
            left = operands[k]._replace(run=operands[k].run.again, steps=1) if k else operands[0]  # type: ignore[attr-defined]
            links.append(self._binary(self._operator(operator, node), left, operands[k + 1], node))
        return self._logical(logic.and_, links, node)

    def _shared(self, code: Code) -> Code:
        """The middle of a chained comparison, which is evaluated once and read again by `run.again`."""
        slot = self._new_slot()

        def run(frame: Frame) -> Any:
            frame[slot] = value = code.run(frame)
            return value

        run.again = lambda frame: frame[slot]  # type: ignore[attr-defined]
        return code._replace(run=run)

    def _boolop(self, node: ast.BoolOp) -> Code:
        operation = logic.and_ if isinstance(node.op, ast.And) else logic.or_
        return self._logical(operation, [self.code(value) for value in node.values], node)

    def _logical(self, operation: Operation, codes: list[Code], node: ast.expr) -> Code:
        """`and` or `or`, which stops at the first plain operand that decides it."""
        if len(codes) == 1:
            return codes[0]
        runs, deciding, fail = [_lifted(code) for code in codes], operation is logic.or_, self.expression.error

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
                raise fail(error, node) from None

        return _joined(run, codes)

    def _ifexp(self, node: ast.IfExp) -> Code:
        test, body, other = codes = [self.code(part) for part in (node.test, node.body, node.orelse)]
        run_test, fail = _lifted(test), self.expression.error

        def run(frame: Frame) -> Any:
            try:
                if type(condition := run_test(frame)) is Term:
                    return apply(logic.choose, (condition, lift(body.run(frame)), lift(other.run(frame))))
                return body.run(frame) if condition else other.run(frame)
            except FAILURES as error:
                raise fail(error, node) from None

        return _joined(run, codes)

    def _subscript(self, node: ast.Subscript) -> Code:
        container, key = self.code(node.value), self.code(node.slice)
        if not container.symbolic:
            return self._strict(containers.item, [container, key], node)
        key = key._replace(run=_lifted(key))
        general = self._strict(symbolic.item, [container, key], node, lifting=False)
        family = self.scope.symbols.get(node.value.id) if isinstance(node.value, ast.Name) else None
        if not isinstance(family, Variables) or key.symbolic:
            return general
        members, run_key, fail = family.members, key.run, self.expression.error

        def run(frame: Frame) -> Any:
            index = run_key(frame)
            try:
                return members[index]
            except (KeyError, TypeError):
                try:
                    return family.member(containers.hashable(weigh(index)))
                except FAILURES as error:
                    raise fail(error, node) from None

        return general._replace(run=run)

    def _slice(self, node: ast.Slice) -> Code:
        bounds = (node.lower, node.upper, node.step)
        return self._strict(slice, [self.code(part) if part else Code(lambda frame: None) for part in bounds], node)

    def _attribute(self, node: ast.Attribute) -> Code:
        return self._strict(graphs.attribute, [self.code(node.value), Code(lambda frame: node.attr)], node)

    def _items(self, nodes: list[ast.expr], build: Callable[[Any], Any], node: ast.expr) -> Code:
        """`build` of the list of these values, with each `*values` spread out."""
        starred = [isinstance(each, ast.Starred) for each in nodes]
        codes = [self.code(each.value if isinstance(each, ast.Starred) else each) for each in nodes]

        def spread(*values: Any) -> Any:
            items: list[Any] = []
            for value, star in zip(values, starred):
                more = symbolic.items_of(value) if star else [value]
                if type(more) is Filtered:
                    raise SpecError("* needs a list whose length does not depend on variables")
                spend(ITEM * len(more))
                items += more
            return build(items)

        return self._strict(spread if any(starred) else lambda *values: build(values), codes, node, lifting=False)

    def _list(self, node: ast.List) -> Code:
        return self._items(node.elts, list, node)

    def _tuple(self, node: ast.Tuple) -> Code:
        code = self._items(node.elts, _new_tuple, node)
        ends = [
            self.locals[e.id].end_of if isinstance(e, ast.Name) and e.id in self.locals else None for e in node.elts
        ]
        if len(ends) != 2 or not (ends[0] and ends[1]) or {*ends} != {(ends[0][0], 0), (ends[0][0], 1)}:
            return code
        whole, run = ends[0][0], code.run  # the two ends of an undirected edge, put together again, are that edge
        return code._replace(run=lambda frame: Edge(run(frame)) if type(frame[whole]) is Edge else run(frame))

    def _set(self, node: ast.Set) -> Code:
        return self._strict(FUNCTIONS["set"], [self._items(node.elts, list, node)], node)

    def _dict(self, node: ast.Dict) -> Code:
        keys = [key for key in node.keys if key]
        if len(keys) < len(node.keys):
            raise self.expression.error("** in a dict is not in the language", node)
        return self._items([*keys, *node.values], lambda both: dict(zip(both, both[len(keys) :])), node)

    def _comprehension(self, generators: list[ast.comprehension], element: ast.expr) -> Code:
        inner, clauses, outside = self.clauses(generators)
        code = inner.code(element)
        run_element, collected = code.run, self._new_slot()

        def visit(frame: Frame, present: Term | None) -> None:
            value = run_element(frame)
            frame[collected].append(value if present is None else Sometimes(value, present))

        loop, fail = looped(clauses, visit, code.steps + ITEM), self.expression.error

        def run(frame: Frame) -> Any:
            frame[collected] = items = []
            try:
                loop(frame, None)
            except FAILURES as error:
                raise fail(error, generators[0].iter) from None
            return Filtered(items) if outside.symbolic and Sometimes in map(type, items) else items

        slots = frozenset(slot for slot in code.slots | outside.slots if slot < clauses[0].slot)
        return Code(run, code.symbolic or outside.symbolic, slots, outside.steps + ITEM)

    def _listcomp(self, node: ast.ListComp | ast.GeneratorExp) -> Code:
        return self._comprehension(node.generators, node.elt)

    _generatorexp = _listcomp

    def _setcomp(self, node: ast.SetComp) -> Code:
        return self._strict(FUNCTIONS["set"], [self._comprehension(node.generators, node.elt)], node)

    def _dictcomp(self, node: ast.DictComp) -> Code:
        pairs = self._comprehension(node.generators, ast.copy_location(ast.List([node.key, node.value]), node))
        return self._strict(lambda each: symbolic.call("dict", dict, [each], {}), [pairs], node, lifting=False)

    def _call(self, node: ast.Call) -> Code:
        keywords = [keyword.arg or "" for keyword in node.keywords]
        if not all(keywords):
            raise self.expression.error("** in a call is not in the language", node)
        name, function, nodes = self._callee(node)
        split = -len(keywords) or None

        def call(values: Any) -> Any:
            arguments, options = list(values[:split]), dict(zip(keywords, values[split:])) if keywords else {}
            if function is None:
                return symbolic.call_factor(symbolic.FactorCall(name, factors.require(name), arguments, options))
            try:
                if code.symbolic:
                    return symbolic.call(name, function, arguments, options)
                return function(*arguments, **options)
            except TypeError as error:
                if "() " not in str(error):
                    raise
                raise SpecError(f"{name}() {str(error).partition('() ')[2]}") from None

        factors = registry().factors
        nodes = [*nodes, *(keyword.value for keyword in node.keywords)]
        if function is arithmetic.exp and len(nodes) == 1 and not keywords:
            return self._strict(function, [self.code(nodes[0])], node)
        code = self._items(nodes, call, node)
        return code._replace(symbolic=code.symbolic or function is None, steps=code.steps + ITEM)

    def _callee(self, node: ast.Call) -> tuple[str, Operation | None, list[ast.expr]]:
        """The name called, its function (None for a plugin's factor), and the positional arguments."""
        callee = node.func
        if isinstance(callee, ast.Attribute):
            if callee.attr not in graphs.METHODS:
                hint = suggest(callee.attr, graphs.METHODS, "A graph has the methods")
                raise self.expression.error(f"there is no method '{callee.attr}'", node, hint)
            return f".{callee.attr}", graphs.method(callee.attr), [callee.value, *node.args]
        if not isinstance(callee, ast.Name):
            raise self.expression.error("only a function can be called", node, "To multiply, write *.")
        if callee.id in registry().factors and callee.id not in FUNCTIONS:
            return callee.id, None, node.args
        try:
            return callee.id, function_named(callee.id), node.args
        except SpecError as error:
            hint = (
                f"To index it, write {callee.id}[...]."
                if callee.id in {*self.scope.symbols, *self.scope.params}
                else ""
            )
            raise self.expression.error(error.cause, node, hint or error.hint) from None


def _joined(run: Run, codes: Sequence[Code]) -> Code:
    is_symbolic = any(code.symbolic for code in codes)
    steps = (SYMBOLIC_STEPS if is_symbolic else 3) + sum(code.steps for code in codes)
    return Code(run, is_symbolic, NOTHING.union(*(code.slots for code in codes)), steps)


def _lifted(code: Code) -> Run:
    run = code.run
    return (lambda frame: value if type(value := run(frame)) is Term else lift(value)) if code.symbolic else run


def _computed_once(code: Code) -> Code:
    """For a part of a loop's body that reads no loop name. It still waits until it is needed."""
    memory: list[Any] = []

    def run(frame: Frame) -> Any:
        if not memory:
            memory.append(code.run(frame))
        return memory[0]

    return code._replace(run=run, steps=1)


def _new_tuple(values: Sequence[Any]) -> tuple[Any, ...]:
    for value in values:
        if type(value) is tuple and (len(value) > 4 or tuple in map(type, value)):
            return weigh(tuple(values))
    return tuple(values)


class Statement:
    """An expression with an optional trailing `for`: a body, and the bindings to evaluate it at."""

    def __init__(self, expression: Expression, scope: Scope) -> None:
        tree = expression.tree
        self.body, generators = (tree.elt, tree.generators) if isinstance(tree, ast.GeneratorExp) else (tree, [])
        self.compiler, self._clauses, _ = Compiler(expression, scope).clauses(generators)

    def binding(self, frame: Frame) -> tuple[Any, ...]:
        """The item that each `for` is at."""
        return tuple(frame[clause.slot] for clause in self._clauses)

    def each(self, visit: Visit, steps: int) -> None:
        """Call `visit`, which takes about `steps`, at each binding."""
        try:
            looped(self._clauses, visit, steps)(self.compiler.frame, None)
        except FAILURES as error:
            raise self.compiler.expression.error(error) from None


def evaluate(expression: Expression, scope: Scope) -> Any:
    compiler = Compiler(expression, scope)
    try:
        value = compiler.code(expression.tree).run(compiler.frame)
        return weigh(value)
    except FAILURES as error:
        raise expression.error(error) from None
