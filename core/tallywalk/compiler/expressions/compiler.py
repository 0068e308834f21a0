"""Compile a syntax tree: resolve its names, and build the code for each node."""

import ast
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from tallywalk.compiler.expressions import arithmetic, containers, graphs, logic, numbers, slips, symbolic
from tallywalk.compiler.expressions.code import (
    Code,
    binary,
    computed_once,
    conditional,
    joined,
    kept,
    lifted,
    literal,
    logical,
    remembered,
    strict,
)
from tallywalk.compiler.expressions.containers import Edge
from tallywalk.compiler.expressions.functions import FUNCTIONS, INSTEAD, function_named
from tallywalk.compiler.expressions.loops import Clause, Fail, Frame, binder, looped, mapped
from tallywalk.compiler.expressions.source import FAILURES, Expression, show, suggest
from tallywalk.compiler.expressions.terms import Filtered, Operation, Sometimes, Term, Variables, apply
from tallywalk.compiler.expressions.work import ITEM, weigh
from tallywalk.contract.registry import registry
from tallywalk.errors import SpecError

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
    ast.UAdd: numbers.number,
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


@dataclass(frozen=True)
class Scope:
    """The names that an expression sees. `symbols` are the variables and the `let` names."""

    params: Mapping[str, Any]
    symbols: Mapping[str, Any] = field(default_factory=dict)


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
    laws: tuple[ast.expr, ...] = ()  # dicts of chances, in which those of a repeated key add up

    def code(self, node: ast.expr) -> Code:
        method = getattr(self, f"_{type(node).__name__.lower()}", None)
        if method is None:
            hint = "To sort by a key, sort (key, value) pairs." if isinstance(node, ast.Lambda) else ""
            raise self.expression.error(f"this syntax ({type(node).__name__}) is not in the language", node, hint)
        code: Code = method(node)
        return computed_once(code) if self.locals and not code.slots and code.steps > 1 else code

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
            items_of = symbolic.items_of if source.symbolic else containers.items_of
            added, whole = dict(inner.locals), self._new_slot()
            target = self._target(generator.target, source.symbolic, added, whole)
            inner = replace(inner, locals=added)
            tests = [inner.code(test) for test in generator.ifs]
            codes += [source, *tests]
            clauses.append(
                Clause(
                    inner._strict(items_of, [source], generator.iter, lifting=False).run,
                    whole,
                    binder(target, self._failing_at(generator.target)),
                    logical(logic.and_, tests, self._failing_at(generator.iter)).run if tests else None,
                    2 + len(added) - len(self.locals) + sum(test.steps for test in tests),
                    not any(slot >= first_slot for slot in source.slots),
                )
            )
        return inner, clauses, joined(lambda frame: None, codes)

    def _new_slot(self) -> int:
        self.frame.append(None)
        return len(self.frame) - 1

    def _target(self, node: ast.expr, is_symbolic: bool, added: dict[str, Local], slot: int, end_of: Any = None) -> Any:
        """The slot of a name, or the nested list of the slots of a tuple of names."""
        if isinstance(node, ast.Name):
            added[node.id] = Local(slot, is_symbolic, end_of)
            return slot
        if not isinstance(node, ast.Tuple | ast.List):
            raise self.expression.error("expected a name or a tuple of names", node)
        return [self._target(part, is_symbolic, added, self._new_slot(), (slot, k)) for k, part in enumerate(node.elts)]

    def _strict(self, function: Operation, codes: list[Code], node: ast.expr, lifting: bool = True) -> Code:
        return strict(function, codes, self._failing_at(node), lifting)

    def _failing_at(self, node: ast.expr) -> Fail:
        return lambda error: self.expression.error(error, node)

    def _constant(self, node: ast.Constant) -> Code:
        value = node.value
        if not isinstance(value, int | float | str | None):
            raise self.expression.error(f"{show(value)} is not a value of the language", node)
        return literal(value)

    def _name(self, node: ast.Name) -> Code:
        if local := self.locals.get(node.id):
            return Code(itemgetter(local.slot), local.symbolic, frozenset({local.slot}))
        for names in (self.scope.symbols, self.scope.params, CONSTANTS):
            if node.id in names:
                return literal(names[node.id])._replace(symbolic=names is self.scope.symbols)
        raise self.expression.error(f"unknown name '{node.id}'", node, self._hint_for(node))

    def _hint_for(self, node: ast.Name) -> str:
        name = node.id
        if name in FUNCTIONS or name.endswith("_graph"):
            return f"To call a function, write {name}(...)."
        hint = suggest(name, [*self.locals, *self.scope.symbols, *self.scope.params], "The names known here are")
        if hint.startswith("Did you mean"):
            return hint
        return f"{hint}\n{slips.name_hint(node, self.expression.tree)}".strip()

    def _operator(self, operator: ast.AST, node: ast.expr) -> Operation:
        if type(operator) not in OPERATORS:
            raise self.expression.error("this operator is not in the language", node, "For `is`, write ==.")
        return OPERATORS[type(operator)]

    def _unaryop(self, node: ast.UnaryOp) -> Code:
        return self._strict(self._operator(node.op, node), [self.code(node.operand)], node)

    def _binop(self, node: ast.BinOp) -> Code:
        if isinstance(node.op, ast.BitXor) and slips.is_power(*self.expression.around(node.right)):
            hint = "Write ** for a power. For exclusive or, put spaces round the ^."
            raise self.expression.error("^ is exclusive or, not a power", node, hint)
        return binary(
            self._operator(node.op, node), self.code(node.left), self.code(node.right), self._failing_at(node)
        )

    def _compare(self, node: ast.Compare) -> Code:
        left, links = self.code(node.left), []
        for operator, comparator in zip(node.ops, node.comparators):
            right = again = self.code(comparator)
            if comparator is not node.comparators[-1]:
                if slips.is_bitwise(comparator) and not self.expression.around(comparator)[0].rstrip().endswith("("):
                    hint = "To join conditions, write `and` or `or`. For a bit operation, put brackets round it."
                    raise self.expression.error("& and | act before the comparisons beside them", comparator, hint)
                right, again = kept(right, self._new_slot())
            links.append(binary(self._operator(operator, node), left, right, self._failing_at(node)))
            left = again
        return logical(logic.and_, links, self._failing_at(node))

    def _boolop(self, node: ast.BoolOp) -> Code:
        operation = logic.and_ if isinstance(node.op, ast.And) else logic.or_
        return logical(operation, [self.code(value) for value in node.values], self._failing_at(node))

    def _ifexp(self, node: ast.IfExp) -> Code:
        return conditional(self.code(node.test), self.code(node.body), self.code(node.orelse), self._failing_at(node))

    def _subscript(self, node: ast.Subscript) -> Code:
        container, key = self.code(node.value), self.code(node.slice)
        if not container.symbolic:
            return self._strict(containers.item, [container, key], node)
        key = key._replace(run=lifted(key))
        general = self._strict(symbolic.item, [container, key], node, lifting=False)
        name = node.value.id if isinstance(node.value, ast.Name) else ""
        family = None if name in self.locals else self.scope.symbols.get(name)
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
        return self._strict(slice, [self.code(part) if part else literal(None) for part in bounds], node)

    def _attribute(self, node: ast.Attribute) -> Code:
        return self._strict(graphs.attribute, [self.code(node.value), literal(node.attr)], node)

    def _spreading(self, nodes: list[ast.expr]) -> tuple[list[Code], Callable[[Sequence[Any]], tuple[Any, ...]]]:
        """The code for each of these items, and what spreads out the values of those written `*values`."""
        starred = [isinstance(each, ast.Starred) for each in nodes]
        codes = [self.code(each.value if isinstance(each, ast.Starred) else each) for each in nodes]
        return codes, partial(symbolic.spread, starred) if any(starred) else tuple

    def _items(self, nodes: list[ast.expr], build: Callable[[Any], Any], node: ast.expr) -> Code:
        codes, spread = self._spreading(nodes)
        code = self._strict(lambda *values: build(spread(values)), codes, node, lifting=False)
        return code._replace(steps=code.steps + len(codes) + ITEM // 2)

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
        build = _added_up if node in self.laws else dict
        return self._items([*keys, *node.values], lambda both: build(zip(both, both[len(keys) :])), node)

    def _comprehension(self, generators: list[ast.comprehension], element: ast.expr) -> Code:
        inner, clauses, outside = self.clauses(generators)
        code = inner.code(element)
        if self.locals and code.symbolic and code.slots == {clauses[-1].slot}:
            code = remembered(code, clauses[-1].slot)
        run_element, collected = code.run, self._new_slot()

        def visit(frame: Frame, present: Term | None) -> None:
            value = run_element(frame)
            frame[collected].append(value if present is None else Sometimes(value, present))

        loop, fail = looped(clauses, visit, code.steps + ITEM), self._failing_at(generators[0].iter)

        def run(frame: Frame) -> Any:
            items = frame[collected] = list[Any]()
            try:
                loop(frame, None)
            except FAILURES as error:
                raise fail(error) from None
            return Filtered(items) if outside.symbolic and Sometimes in map(type, items) else items

        is_plain = len(clauses) == 1 and not (outside.symbolic or clauses[0].test or clauses[0].unpack)
        slots = frozenset(slot for slot in code.slots | outside.slots if slot < clauses[0].slot)
        chosen = mapped(clauses[0], run_element, code.steps + ITEM, fail) if is_plain else run
        return Code(chosen, code.symbolic or outside.symbolic, slots, outside.steps + ITEM)

    def _listcomp(self, node: ast.ListComp | ast.GeneratorExp) -> Code:
        return self._comprehension(node.generators, node.elt)

    _generatorexp = _listcomp

    def _setcomp(self, node: ast.SetComp) -> Code:
        return self._strict(FUNCTIONS["set"], [self._comprehension(node.generators, node.elt)], node)

    def _dictcomp(self, node: ast.DictComp) -> Code:
        pairs = self._comprehension(node.generators, ast.copy_location(ast.List([node.key, node.value]), node))
        build = _added_up if node in self.laws else dict
        return self._strict(lambda each: symbolic.call("dict", build, [each], {}), [pairs], node, lifting=False)

    def _call(self, node: ast.Call) -> Code:
        keywords = [keyword.arg or "" for keyword in node.keywords]
        if not all(keywords):
            raise self.expression.error("** in a call is not in the language", node)
        name, function, nodes = self._callee(node)
        nodes = [*nodes, *(keyword.value for keyword in node.keywords)]
        codes, spread = self._spreading(nodes)
        is_symbolic, split = any(code.symbolic for code in codes), -len(keywords) or None

        def call(*values: Any) -> Any:
            items = spread(values)
            arguments, options = list(items[:split]), dict(zip(keywords, items[split:])) if keywords else {}
            if function is None:
                factor = registry().factors[name]
                return apply(logic.plugin_factor, [symbolic.FactorCall(name, factor, arguments, options)])
            return symbolic.call(name, function, arguments, options) if is_symbolic else function(*arguments, **options)

        def fail(error: BaseException) -> SpecError:
            _, called, complaint = str(error).partition("() ") if isinstance(error, TypeError) else ("", "", "")
            return self.expression.error(f"{name.lstrip('.')}() {complaint}" if called else error, node)

        if function and spread is tuple and not keywords and (not is_symbolic or name in symbolic.ON_NUMBERS):
            return strict(function, codes, fail)
        if function and spread is tuple and not keywords and len(codes) == 1 and name in symbolic.FOLDS:
            return strict(partial(symbolic.call_fold, name, function), codes, fail, lifting=False)
        return strict(call, codes, fail, lifting=False)._replace(symbolic=is_symbolic or function is None)

    def _callee(self, node: ast.Call) -> tuple[str, Operation | None, list[ast.expr]]:
        """The name called, its function (None for a plugin's factor), and the positional arguments."""
        callee = node.func
        if isinstance(callee, ast.Attribute):
            if callee.attr not in graphs.METHODS:
                hint = INSTEAD.get(callee.attr) or suggest(callee.attr, graphs.METHODS, "A graph has the methods")
                if isinstance(callee.value, ast.Name) and callee.value.id in slips.MODULES:
                    hint = f"Functions need no module: leave off `{callee.value.id}.`"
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


def _new_tuple(values: tuple[Any, ...]) -> tuple[Any, ...]:
    for value in values:
        if type(value) is tuple and (len(value) > 4 or tuple in map(type, value)):
            return weigh(values)
    return values


def _added_up(pairs: Iterable[Any]) -> dict[Any, Any]:
    law: dict[Any, Any] = {}
    for key, chance in pairs:
        law[key] = arithmetic.add(law[key], chance) if key in law else chance
    return law
