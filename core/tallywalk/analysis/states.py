"""States in the user's own names and values."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tallywalk.model import Family, Model
from tallywalk.model.factors import Array
from tallywalk.wording import counted

StateJson = dict[str, list[list[Any]]]  # for each family, its [index, value] pairs


class Samples(Mapping[str, Array]):
    """From a family's name to its values, as [sample, member]. `basis` says in words what the samples are."""

    def __init__(self, model: Model, states: Array, basis: str, seed: int) -> None:
        self._model, self._states, self.basis, self.seed = model, states, basis, seed

    @cached_property
    def _arrays(self) -> dict[str, Array]:
        return {family.name: _values(family, self._states) for family in self._model.families}

    @property
    def indices(self) -> dict[str, list[Hashable]]:
        """For each family, the index of each column."""
        return {family.name: list(family.indices) for family in self._model.families}

    def rows(self) -> Iterator[StateJson]:
        """Each sample as a JSON object."""
        return json_states(self._model, self._states)

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return (family.name for family in self._model.families)

    def __len__(self) -> int:
        return len(self._model.families)

    def __repr__(self) -> str:
        return f"<{counted(len(self._states), 'sample')} of {', '.join(self) or 'no variable'}: {self.basis}>"


def _values(family: Family, states: Array) -> Array:
    """Numbers and text get a NumPy type, where one holds them all unchanged. Anything else is an object."""
    domains = {id(domain): domain for domain in family.domains}
    starts = dict(zip(domains, np.cumsum([0, *map(len, domains.values())]).tolist()))
    values = [value for domain in domains.values() for value in domain]
    table = np.fromiter(values, object, len(values))
    if not any(isinstance(value, tuple) for value in values) and (typed := np.array(values)).tolist() == values:
        table = typed
    offsets = np.array([starts[id(domain)] for domain in family.domains], np.int64)
    return table[states[:, family.variables] + offsets]


def json_states(model: Model, states: Array) -> Iterator[StateJson]:
    """`Model.describe` of each state, with only the types that JSON has."""
    indices = [_plain(family.indices) for family in model.families]
    domains = {id(domain): domain for family in model.families for domain in family.domains}
    plain = {key: _plain(domain) for key, domain in domains.items()}
    values = [[plain[id(domain)] for domain in family.domains] for family in model.families]
    for state in states:
        yield {
            family.name: [[index, own[at]] for index, own, at in zip(names, choices, state[family.variables].tolist())]
            for family, names, choices in zip(model.families, indices, values)
        }


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and np.isfinite(value)):
        return value
    if isinstance(value, frozenset):
        value = sorted(value, key=repr)
    return [_plain(item) for item in value] if isinstance(value, Sequence) else str(value)


def state_text(state: StateJson, most: int = 60) -> str:
    """As `x[0] = 1, x[1] = 0`, cut short after `most` variables."""
    parts = [
        f"{variable_text(name, index)} = {value_text(value)}" for name, pairs in state.items() for index, value in pairs
    ]
    return ", ".join(parts[:most]) + (f", and {len(parts) - most:,} more" if len(parts) > most else "")


def variable_text(name: str, index: Any) -> str:
    parts = index if isinstance(index, list | tuple) else [index]
    return name if index is None else f"{name}[{', '.join(map(value_text, parts))}]"


def value_text(value: Any) -> str:
    return f"({', '.join(map(value_text, value))})" if isinstance(value, list | tuple) else str(value)
