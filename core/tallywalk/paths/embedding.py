"""Writing a stage whose domains are smaller on the domains of the last stage, with the same Z."""

from dataclasses import dataclass, replace

import numpy as np

from tallywalk.errors import SpecError
from tallywalk.model import Model, Tables
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import joined

ABSENT = -1


@dataclass(frozen=True, eq=False)
class Embedding:
    """`positions[v][a]` is where the stage has the last stage's a-th value of v, or ABSENT."""

    positions: list[Array]

    def own_states(self, states: Array) -> Array:
        """Valid `states[particle, variable]` of the widened stage, as states of the stage itself."""
        return joined(self.positions)[starts_of([len(own) for own in self.positions])[:-1] + states]

    def widened(self, stage: Model, last: Model) -> Model:
        masks = Tables.of(
            ((variable,), np.where(own == ABSENT, -np.inf, 0.0))
            for variable, own in enumerate(self.positions)
            if ABSENT in own
        )
        sums = tuple(replace(factor, terms=self._widened(factor.terms)) for factor in stage.sums)
        return Model(last.sizes, self._widened(stage.tables) + masks, sums, (), stage.log_constant, last.families)

    def _widened(self, tables: Tables) -> Tables:
        """An absent value borrows the entries of the first, which leaves every table's range as it was."""
        borrowed = [np.maximum(own, 0) for own in self.positions]
        return Tables.of((scope, array[np.ix_(*(borrowed[v] for v in scope))]) for scope, array in tables)


def embedding_of(label: str, stage: Model, last: Model) -> Embedding | None:
    """None if the two already have the same domains. A model with no families is judged by its sizes."""
    unlike = f"the stage '{label}' has other variables than the last stage"
    if not stage.families:
        if not np.array_equal(stage.sizes, last.sizes):
            raise SpecError(f"{unlike}, or domains of other sizes")
        return None
    if [(f.name, list(f.indices)) for f in stage.families] != [(f.name, list(f.indices)) for f in last.families]:
        raise SpecError(unlike, hint="Declare all of them at every stage, and hold the spare ones with a constraint.")
    domains = [
        (variable, list(own), list(full))
        for mine, theirs in zip(stage.families, last.families)
        for variable, own, full in zip(mine.variables.tolist(), mine.domains, theirs.domains)
    ]
    if np.array_equal(stage.sizes, last.sizes) and all(own == full for _, own, full in domains):
        return None
    positions = [np.zeros(0, np.int64)] * last.variable_count
    hint = "Declare the largest domains, and narrow them with a constraint such as x[v] < q."
    for variable, own, full in domains:
        places = {value: place for place, value in enumerate(own)}
        positions[variable] = np.array([places.get(value, ABSENT) for value in full], np.int64)
        if (positions[variable] != ABSENT).sum() < len(own):
            raise SpecError(f"the stage '{label}' has a value that the last stage's domain lacks", hint=hint)
        if len(own) != stage.sizes[variable] and stage.log_constant > -np.inf:
            raise SpecError(f"the stage '{label}' has sizes that disagree with its domains")
    if stage.compiled:
        raise SpecError(f"the domains at '{label}' differ from the last stage's, under a plugin's factor", hint=hint)
    return Embedding(positions)
