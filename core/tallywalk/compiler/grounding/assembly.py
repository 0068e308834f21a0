"""Lay out the factors of every binding as one Model. Each distinct shape is lowered once, to a recipe."""

import math
from array import array
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from tallywalk import limits
from tallywalk.compiler.expressions import logic
from tallywalk.compiler.expressions.evaluation import Statement
from tallywalk.compiler.expressions.loops import Frame
from tallywalk.compiler.expressions.slips import is_bare_alternative
from tallywalk.compiler.expressions.source import FAILURES, Expression, failing_at
from tallywalk.compiler.expressions.symbolic import lift
from tallywalk.compiler.expressions.tables import UndefinedError
from tallywalk.compiler.expressions.terms import Term, apply, constant, pattern_of
from tallywalk.compiler.expressions.work import LimitError, current_work, spend
from tallywalk.compiler.grounding.conditions import with_calls
from tallywalk.compiler.grounding.lowering import Pieces, add_constraint, add_log_weight, add_weight
from tallywalk.compiler.grounding.plugin_factors import BindingError
from tallywalk.compiler.grounding.scaling import Scaled, log_summands, rescaled
from tallywalk.compiler.grounding.variables import Space
from tallywalk.errors import Place, SpecError
from tallywalk.model import Compiled, Model, Sum, Tables
from tallywalk.model.factors import Array, spans, starts_of

Lower = Callable[[Pieces, Term], None]
BINDING_STEPS = 16
REMEMBERED_SHAPES = 100_000  # past this, shapes are not repeating, and remembering them only costs memory
VARIED_SHAPES = 1000  # past this many in one weight, its numbers are taken out of its shapes
LEAST_SCALE = 1e-100  # a smaller one may have underflowed


@dataclass(frozen=True)
class Source:
    """A constraint or weight as the spec wrote it."""

    name: str
    kind: Literal["constraint", "weight"]
    place: Place | None


class Recipe(NamedTuple):
    """The factors of one shape, on the positions of its blanks. Its tables are kept in the assembly's pool."""

    number: int
    sums: list[Sum]
    compiled: list[Compiled]


class Assembly:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.sources: list[Source] = []
        self.bindings: list[tuple[Any, ...]] = []  # what each constraint's loops were at, where that was asked for
        self._source_ends: list[int] = []
        self._recipes = array("q")  # for each binding
        self._variables = array("q")  # those of every binding, end to end
        self._per_recipe: list[tuple[int, int, float]] = []  # blanks, tables, log constant
        self._pool: list[tuple[tuple[int, ...], Array]] = []
        self._arrays: dict[Hashable, Array | None] = {}
        self._sums: list[tuple[Sum, int]] = []  # with the binding that each came from
        self._compiled: list[tuple[Compiled, int]] = []
        self._units: dict[Hashable, tuple[int, float]] = {}
        self._scaled, self._scales = array("q"), array("d")  # the bindings that are a multiple of their recipe
        self._one = constant(1)

    def add(self, source: Source, expression: Expression, lower: Lower, keep_bindings: bool = False) -> None:
        statement = Statement(expression, self.space.scope)
        if source.kind == "constraint" and is_bare_alternative(statement.body):
            cause = "this constraint always holds, since the value after `or` counts as true"
            raise expression.error(cause, hint="Write `x in [1, 2]` or `x not in [1, 2]`.")
        code = statement.compiler.code(statement.body)
        run, recipes, first_recipe = code.run, dict[Hashable, Recipe](), len(self._per_recipe)
        add_recipe, add_variables = self._recipes.append, self._variables.extend
        summands = log_summands(statement.compiler, statement.body) if lower is add_weight else []

        def visit(frame: Frame, present: Term | None) -> None:
            is_varied = summands and len(self._per_recipe) - first_recipe >= VARIED_SHAPES
            if is_varied and present is None and self._add_scaled(summands, frame):
                return
            if type(term := run(frame)) is not Term and type(term := lift(term)) is not Term:
                term = constant(term)
            if present is not None:
                term = apply(logic.choose, (present, term, True))
            if (recipe := recipes.get(_key(term))) is None:
                self._limit_memory(recipes)
                term, recipe = self._lowered(term, lower)
                recipes[_key(term)] = recipe
            if recipe.sums or recipe.compiled:
                self._add_large(recipe, term.variables)
            if keep_bindings:
                self.bindings.append(statement.binding(frame))
            add_recipe(recipe.number)
            add_variables(term.variables)

        if not self.space.is_empty:
            statement.each(visit, BINDING_STEPS + code.steps)
        self.sources.append(source)
        self._source_ends.append(len(self._recipes))

    def add_term(self, source: Source, term: Term, lower: Lower) -> None:
        """As `add`, for one binding that is already evaluated."""
        if not self.space.is_empty:
            with failing_at(source.place):
                term, recipe = self._lowered(term, lower)
            self._add_large(recipe, term.variables)
            self._recipes.append(recipe.number)
            self._variables.extend(term.variables)
        self.sources.append(source)
        self._source_ends.append(len(self._recipes))

    def _lowered(self, term: Term, lower: Lower) -> tuple[Term, Recipe]:
        """The recipe, and the term that it is for. As a last resort, parts of a constraint become calls."""
        try:
            return term, self._recipe(term, lower)
        except SpecError as error:
            if lower is add_constraint and not isinstance(error, LimitError):
                try:
                    return (term := with_calls(term, self.space.sizes)), self._recipe(term, lower)
                except SpecError as second:
                    if isinstance(second, BindingError):
                        raise
            raise

    def _add_scaled(self, summands: list[Scaled], frame: Frame) -> bool:
        """Add a binding as multiples of shared tables. False, with nothing added, at anything out of the ordinary."""
        found = []
        try:
            for scales, code in summands:
                scale, term = 1.0, code.run(frame) if code else self._one
                for each in scales:
                    scale *= each(frame)
                if type(term) is not Term:
                    return False
                if (known := self._units.get(key := _key(term))) is None:
                    known = self._units[key] = self._unit(term)
                number, most = known
                if not LEAST_SCALE < abs(scale) < most:
                    return False
                found.append((number, scale, term.variables))
        except FAILURES:
            return False
        for number, scale, variables in found:
            self._scaled.append(len(self._recipes))
            self._scales.append(scale)
            self._recipes.append(number)
            self._variables.extend(variables)
        return True

    def _unit(self, term: Term) -> tuple[int, float]:
        """The number of the recipe for exp(term), and a bound on the scales that keep it within the limit."""
        self._limit_memory(self._units)
        start = len(self._pool)
        try:
            recipe = self._recipe(term, add_log_weight)
        except SpecError:
            return 0, 0.0
        sizes = [abs(self._per_recipe[-1][2]), *(float(np.abs(table).max()) for _, table in self._pool[start:])]
        return recipe.number, 0.0 if recipe.sums else limits.LOG_WEIGHT / max(*sizes, 1e-6)

    def _limit_memory(self, recipes: dict[Hashable, Any]) -> None:
        if len(current_work().shapes) > REMEMBERED_SHAPES:
            for memory in (recipes, current_work().shapes, current_work().tables):
                memory.clear()

    def _recipe(self, term: Term, lower: Lower) -> Recipe:
        pieces = Pieces()
        try:
            lower(pieces, Term(term.shape, pattern_of(term.variables) or tuple(range(len(term.variables)))))
        except UndefinedError as error:
            error.state = {term.variables[position]: value for position, value in error.state.items()}
            raise self.space.explained(error) from None
        tables = [(scope, kept) for scope, table in pieces.tables.items() if (kept := self._kept(table)) is not None]
        for factor in pieces.sums:
            if factor.log_weights is not None:
                _check_log_weights(factor.log_weights)
        if not pieces.log_constant < math.inf:
            raise SpecError("a weight cannot be infinite")
        self._pool += tables
        self._per_recipe.append((len(term.variables), len(tables), pieces.log_constant))
        return Recipe(len(self._per_recipe) - 1, pieces.sums, pieces.compiled)

    def _kept(self, table: Array) -> Array | None:
        """The one stored copy of a table, or None if it is all zeros."""
        table = table + 0.0  # turns -0.0 into 0.0, whose bytes differ
        if (key := (table.shape, table.tobytes())) not in self._arrays:
            _check_log_weights(table)
            self._arrays[key] = table if table.any() else None
        return self._arrays[key]

    def _add_large(self, recipe: Recipe, variables: tuple[int, ...]) -> None:
        binding, actual = len(self._recipes), np.array(variables, np.int64)
        for factor in recipe.sums:
            terms = factor.terms
            spend(80 + 2 * len(terms.variables))
            terms = Tables(terms.starts, actual[terms.variables], terms.ids, terms.arrays)
            self._sums.append((Sum(terms, factor.low, factor.high, factor.log_weights), binding))
        self._compiled += [(compiled, binding) for compiled in recipe.compiled]

    def finish(self) -> tuple[Model, Array]:
        """The Model, and for each of its factors the number of the binding that made it."""
        recipes = np.array(self._recipes, np.int64)
        columns = np.array(self._per_recipe).reshape(-1, 3)
        widths, counts = columns[:, 0].astype(np.int64), columns[:, 1].astype(np.int64)
        pool = Tables.of(self._pool)
        spend(4 * int(np.diff(pool.starts[starts_of(counts)])[recipes].sum()))
        tables = pool.select(spans(starts_of(counts)[recipes], counts[recipes]))
        made_by = np.repeat(np.arange(len(recipes)), counts[recipes])
        mentions = tables.variables + np.repeat(starts_of(widths[recipes])[made_by], tables.arities)
        tables = replace(tables, variables=np.array(self._variables, np.int64)[mentions])
        is_void = self.space.is_empty or any(table.max() == -np.inf for table in tables.arrays)
        scales = np.ones(len(recipes))
        scales[np.array(self._scaled, np.int64)] = self._scales
        model = Model(
            self.space.sizes,
            rescaled(tables, scales[made_by]),
            tuple(factor for factor, _ in self._sums),
            tuple(factor for factor, _ in self._compiled),
            -math.inf if is_void else float((scales * columns[recipes, 2]).sum()),
            self.space.families,
        )
        others = np.array([binding for _, binding in (*self._sums, *self._compiled)], np.int64)
        return model, np.concatenate([made_by, others])

    def sources_of(self, bindings: Array) -> Array:
        return np.searchsorted(np.array(self._source_ends, np.int64), bindings, side="right")


def _key(term: Term) -> Hashable:
    """What the terms that share a recipe have in common."""
    variables = term.variables
    return (term.shape, pattern_of(variables)) if len(set(variables)) < len(variables) else term.shape


def _check_log_weights(log_weights: Array) -> None:
    if not (np.abs(log_weights[log_weights != -np.inf]) <= limits.LOG_WEIGHT).all():
        raise LimitError(f"a weight must be 0, or between exp(-{limits.LOG_WEIGHT:g}) and exp({limits.LOG_WEIGHT:g})")
