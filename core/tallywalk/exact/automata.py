"""A model in normal form as one automaton, whose state says all that the variables read so far mean to the rest.

The state is a few 64-bit words, cut into fields that are 0 while idle:

- for a Sum, the state of its layers;
- for a table, which of its distinct remainders is left;
- for a plugin's factor, the state of its diagram;
- for a variable still to come, the values that two-variable constraints have ruled out. All such constraints on it
  share that field, so paths that differ only in who ruled a value out are merged.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tallywalk.budget import Budget
from tallywalk.errors import Inconclusive
from tallywalk.exact.layers import Layer, layers_of
from tallywalk.model import Compiled, Model
from tallywalk.model.factors import Array
from tallywalk.model.flat import grouped, joined, owners, ranks_of

WORD_BITS = 62
OPERATION_WORK = 1.5e4
DIAGRAM_WORK, DIAGRAM_BYTES = 500, 600  # for a plugin to make one entry of a layer
Steps = list[tuple[int, Array]]  # variables in the order that they are read, each with its successors

# What an operation does to its field f, given its argument a. A result outside [least, most] ends the path.
TEST = 0  # f & a
RULE_OUT = 1  # f | a
ADD = 2  # f + a
LOOK_UP = 3  # lookups[f + a]
KIND, WORD, SHIFT, MASK, LEAST, MOST = range(6)


class Field(NamedTuple):
    word: int
    shift: int
    mask: int


class Weight(NamedTuple):
    """A factor that ends at this stage. Its log weight is log_weights[field + offsets[value]]."""

    field: Field
    offsets: Array
    log_weights: Array


class Stage(NamedTuple):
    """How one variable changes the state. The operations for a value are members[starts[value] : starts[value + 1]]."""

    words: int
    operations: Array  # [operation, KIND ... MOST]
    starts: Array
    members: Array
    arguments: Array  # beside `members`
    lookups: Array
    weights: list[Weight]


def diagram_of(call: Compiled, sizes: Array, ranks: Array, budget: Budget) -> Steps:
    assert call.factor.diagram
    order, steps, held = np.argsort(ranks[call.variables]), Steps(), 0
    layers = call.factor.diagram.layers(call.data.ints, call.data.reals, sizes[call.variables], order)
    for variable, successors in zip(call.variables[order].tolist(), layers):
        steps.append((variable, successors))
        budget.require(0, (held := held + successors.nbytes) + DIAGRAM_BYTES * successors.size)
        budget.spend(10 * OPERATION_WORK + DIAGRAM_WORK * successors.size)
    if len(steps) < len(order):
        raise Inconclusive(f"{call.name} has too many states")
    return steps


class Automaton:
    """Makes the stages one at a time, so that a sweep which gives up early has planned little."""

    def __init__(self, model: Model, order: Array, diagrams: list[Steps], budget: Budget) -> None:
        self.model, self.order, self.budget, self.ranks = model, order, budget, ranks_of(order)
        self.fields: dict[object, Field] = {}
        self.idle: dict[int, list[Field]] = defaultdict(list)
        self.bits = 0
        # By variable, what is due when it is read.
        self.layers: dict[int, list[tuple[object, Layer, int]]] = defaultdict(list)
        self.successors: dict[int, list[tuple[object, Array, int]]] = defaultdict(list)
        self.endings: dict[int, list[tuple[object, Array]]] = defaultdict(list)
        for number, steps in enumerate(diagrams):
            self._follow(("diagram", number), steps, np.zeros(1))

    def stages(self) -> Iterator[Stage]:
        tables, opening = self.model.tables, defaultdict(list)
        firsts = np.full(len(tables), len(self.order))
        np.minimum.at(firsts, owners(tables.arities), self.ranks[tables.variables])
        starts, members = grouped(firsts, len(self.order))
        for factor in self.model.sums:
            opening[self.ranks[factor.terms.variables].min()].append(factor)
        for rank, variable in enumerate(self.order.tolist()):
            for factor in opening[rank]:
                self.budget.spend(OPERATION_WORK / 3 * len(factor.terms))
                layers = layers_of(factor, self.ranks)
                widest = max(layer.after for layer in layers)
                for layer in layers:
                    self.layers[layer.variable].append((factor, layer, widest))
            ruled_out: dict[int, Array] = {}
            for table in members[starts[rank] : starts[rank + 1]].tolist():
                scope = tables.variables[tables.starts[table] : tables.starts[table + 1]]
                axes = np.argsort(self.ranks[scope])
                self._open_table(
                    table, scope[axes].tolist(), tables.arrays[tables.ids[table]].transpose(axes), ruled_out
                )
            yield self._stage(variable, ruled_out)

    def _open_table(self, table: int, scope: list[int], array: Array, ruled_out: dict[int, Array]) -> None:
        self.budget.spend(OPERATION_WORK + 10 * array.size)
        zeros = array == -np.inf
        if len(scope) == 2 and array.shape[1] <= WORD_BITS and zeros.any():
            ruled_out[scope[1]] = ruled_out.get(scope[1], 0) | zeros @ (1 << np.arange(array.shape[1]))
            if not array[~zeros].any():
                return
        remainders, steps = [array.ravel()], []
        for variable, size in zip(scope[:-1], array.shape):
            self.budget.spend(OPERATION_WORK + 2e3 * len(remainders) * size + 10 * array.size)
            rows, numbers = np.reshape(remainders, (len(remainders) * size, -1)), dict[bytes, int]()
            alive = (rows.max(axis=1) > -np.inf).tolist()
            codes = [numbers.setdefault(row.tobytes(), len(numbers)) if ok else -1 for row, ok in zip(rows, alive)]
            steps.append((variable, np.reshape(codes, (-1, size))))
            remainders = [np.frombuffer(row) for row in numbers] or [rows[0]]
        last = np.array(remainders)
        steps.append((scope[-1], np.where(last > -np.inf, 0, -1)))
        self._follow(("table", table), steps, last)

    def _follow(self, owner: object, steps: Steps, last_log_weights: Array) -> None:
        widest = max(len(successors) for _, successors in steps)
        for variable, successors in steps:
            self.successors[variable].append((owner, successors, widest))
        self.endings[steps[-1][0]].append((owner, last_log_weights))

    def _field(self, owner: object, states: int) -> Field:
        if owner not in self.fields:
            width = (states - 1).bit_length()
            if self.idle[(1 << width) - 1]:
                self.fields[owner] = self.idle[(1 << width) - 1].pop()
            elif width == 0:
                self.fields[owner] = Field(0, 0, 0)
            else:
                if self.bits % WORD_BITS + width > WORD_BITS:
                    self.bits += -self.bits % WORD_BITS
                self.fields[owner] = Field(*divmod(self.bits, WORD_BITS), (1 << width) - 1)
                self.bits += width
        return self.fields[owner]

    def _stage(self, variable: int, ruled_out: dict[int, Array]) -> Stage:
        size = int(self.model.sizes[variable])
        values, every = np.arange(size), np.ones(size, bool)
        rows: list[tuple[tuple[int, ...], Array, Array]] = []  # an operation, its arguments, the values that need it
        weights, lookups, closing = [], list[Array](), list[object]()
        if ("variable", variable) in self.fields:
            rows.append(((TEST, *self.fields["variable", variable], 0, 0), 1 << values, every))
            closing.append(("variable", variable))
        for owner, layer, widest in self.layers.pop(variable, []):
            field, needed = self._field(owner, widest), (layer.shifts != 0) | (layer.before > layer.after)
            rows.append(((ADD, *field, layer.least, layer.after - 1), layer.shifts, needed))
            if layer.log_weights is not None:
                weights.append(Weight(field, layer.shifts - layer.least, layer.log_weights))
            if layer.after == 1:
                closing.append(owner)
        for owner, successors, widest in self.successors.pop(variable, []):
            arguments = sum(len(lookup) for lookup in lookups) + values * len(successors)
            rows.append(((LOOK_UP, *self._field(owner, widest), 0, widest), arguments, every))
            lookups.append(successors.T.ravel())
        for owner, log_weights in self.endings.pop(variable, []):
            if log_weights[log_weights > -np.inf].any():
                weights.append(Weight(self.fields[owner], values * len(log_weights), log_weights.T.ravel()))
            closing.append(owner)
        for other, bits in ruled_out.items():
            states = 1 << int(self.model.sizes[other])
            rows.append(((RULE_OUT, *self._field(("variable", other), states), 0, states - 2), bits, bits != 0))
        for owner in closing:
            field = self.fields.pop(owner)
            self.idle[field.mask].append(field)
        self.budget.spend((len(rows) + 4) * (OPERATION_WORK / 3 + 20 * size))
        value_of, members = np.nonzero(joined(row[2] for row in rows).reshape(len(rows), size).T)
        return Stage(
            max(1, -(-self.bits // WORD_BITS)),
            np.array([row[0] for row in rows], np.int64).reshape(len(rows), 6),
            np.searchsorted(value_of, np.arange(size + 1)),
            members.copy(),
            joined(row[1] for row in rows)[members * size + value_of],
            joined(lookups),
            weights,
        )
