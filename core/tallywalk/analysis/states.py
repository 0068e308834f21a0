"""States in the user's own names and values."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from tallywalk.model import Family, Model
from tallywalk.model.factors import Array
from tallywalk.result import plain_json
from tallywalk.wording import counted, value_text, variable_text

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

    def to_dataframe(self) -> Any:
        """A pandas DataFrame, with a row for each sample and a column for each variable."""
        from tallywalk.analysis.frames import samples_frame

        return samples_frame(self, self.indices)

    def to_arviz(self) -> Any:
        """For ArviZ: one chain, in the group `posterior`."""
        from tallywalk.analysis.frames import samples_for_arviz

        return samples_for_arviz(self, self.indices)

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
    indices = [plain_json(family.indices) for family in model.families]
    domains = {id(domain): domain for family in model.families for domain in family.domains}
    plain = {key: plain_json(domain) for key, domain in domains.items()}
    values = [[plain[id(domain)] for domain in family.domains] for family in model.families]
    for state in states:
        yield {
            family.name: [[index, own[at]] for index, own, at in zip(names, choices, state[family.variables].tolist())]
            for family, names, choices in zip(model.families, indices, values)
        }


def state_text(state: StateJson, most: int = 60) -> str:
    """As `x[0] = 1, x[1] = 0`, cut short after `most` variables."""
    parts = [
        f"{variable_text(name, index)} = {value_text(value)}" for name, pairs in state.items() for index, value in pairs
    ]
    return ", ".join(parts[:most]) + (f", and {len(parts) - most:,} more" if len(parts) > most else "")
