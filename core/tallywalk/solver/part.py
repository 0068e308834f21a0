"""A Part is a model that engines work on, with what they share of it. `Split` makes the parts of a whole model."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from zlib import crc32

import numpy as np

from tallywalk.budget import Budget, Outcome
from tallywalk.chains.kernels.join import SHIFT
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.lookahead.beliefs import Beliefs, Propagation
from tallywalk.lookahead.modes import FixedPoints, find_fixed_points
from tallywalk.lookahead.sharing import are_log_concave, are_margins
from tallywalk.lookahead.slopes import maximum_entropy
from tallywalk.lookahead.sums import JOINING_GRID, order_terms
from tallywalk.model import Model
from tallywalk.model.buckets import BucketTree, bucket_tree
from tallywalk.model.components import components, contents
from tallywalk.model.factors import Array
from tallywalk.model.ordering import joining_orders
from tallywalk.model.restriction import EMPTY
from tallywalk.model.simplify import lift_terms, possible_literals, prune
from tallywalk.presolve.passes import Presolved
from tallywalk.tuning import TUNING

SMALL_PART = 256  # states; such parts are counted together, which saves handling each


def generator(seed: int, *purpose: Hashable) -> np.random.Generator:
    """An independent stream for each purpose, so that no result depends on the order in which things run."""
    key = [part if isinstance(part, int) else crc32(str(part).encode()) for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@dataclass(frozen=True, eq=False)
class Part:
    """All but `model` is worked out when it is first needed. Each of `copies` lists variables of the whole model."""

    model: Model
    seed: int
    clock: Clock
    copies: list[Array] = field(default_factory=list)
    slopes: dict[int, float] | None = None  # in a stratum: by Sum, the tilt that brings its window into reach
    is_formula: bool = False  # whether most of the model was clauses that pull both ways, which suits search
    _kept: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def generator(self, *purpose: Hashable) -> np.random.Generator:
        return generator(self.seed, *purpose)

    def stratum(self, model: Model, number: int, slopes: dict[int, float] | None = None) -> "Part":
        """Some of its states. Windows on Sums, which come with `slopes`, leave the orders as they are."""
        stratum = Part(model, int(self.generator("stratum", number).integers(2**62)), self.clock, slopes=slopes or {})
        vars(stratum).update({"orders": self.orders} if slopes else {})
        return stratum

    def narrowed(self, model: Model, purpose: Hashable) -> "Part":
        """A stratum with the same variables and windows."""
        narrowed = Part(
            model, int(self.generator("narrowed", purpose).integers(2**62)), self.clock, slopes=self.slopes or {}
        )
        if narrowed.lifted.model.variable_count == self.lifted.model.variable_count:
            vars(narrowed).update(orders=self.orders)
        return narrowed

    @property
    def is_stratum(self) -> bool:
        return self.slopes is not None

    def kept(self, method: Callable[[Model, Budget], Outcome]) -> Callable[[Budget], Outcome]:
        """`method` on this model, paid for by the first engine that can afford it."""
        return lambda budget: self._kept.get(method) or self._kept.setdefault(method, method(self.model, budget))

    def once(self, method: Callable[..., Outcome], *arguments: Hashable) -> Outcome:
        """`method(self, *arguments)`, which is the same for every engine that asks."""
        if (key := (method, *arguments)) not in self._kept:
            self._kept[key] = method(self, *arguments)
        return self._kept[key]

    @cached_property
    def rounding(self) -> float:
        """An allowance, in ln Z, for float32 arithmetic in the kernels: errors that repeat, and errors that cancel."""
        sizes = self.model.sizes
        return 1.5e-8 * float((sizes + 1).sum()) + 2e-6 * math.sqrt(1 + len(sizes) + self.model.factor_count)

    @cached_property
    def target(self) -> Target:
        return Target(self.model)

    @cached_property
    def lifted(self) -> Target:
        """The model as look-ahead needs it: pruned, and with a variable appended for each wide term of a Sum."""
        model = prune(lift_terms(self.model))
        return self.target if model is self.model else Target(model)

    @cached_property
    def blurs_sums(self) -> bool:
        """Whether look-ahead on a Sum misses more than other Sums: other factors, or its own fine steps."""
        if self.model.compiled or (self.lifted.model.tables.arities > 1).any():
            return True
        windows = order_terms(self.lifted, np.zeros(self.lifted.model.variable_count), JOINING_GRID).windows
        return len(self.model.sums) <= TUNING.few_sums and bool(windows[:, SHIFT].any())

    @cached_property
    def unruly_sums(self) -> list[int]:
        """Those that are not cut, and that could make phases together with other factors."""
        if not self.model.sums or self.propagation.is_exact:
            return []
        is_concave = are_log_concave(self.propagation)
        return [number for number in self.uncut_sums if not is_concave[number]]

    @property
    def uncut_sums(self) -> list[int]:
        return [number for number in range(len(self.model.sums)) if number not in (self.slopes or ())]

    @cached_property
    def has_margins(self) -> bool:
        """Whether it is Sums alone, which are cut or else log-concave, and meet as a table's margins do."""
        is_plain = bool(self.model.sums) and not self.unruly_sums and not self.blurs_sums
        return is_plain and are_margins(self.lifted.model, self.uncut_sums)

    @cached_property
    def convex_beliefs(self) -> Beliefs:
        """Those that owe nothing to belief propagation."""
        return maximum_entropy(self.propagation) if self.has_margins else self.propagation.prior

    @property
    def sums_overlap(self) -> bool:
        return bool(np.diff(self.lifted.factors.sites.terms.starts).max(initial=0) > 1)

    @cached_property
    def orders(self) -> dict[str, Array]:
        return joining_orders(self.lifted.model, self.model.variable_count)

    def tree(self, order: Array, i_bound: int) -> BucketTree:
        if (key := (id(order), i_bound)) not in self._kept:  # the tree keeps the order alive, so its id stays its own
            model = self.lifted.model
            self._kept[key] = bucket_tree(model.sizes, model.tables.starts, model.tables.variables, order, i_bound)
        return self._kept[key]

    @cached_property
    def propagation(self) -> Propagation:
        return Propagation(self.lifted, self.clock)

    @cached_property
    def fixed_points(self) -> FixedPoints:
        if self.is_stratum:  # the strata take the place of a search
            central = self.propagation.central
            return FixedPoints(central, (central,), 1, True, False, -math.inf, self.propagation.graph.offsets)
        return find_fixed_points(self.propagation, self.generator("modes"))


class Split:
    """Z is the product over `parts` and their copies. With `whole`, the one part keeps the model's own variables."""

    def __init__(self, model: Model, seed: int, clock: Clock, whole: bool, may_sum: bool = True) -> None:
        self.model, self.seed, self.presolved = model, seed, None
        pieces = [(np.arange(model.variable_count), model)]
        if whole:
            pieces = pieces if possible_literals(model) is not None else [(np.arange(1), EMPTY.model)]
        else:
            presolved = Presolved(model, Budget(math.inf, clock), may_sum)
            found = components(presolved.model, SMALL_PART)
            is_same = len(found) == 2 and np.array_equal(found[0][1].sizes, model.sizes)  # the other is the constants'
            if presolved.is_rewritten or not is_same:
                self.presolved, pieces = presolved, found
        is_formula = bool(self.presolved and self.presolved.is_formula)
        alike: dict[Hashable, Part] = {}
        for number, (variables, piece) in enumerate(pieces):
            clock.check()
            own_seed = int(generator(seed, "part", number).integers(2**62)) if number else seed
            key = contents(piece) if len(pieces) > 2 else number
            alike.setdefault(key, Part(piece, own_seed, clock, is_formula=is_formula)).copies.append(variables)
        self.parts = list(alike.values())

    def states(self, count: int, drawn: list[Array]) -> Array:
        """`count` states of the whole model, from that many for each copy of each part."""
        states = np.zeros((count, (self.presolved or self).model.variable_count), np.uint16)
        for part, own in zip(self.parts, drawn):
            for variables, some in zip(part.copies, np.split(own, len(part.copies))):
                states[:, variables] = some
        return self.presolved.old_states(states, generator(self.seed, "way back")) if self.presolved else states
