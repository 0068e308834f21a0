"""Stages that each have a Model of their own, as `vary` and plugins' reductions give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.layout import HARD
from tallywalk.chains.moves import cluster_moves, for_counting
from tallywalk.chains.population import Population, Shape
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.errors import SpecError
from tallywalk.model import Model, PluginMove, Proposal
from tallywalk.model.flat import owners
from tallywalk.model.proposal import Moves
from tallywalk.paths.containment import is_free, is_within
from tallywalk.paths.embedding import Embedding, embedding_of
from tallywalk.paths.stages import Stages, measured_log_weights
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query


@dataclass(frozen=True, eq=False)
class Law:
    """With `clustered`, the cluster moves that suit the model get as much work as the proposal's own."""

    label: str
    model: Model
    proposal: Proposal
    clustered: bool
    embedding: Embedding | None

    @staticmethod
    def of(label: str, model: Model, part: Part, query: Query, clustered: bool = False) -> "Law":
        if embedding := embedding_of(label, model, part.model):
            model = embedding.widened(model, part.model)
        proposal = query.proposal
        if proposal.moves is not None and model is not part.model:
            proposal = replace(proposal, moves=tuple(move for move in proposal.moves if _suits(move, model)))
        clustered = (clustered or not query.names_chain) and proposal.moves is None and query.device.runs_plugins
        return Law(label, model, proposal, clustered, embedding)

    @cached_property
    def chain(self) -> Chain:
        return Chain(Target(self.model), for_counting(self.model, self.proposal)).thinned()

    @cached_property
    def clusters(self) -> Chain | None:
        moves = cluster_moves(self.model) if self.clustered else ()
        return Chain(self.chain.target, Proposal(self.chain.name, moves, "systematic")) if moves else None


class ModelStages(Stages):
    """Raises SpecError unless one of each two neighbours contains the other. `log_base` is 0 until it is set."""

    def __init__(self, laws: Sequence[Law], clock: Clock) -> None:
        laws = [*laws, *laws] if len(laws) == 1 else laws  # a path needs a ratio
        self.laws, self.labels, self.log_base = laws, [law.label for law in laws], 0.0
        self.shape = Shape.of(max((law.model for law in laws), key=lambda model: len(model.sums)))
        self.free = laws[0].chain.target if is_free(laws[0].model) else None
        # Between equal supports either way will do. They join the descent that passes through them.
        self.inverted, grows = [], False
        for lower, upper in reversed(list(pairwise(laws))):
            grows = _is_inverted(lower, upper, grows, clock)
            self.inverted.insert(0, grows)

    def chain(self, stage: int) -> Chain:
        return self.laws[stage].chain

    def model(self, stage: int) -> Model:
        return self.laws[stage].model

    def move(self, population: Population, stage: int, moves: int, made: int = 0) -> None:
        chain, clusters = self.chain(stage), self.laws[stage].clusters
        if clusters:
            between = chain.sweep * math.ceil(clusters.work * clusters.sweep / (chain.work * chain.sweep))
            for _ in range(moves // between):
                super().move(population, stage, between)
                population.move(clusters, chain.target.full, clusters.sweep)
            moves %= between
        super().move(population, stage, moves, made)

    def weigh(self, population: Population, stage: int, neighbour: int) -> None:
        own, other = self.chain(stage).target, self.chain(neighbour).target
        here = measured_log_weights(population, own, own.full.stop)
        log_scores = measured_log_weights(population, other, other.full.stop) - np.where(here > HARD, here, 0)
        changes = np.subtract(other.unary, own.unary, out=np.zeros(len(own.unary)), where=own.unary > -np.inf)
        changed = np.unique(owners(own.model.sizes)[changes != 0])
        log_scores += changes[own.factors.sites.offsets[changed] + population.states(changed)].sum(axis=1)
        population.add_log_weights(np.maximum(log_scores + (other.log_constant - own.log_constant), HARD))


def _is_inverted(lower: Law, upper: Law, preferred: bool, clock: Clock) -> bool:
    """Whether the step must sample `upper`. `preferred` settles a tie."""
    answers = []
    for inverted in (preferred, not preferred):
        inner, outer = (lower, upper) if inverted else (upper, lower)
        answers.append(is_within(inner.model, outer.model, clock))
        if answers[-1]:
            return inverted
    pair = f"the stages '{lower.label}' and '{upper.label}'"
    if None in answers:
        hint = "Let the stages differ in weights or plain constraints only, and not in a plugin's factor."
        raise SpecError(f"cannot tell whether one of {pair} has all the valid states of the other", hint=hint)
    hint = (
        "Of two neighbouring stages, one's support must contain the other's. Tighten or loosen, but not both at once."
    )
    raise SpecError(f"each of {pair} has a valid state that the other forbids", hint=hint)


def _suits(move: Moves, model: Model) -> bool:
    """A plugin's move may refuse a stage, as a cluster move does where there is no coupling."""
    try:
        if isinstance(move, PluginMove):
            move.move.prepare(model)
    except SpecError:
        return False
    return True
