"""`pin`: variables are fixed one by one (Jerrum, Valiant and Vazirani 1986).

With all of them fixed, Z is the weight of one state. Each step's ratio is the chance of the next value, given those
before. A pilot chooses the likeliest values, so that every ratio is at least about 1 / (size of the domain).
"""

import math

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.moves import binding_count, for_counting
from tallywalk.chains.population import Population, Shape
from tallywalk.ladders.burn_in import SAFETY, plan_burn_in
from tallywalk.ladders.descent import reweigh
from tallywalk.ladders.ladder import Ladder
from tallywalk.model import Model, PluginMove, Rewrite, Swap, Tables
from tallywalk.model.factors import Array
from tallywalk.model.flat import joined, ranks_of
from tallywalk.model.proposal import Moves
from tallywalk.reductions.context import Context, generator
from tallywalk.reductions.schedule import Walk

MOST_SWEEPS = 8  # between choices; a value need only be likely, not the likeliest


class Pins(Ladder):
    """On rung k, all but the last k variables of `order` are held at their values in `state`."""

    def __init__(self, chain: Chain, order: Array, state: Array) -> None:
        self.unpinned, self.order, self.state = chain, order, state
        model = chain.target.model
        self.shape, self.inverted = Shape.of(model), [True] * len(order)
        self.log_base = float(model.log_weights(state[None])[0])
        moves = [move for move in chain.proposal.moves or () if binding_count(move) and move.rate > 0]
        self._pins_borne = joined([_pins_borne(move, ranks_of(order)) for move in moves])
        names = _variable_names(model)
        self.labels = ["every variable pinned", *(f"{names[variable]} set free" for variable in order[::-1].tolist())]

    def _pinned(self, rung: int) -> Array:
        return self.order[: self.top - rung]

    def chain(self, rung: int) -> Chain:
        """Moves that the pins would always reject are left out."""
        held, scan = self._pinned(rung), self.unpinned.scan
        chain = self.unpinned.on(self.unpinned.target.pinned(held, self.state[held]))
        useful = self._pins_borne >= len(held)
        rates = np.diff(scan.thresholds, prepend=0.0)[useful] if len(scan.thresholds) else scan.thresholds
        chain.scan = scan._replace(bindings=scan.bindings[useful], thresholds=np.cumsum(rates) / (rates.sum() or 1))
        chain.sweep = max(1, math.ceil(chain.sweep * int(useful.sum()) / max(1, len(useful))))
        return chain

    def model(self, rung: int) -> Model:
        model = self.unpinned.target.model
        masks = (np.where(np.arange(model.sizes[v]) == self.state[v], 0.0, -np.inf) for v in self._pinned(rung))
        pins = Tables.of(zip(self._pinned(rung)[:, None].tolist(), masks))
        return Model(model.sizes, model.tables + pins, model.sums, model.compiled, model.log_constant)

    def log_scores(self, population: Population, rung: int, neighbour: int) -> Array:
        variable = self.order[self.top - rung]
        return np.where(population.states(np.array([variable]))[:, 0] == self.state[variable], 0.0, -np.inf)


def pin(context: Context, initial: Array | None) -> Pins:
    model = context.model
    chain = Chain(context.target, for_counting(model, context.proposal, relaxed=False)).thinned()
    order = np.arange(model.variable_count) if context.variable_order is None else context.variable_order
    draft = Pins(chain, order, np.zeros(model.variable_count, np.int64))
    burn_in = plan_burn_in(draft, draft.top, context, initial)
    population = Population(draft.shape, 1, generator(context.seed, "pins"), context.clock, 1, context.device)
    burn_in.run(Walk(population))
    moves = min(burn_in.moves // SAFETY, MOST_SWEEPS * chain.sweep)
    for rung, variable in zip(range(draft.top, 0, -1), order):
        draft.state[variable] = np.bincount(population.states(np.array([variable]))[:, 0]).argmax()
        reweigh(population, draft.log_scores(population, rung, rung - 1))
        draft.move(population, rung - 1, moves)
    return Pins(chain, order, draft.state)


def _pins_borne(move: Moves, places: Array) -> Array:
    """For each binding, the most pins under which it can still change something."""
    if isinstance(move, PluginMove):
        return np.array([len(places)])
    needed = np.full(move.variables.shape[1], isinstance(move, Swap))  # the positions that every proposal changes
    if isinstance(move, Rewrite):
        needed = (move.rule.deltas[move.rule.chances > 0] != 0).all(axis=0)
    return places[move.variables[:, needed]].min(axis=1) if needed.any() else places[move.variables].max(axis=1)


def _variable_names(model: Model) -> list[str]:
    names = [f"variable {number + 1}" for number in range(model.variable_count)]
    for family in model.families:
        for variable, index in zip(family.variables.tolist(), family.indices):
            shown = ", ".join(map(str, index)) if isinstance(index, tuple) else index
            names[variable] = family.name if index is None else f"{family.name}[{shown}]"
    return names
