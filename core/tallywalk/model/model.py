"""The Model: Z is exp(log_constant) times the sum, over all states, of the product of the factors."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallywalk.model.factors import Array, Compiled, Sum, Tables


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
    """

    sizes: Array
    tables: Tables
    sums: tuple[Sum, ...] = ()
    compiled: tuple[Compiled, ...] = ()
    log_constant: float = 0.0
    families: tuple[Family, ...] = ()

    def __post_init__(self) -> None:
        self.sizes.setflags(write=False)

    @property
    def variable_count(self) -> int:
        return len(self.sizes)

    @property
    def factor_count(self) -> int:
        return len(self.tables) + len(self.sums) + len(self.compiled)

    def log_weights(self, states: Array) -> Array:
        """ln gamma at each row of `states[particle, variable]`. This defines the Model; kernels must agree with it."""
        total = self.log_constant + self.tables.total(states).astype(np.float64)
        for factor in self.sums:
            total += factor.log_weight(factor.terms.total(states))
        for compiled in self.compiled:
            total += [compiled.log_weight(state) for state in states]
        return total

    def describe(self, state: Array) -> dict[str, list[list[Any]]]:
        """A state in the user's names and values: [index, value] pairs for each family."""
        return {
            family.name: [
                [index, domain[position]]
                for index, domain, position in zip(family.indices, family.domains, state[family.variables].tolist())
            ]
            for family in self.families
        }
