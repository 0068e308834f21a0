"""Ground the `proposal` section. Bindings that behave alike share one record."""

import ast
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from tallywalk import limits
from tallywalk.compiler.expressions.compiler import Scope
from tallywalk.compiler.expressions.evaluation import Statement
from tallywalk.compiler.expressions.loops import Frame
from tallywalk.compiler.expressions.numbers import is_number
from tallywalk.compiler.expressions.source import failing_at, show
from tallywalk.compiler.expressions.symbolic import lift
from tallywalk.compiler.expressions.terms import Filtered, Shape, Term, constant_shape
from tallywalk.compiler.expressions.work import LimitError, spend
from tallywalk.compiler.grounding.candidates import rewrite_steps, swap_steps
from tallywalk.compiler.grounding.rules import HOLD, IrreversibleError, Steps, reordered, rule_of
from tallywalk.compiler.grounding.variables import Space
from tallywalk.compiler.spec import Spec
from tallywalk.compiler.spec.document import Node
from tallywalk.contract.registry import registry
from tallywalk.errors import Place, SpecError
from tallywalk.model import PluginMove, Proposal, Resample, Rewrite, Rule, Swap
from tallywalk.model.proposal import Moves

KINDS = ("resample", "swap", "rewrite", "move")
MOVE_STEPS = 60
RATE_RULE = "rate must be a number, 0 or more"


@dataclass(eq=False)
class Mixture:
    """The rewrites of one set of variables. They are one kernel, since one may be the inverse of another."""

    place: Place
    parts: list[tuple[Steps, tuple[int, ...], float]] = field(default_factory=list)  # steps, reordering, rate


@dataclass(eq=False)
class Bindings:
    space: Space
    is_plain: bool
    listed: list[tuple[Any, tuple[int, ...], float]] = field(default_factory=list)  # what, variables, rate
    mixtures: dict[frozenset[int], tuple[Mixture, tuple[int, ...]]] = field(default_factory=dict)
    rules: dict[Hashable, Rule] = field(default_factory=dict)

    def add_rewrite(self, variables: tuple[int, ...], steps: Steps, rate: float, place: Place) -> None:
        if (key := frozenset(variables)) not in self.mixtures:
            self.mixtures[key] = Mixture(place), variables
            self.listed.append((*self.mixtures[key], 0.0))
        mixture, first = self.mixtures[key]
        mixture.parts.append((steps, tuple(map(variables.index, first)), rate))

    def records(self, in_order: bool) -> tuple[Moves, ...]:
        keyed = [self._keyed(*binding) for binding in self.listed]
        if not in_order:
            first: dict[Hashable, int] = {}
            keyed.sort(key=lambda pair: first.setdefault(pair[0], len(first)))
        records: list[Moves] = []
        for (what, _, rate), group in groupby(keyed, lambda pair: pair[0]):
            rows = [variables for _, variables in group]
            if isinstance(what, PluginMove):
                records.append(what)
            else:
                variables = np.array(rows, np.int64)
                records.append(Rewrite(variables, what, rate) if isinstance(what, Rule) else what(variables, rate))
        return tuple(records)

    def _keyed(self, what: Any, variables: tuple[int, ...], rate: float) -> tuple[tuple[Any, int, float], Any]:
        if isinstance(what, Mixture):
            rate = sum(part[2] for part in what.parts)
            if (key := tuple(what.parts)) not in self.rules:
                self.rules[key] = self._rule(what, variables, rate)
            what = self.rules[key]
        return (what, len(variables), rate), variables

    def _rule(self, mixture: Mixture, variables: tuple[int, ...], total_rate: float) -> Rule:
        try:
            parts = [(reordered(steps, order), rate / total_rate) for steps, order, rate in mixture.parts]
            rule = rule_of(parts, self.is_plain)
        except IrreversibleError as error:
            names = ", ".join(map(self.space.label, variables))
            old, new = (
                ", ".join(show(self.space.blanks[v].value[p]) for v, p in zip(variables, positions))
                for positions in (error.old, error.new)
            )
            cause = f"{error.cause}: it takes ({names}) from ({old}) to ({new}), and no rewrite of them leads back"
            hint = "Add the inverse as a candidate, as in `for s in [-1, 1]`. Or, for no target, write `chain: plain`."
            raise SpecError(cause, mixture.place, hint) from None
        except SpecError as error:
            raise error.at(mixture.place) from None
        sizes = [len(self.space.blanks[variable].value) if len(rule.deltas) > 1 else 0 for variable in variables]
        content = *sizes, rule.deltas.tobytes(), rule.chances.tobytes(), rule.log_hastings.tobytes()
        return self.rules.setdefault(content, rule)


def ground_proposal(spec: Spec, space: Space) -> Proposal:
    if not (section := spec.outline.sections.get("proposal")):
        return Proposal()
    chain, scan = section.value.get("chain"), section.value.get("scan")
    lazy = 0.0
    if node := section.get("lazy"):
        lazy = spec.option(node, "lazy must be at least 0 and less than 1", lambda value: 0 <= value < 1, float)
    if chain == "plain":
        _check_plain(spec, section)
    if not (moves := section.get("moves")) or space.is_empty:
        return Proposal(chain, None, scan, lazy)
    bindings = Bindings(space, chain == "plain")
    for node in moves.parts:
        kind = _kind(node)
        if kind == "move":
            bindings.listed += _plugin_move(spec, node)
        else:
            _add_move(bindings, kind, node)
    return Proposal(chain, bindings.records(scan == "systematic"), scan, lazy)


def _check_plain(spec: Spec, section: Node) -> None:
    """Without weights or a Hastings ratio, the Metropolis kernel takes every move that keeps the constraints."""
    if not (moves := section.get("moves")):
        raise SpecError("a plain chain needs its moves", section.parts["chain"].place, "List them under `moves`.")
    for _, expression in spec.outline.weights[:1]:
        hint = "Its law follows from its moves. To aim at these weights, write `chain: metropolis`."
        raise expression.error("a plain chain has no target, and so no weights", hint=hint)
    for node in moves.parts:
        if _kind(node) not in ("swap", "rewrite"):
            raise SpecError(
                "this move needs a target, and a plain chain has none", node.place, "Write it as a rewrite."
            )


def _kind(node: Node) -> str:
    if isinstance(node.value, str):
        if node.value in KINDS:
            raise SpecError(f"{node.value} needs its variables", node.place, f"Write `{node.value}: ... for ...`.")
        return "move"
    kinds = [kind for kind in KINDS if kind in node.value]
    if len(kinds) != 1:
        raise SpecError(f"a move has exactly one of: {', '.join(KINDS)}", node.place, "Start each move with `- `.")
    for key in ("as", "to"):
        if (key in node.value) != (kinds[0] == "rewrite"):
            cause = f"rewrite needs '{key}'" if kinds[0] == "rewrite" else f"only rewrite takes '{key}'"
            raise SpecError(cause, node.parts.get(key, node).key_place)
    return kinds[0]


def _plugin_move(spec: Spec, node: Node) -> list[tuple[Any, tuple[int, ...], float]]:
    name, rate = node.get("move") or node, 1.0
    if rate_node := node.get("rate"):
        rate = spec.option(rate_node, RATE_RULE, lambda value: 0 <= value < math.inf, float)
    with failing_at(name.place):
        move = registry().moves.require(name.value)
    return [(PluginMove(name.value, move, rate, name.place), (), rate)] if rate else []


def _add_move(bindings: Bindings, kind: str, node: Node) -> None:
    space, place = bindings.space, node.place
    statement = Statement(node.parts[kind].expression(), space.scope)
    code = statement.compiler.code(statement.body)
    rate_at = _rate(statement, space, node.get("rate"))
    steps_at = _steps(statement, space, node) if kind == "rewrite" else None
    swaps: dict[Hashable, Steps] = {}

    def visit(frame: Frame, present: Term | None) -> None:
        value = code.run(frame)
        is_tuple = isinstance(value, tuple | list) and type(value) is not Filtered
        terms = value if is_tuple else [value]
        if present is not None or not all(type(term) is Term and term.is_variable for term in terms):
            raise SpecError(f"{kind} takes variables, such as x[i] or (x[i], x[j]), chosen without regard to the state")
        variables, blanks = tuple([term.variables[0] for term in terms]), tuple([term.shape for term in terms])
        if kind == "swap" and len(variables) != 2:
            raise SpecError(f"swap takes two variables, not {len(variables)}")
        if not variables or not (rate := rate_at(frame)):
            return
        spend(4 * len(variables))
        if steps_at:
            if len(set(variables)) < len(variables):
                twice = space.label(max(variables, key=variables.count))
                raise SpecError(f"this rewrites {twice} twice at once", hint="Leave that binding out with `if`.")
            bindings.add_rewrite(variables, steps_at(frame, blanks, is_tuple), rate, place)
        elif kind == "resample":
            block = dict(zip(variables, blanks))
            if len(block) > 1 and math.prod(len(blank.value) for blank in block.values()) > limits.BLOCK_VALUES:
                raise LimitError(f"this block has more joint values than the limit of {limits.BLOCK_VALUES:,}")
            bindings.listed.append((Resample, tuple(block), rate))
        elif variables[0] == variables[1]:  # it changes nothing, but still takes its share of the steps
            bindings.listed.append((HOLD, variables[:1], rate))
        elif blanks[0] is blanks[1] or blanks[0].value == blanks[1].value:
            bindings.listed.append((Swap, variables, rate))
        else:
            if blanks not in swaps:
                swaps[blanks] = swap_steps(blanks)
            bindings.add_rewrite(variables, swaps[blanks], rate, place)

    statement.each(visit, MOVE_STEPS + code.steps)


def _rate(statement: Statement, space: Space, node: Node | None) -> Callable[[Frame], float]:
    if node is None:
        return lambda frame: 1.0
    expression = node.expression()
    code = statement.compiler.beside(expression, Scope(space.params)).code(expression.tree)

    def rate_at(frame: Frame) -> float:
        spend(code.steps)
        if not is_number(rate := code.run(frame)) or not 0 <= rate < 1e300:
            raise SpecError(f"{RATE_RULE}, not {show(rate)}", node.place)
        return float(rate)

    return rate_at


def _outcomes(node: ast.expr) -> tuple[ast.expr, ...]:
    return _outcomes(node.body) + _outcomes(node.orelse) if isinstance(node, ast.IfExp) else (node,)


def _steps(statement: Statement, space: Space, node: Node) -> Callable[[Frame, tuple[Shape, ...], bool], Steps]:
    """What gives the proposals of a rewrite at each binding. `to` may read the binding's loop names."""
    written, expression = node.parts["as"], node.parts["to"].expression()
    names = written.value if isinstance(written.value, list) else written.value.strip("(), ").split(",")
    names = [name.strip() for name in names]
    if not all(name.isidentifier() for name in names) or len(set(names)) < len(names):
        raise SpecError("`as` takes a different name for each variable", written.place, "For example, `as: a, b`.")
    compiler = statement.compiler.beside(expression, Scope(space.params)).bind(names, is_symbolic=True)
    compiler = replace(compiler, laws=_outcomes(expression.tree))
    to, slots = compiler.code(expression.tree), [compiler.locals[name].slot for name in names]
    read = sorted(to.slots - set(slots))
    known: dict[Hashable, Steps] = {}

    def steps_at(frame: Frame, blanks: tuple[Shape, ...], is_tuple: bool) -> Steps:
        if len(blanks) != len(names):
            raise SpecError(f"`as` has {len(names)} names for {len(blanks)} variables", written.place)
        values = [lift(frame[slot]) for slot in read]
        if Term in map(type, values):
            raise expression.error("`to` reads the state only through the names in `as`")
        key = blanks, is_tuple, *map(constant_shape, values)
        if key not in known:
            with failing_at(expression.place):
                known[key] = rewrite_steps(to, frame, slots, blanks, is_tuple)
        return known[key]

    return steps_at
