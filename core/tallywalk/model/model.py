"""The Model: Z is exp(log_constant) times the sum, over all states, of the product of the factors."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tallywalk.model.factors import Array, Compiled, Sum, Tables, starts_of


@dataclass(frozen=True, eq=False)
class Family:
    """The variables that share a name, in the user's terms. Member k is variable `variables[k]`."""

    name: str
    variables: Array
    indices: Sequence[Hashable]  # None for a variable with no index
    domains: Sequence[Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Model:
    """Factors are numbered through `tables`, then `sums`, then `compiled`.

    Every size is at least 1. A constraint that can never hold, or an empty domain, makes `log_constant` -inf.
    `families` is only for speaking to the user, and models derived from another may leave it out.
    If variables are `hidden`, no weight is on them, and states that differ only there are counted once.
    """

    sizes: Array
    tables: Tables
    sums: tuple[Sum, ...] = ()
    compiled: tuple[Compiled, ...] = ()
    log_constant: float = 0.0
    families: tuple[Family, ...] = ()
    hidden: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    def __post_init__(self) -> None:
        self.sizes.setflags(write=False)

    @property
    def variable_count(self) -> int:
        return len(self.sizes)

    @cached_property
    def is_hidden(self) -> Array:
        return np.bincount(self.hidden, minlength=self.variable_count) > 0

    @property
    def factor_count(self) -> int:
        return len(self.tables) + len(self.sums) + len(self.compiled)

    @property
    def is_free(self) -> bool:
        """Whether no factor is on more than one variable."""
        return not self.sums and not self.compiled and bool((self.tables.arities == 1).all())

    @property
    def is_bounded(self) -> bool:
        """Whether no Compiled factor can pass 1, so that leaving them out gives an upper bound."""
        return all(call.factor.is_constraint or call.factor.is_chance for call in self.compiled)

    def log_weights(self, states: Array) -> Array:
        """ln gamma at each row of `states[particle, variable]`. This defines the Model; kernels must agree with it."""
        total = self.log_constant + self.tables.total(states).astype(np.float64)
        for factor in self.sums:
            total += factor.log_weight(factor.terms.total(states))
        for compiled in self.compiled:
            total += [compiled.log_weight(state) for state in states]
        return total

    def given(self, variables: Sequence[int] | Array, values: Sequence[int] | Array) -> "Model":
        """The same weights where each of `variables` has its value, and zero elsewhere."""
        masks = (((v,), np.where(np.arange(self.sizes[v]) == a, 0.0, -np.inf)) for v, a in zip(variables, values))
        return replace(self, tables=self.tables + Tables.of(masks))

    def within(self, terms: Tables, low: int, high: int) -> "Model":
        """The same weights where the total of `terms` is in that window. A Sum of those terms is itself narrowed."""
        same = next((own for own in self.sums if own.terms.equals(terms)), Sum(terms, low, high))
        sums = (*(own for own in self.sums if own is not same), narrowed := same.within(low, high))
        return replace(self, sums=sums) if narrowed.low <= narrowed.high else replace(self, log_constant=-np.inf)

    def times(self, *others: "Model") -> "Model":
        """With their factors too. They are on its variables, and the last may append more."""
        models = (self, *others)
        return replace(
            self,
            sizes=models[-1].sizes,
            tables=sum((other.tables for other in others), self.tables),
            sums=tuple(factor for model in models for factor in model.sums),
            compiled=tuple(factor for model in models for factor in model.compiled),
            log_constant=sum(model.log_constant for model in models),
        )

    def renamed(self, names: Array, sizes: Array) -> "Model":
        """Its factors, with each variable v as `names[v]` among variables of these sizes."""
        return Model(
            sizes,
            replace(self.tables, variables=names[self.tables.variables]),
            tuple(replace(own, terms=replace(own.terms, variables=names[own.terms.variables])) for own in self.sums),
            tuple(replace(call, variables=names[call.variables]) for call in self.compiled),
            self.log_constant,
        )

    def variable_names(self) -> list[str]:
        names = [f"variable {number + 1}" for number in range(self.variable_count)]
        for family in self.families:
            for variable, index in zip(family.variables.tolist(), family.indices):
                shown = ", ".join(map(str, index)) if isinstance(index, tuple) else index
                names[variable] = family.name if index is None else f"{family.name}[{shown}]"
        return names

    def laws(self, chances: Array) -> dict[str, dict[Hashable, dict[Any, float]]]:
        """In the user's names: by family and index, the chance of each value. `chances` has them end to end."""
        starts, flat = starts_of(self.sizes), chances.tolist()
        return {
            family.name: {
                index: dict(zip(domain, flat[starts[variable] : starts[variable + 1]]))
                for variable, index, domain in zip(family.variables, family.indices, family.domains)
            }
            for family in self.families
        }

    def describe(self, state: Array) -> dict[str, list[list[Any]]]:
        """A state in the user's names and values: [index, value] pairs for each family."""
        return {
            family.name: [
                [index, domain[position]]
                for index, domain, position in zip(family.indices, family.domains, state[family.variables].tolist())
            ]
            for family in self.families
        }
