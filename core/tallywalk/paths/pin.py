"""`pin`: variables are fixed one by one (Jerrum, Valiant and Vazirani 1986).

With all of them fixed, Z is the weight of one state. Each step's ratio is the chance of the next value, given those
before. A pilot chooses the likeliest values, so that every ratio is at least about 1 / (size of the domain).
"""

import math

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.layout import HARD
from tallywalk.chains.moves import binding_count, for_counting
from tallywalk.chains.population import Population, Shape
from tallywalk.model import Model, PluginMove, Rewrite, Swap
from tallywalk.model.factors import Array
from tallywalk.model.flat import joined, ranks_of
from tallywalk.model.proposal import Moves
from tallywalk.paths.burn_in import plan_start
from tallywalk.paths.path import Walk
from tallywalk.paths.stages import Stages, Step
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

MOST_SWEEPS = 8  # between choices; a value need only be likely, not the likeliest


class Pins(Stages):
    """At stage k, all but the last k variables of `order` are held at their values in `state`."""

    def __init__(self, chain: Chain, order: Array, state: Array) -> None:
        self.unpinned, self.order, self.state = chain, order, state
        model = chain.target.model
        self.shape, self.inverted = Shape.of(model), [True] * len(order)
        self.log_base = float(model.log_weights(state[None])[0])
        moves = [move for move in chain.proposal.moves or () if binding_count(move) and move.rate > 0]
        self._pins_borne = joined([_pins_borne(move, ranks_of(order)) for move in moves])
        names = model.variable_names()
        self.labels = ["every variable pinned", *(f"{names[variable]} set free" for variable in order[::-1].tolist())]

    def _pinned(self, stage: int) -> Array:
        return self.order[: len(self.order) - stage]

    def chain(self, stage: int) -> Chain:
        """Moves that the pins would always reject are left out."""
        held, scan = self._pinned(stage), self.unpinned.scan
        chain = self.unpinned.on(self.unpinned.target.pinned(held, self.state[held]))
        useful = self._pins_borne >= len(held)
        rates = np.diff(scan.thresholds, prepend=0.0)[useful] if len(scan.thresholds) else scan.thresholds
        chain.scan = scan._replace(bindings=scan.bindings[useful], thresholds=np.cumsum(rates) / (rates.sum() or 1))
        chain.sweep = max(1, math.ceil(chain.sweep * int(useful.sum()) / max(1, len(useful))))
        return chain

    def model(self, stage: int) -> Model:
        return self.unpinned.target.model.given(self._pinned(stage), self.state[self._pinned(stage)])

    def weigh(self, population: Population, stage: int, neighbour: int) -> None:
        variable = self.order[[len(self.order) - stage]]
        population.add_log_weights(np.where(population.states(variable)[:, 0] == self.state[variable], 0.0, HARD))


def pin(part: Part, query: Query) -> Stages:
    model, count = part.model, part.model.variable_count
    chain = Chain(part.target, for_counting(model, query.proposal, relaxed=False)).thinned()
    order = np.arange(count) if query.variable_order is None else query.variable_order
    draft = Pins(chain, order, np.zeros(count, np.int64))
    walk = Walk(Population(draft.shape, 1, part.generator("pins"), part.clock, 1, query.device))
    (start := plan_start(draft, count, part, query)).run(walk)
    moves = min(start.moves // TUNING.burn_in_safety, MOST_SWEEPS * chain.sweep)
    for stage, variable in zip(range(count, 0, -1), order):
        living = walk.population.log_weights()[0] > HARD / 2
        draft.state[variable] = np.bincount(walk.population.states(np.array([variable]))[living, 0]).argmax()
        Step(draft, stage, stage - 1, moves).run(walk)
    return Pins(chain, order, draft.state)


def _pins_borne(move: Moves, places: Array) -> Array:
    """For each binding, the most pins under which it can still change something."""
    if isinstance(move, PluginMove):
        return np.array([len(places)])
    needed = np.full(move.variables.shape[1], isinstance(move, Swap))  # the positions that every proposal changes
    if isinstance(move, Rewrite):
        needed = (move.rule.deltas[move.rule.chances > 0] != 0).all(axis=0)
    return places[move.variables[:, needed]].min(axis=1) if needed.any() else places[move.variables].max(axis=1)
