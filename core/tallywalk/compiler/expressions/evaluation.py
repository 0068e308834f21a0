"""Running compiled expressions: once for a value, or at each binding of a trailing `for`."""

import ast
from typing import Any

from tallywalk.compiler.expressions.compiler import Compiler, Scope
from tallywalk.compiler.expressions.loops import Frame, Visit, looped
from tallywalk.compiler.expressions.source import Expression, failing_at
from tallywalk.compiler.expressions.work import weigh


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
        with failing_at(self.compiler.expression.place):
            looped(self._clauses, visit, steps)(self.compiler.frame, None)


def evaluate(expression: Expression, scope: Scope) -> Any:
    compiler = Compiler(expression, scope)
    with failing_at(expression.place):
        return weigh(compiler.code(expression.tree).run(compiler.frame))
