"""The exact transition matrix of a chain, from the definitions of its moves. It shares no code with the kernels."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from tallywalk.clock import Clock
from tallywalk.model import Model, PluginMove, Proposal, Resample, Rewrite, Rule
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.proposal import Moves

ROUNDING = 1e-11  # a chance of holding below this is taken to be none, so that a period can be seen
FLOOR = 1e-150  # the least chance of a possible step under a target, so that no product of two underflows
SPOT_CHECKS = 200

Steps = tuple[Array, Array, Array]  # sources, destinations and chances. Pairs may repeat.


class NoLaw(Exception):
    """A plugin's move has no known matrix. The message says why."""


def transition_matrix(
    model: Model, proposal: Proposal, states: Array, log_weights: Array, clock: Clock, beta: float = 1.0
) -> Array:
    """P[s, u] for one step: a move under random scan, a sweep under systematic scan.

    `states` lists every state of positive weight, and `proposal` leaves nothing to the compiler.
    """
    space, count = _Space(model, states, log_weights, proposal.chain == "gibbs", beta), len(states)
    systematic = proposal.scan == "systematic"
    matrix, total_rate = np.eye(count) if systematic else np.zeros((count, count)), 0.0
    for move in proposal.moves or ():
        for sources, destinations, chances in space.steps(move) if move.rate > 0 else ():
            clock.check()
            if systematic:
                matrix = matrix @ sparse.csr_array((chances, (sources, destinations)), matrix.shape)
                matrix = matrix if proposal.chain == "plain" else _floored(matrix)
            else:
                np.add.at(matrix, (sources, destinations), move.rate * chances)
            total_rate += move.rate
    if not systematic:
        matrix = matrix / total_rate if total_rate else np.eye(count)
    return (1 - proposal.lazy) * matrix + proposal.lazy * np.eye(count)


def _floored(chances: Array) -> Array:
    return np.where(chances > 0, np.maximum(chances, FLOOR), 0.0)


def _exp(log_chances: Array) -> Array:
    return np.where(log_chances > -np.inf, np.exp(np.maximum(log_chances, math.log(FLOOR))), 0.0)


class _Space:
    """A state's key is the sum of a random 64-bit code for each variable's value, so a move's effect is a lookup."""

    def __init__(self, model: Model, states: Array, log_weights: Array, gibbs: bool, beta: float) -> None:
        self.model, self.states, self.log_weights = model, states.astype(np.int64), log_weights
        self.gibbs, self.beta, self.everyone = gibbs, beta, np.arange(len(states))
        self.offsets = starts_of(model.sizes)
        self.codes = np.random.default_rng(0).integers(2**64, size=self.offsets[-1], dtype=np.uint64)
        self.keys = self._key(np.arange(model.variable_count), self.states)
        self.by_key = np.argsort(self.keys)

    def steps(self, move: Moves) -> Iterator[Steps]:
        """The matrix of each binding."""
        if isinstance(move, PluginMove):
            yield self._plugin(move)
            return
        for block in move.variables:
            if isinstance(move, Resample):
                yield self._resample(block)
            elif isinstance(move, Rewrite):
                yield self._rewrite(block, move.rule)
            else:
                found = self._find(self.everyone, block, self.states[:, block[::-1]])
                yield self._judge(self.everyone, found, np.ones(len(found)), 0.0)

    def _key(self, block: Array, values: Array) -> Array:
        return self.codes[self.offsets[block] + values].sum(axis=-1, dtype=np.uint64)

    def _rest(self, block: Array) -> Array:
        return self.keys - self._key(block, self.states[:, block])

    def _find(self, sources: Array, block: Array, values: Array) -> Array:
        """Which state each source becomes with `values` on the block, or -1 for none that is listed."""
        inside = np.asarray(((values >= 0) & (values < self.model.sizes[block])).all(axis=1))
        keys = self._rest(block)[sources] + self._key(block, values * inside[:, None])
        found = self.by_key[np.searchsorted(self.keys, keys, sorter=self.by_key) % len(self.keys)]
        return np.where(inside & (self.keys[found] == keys), found, -1)

    def _judge(self, sources: Array, proposed: Array, chances: Array, log_hastings: Array | float) -> Steps:
        """Metropolis-Hastings. The chain holds with whatever chance no accepted proposal takes."""
        log_ratios = self.log_weights[proposed] - self.log_weights[sources] + log_hastings
        taken = chances * _exp(np.minimum(log_ratios, 0.0)) * (proposed >= 0)
        taken = np.where(log_ratios < 0, _floored(taken), taken)
        held = 1 - np.bincount(sources, taken, len(self.states))
        return (
            np.append(sources, self.everyone),
            np.append(np.where(proposed >= 0, proposed, sources), self.everyone),
            np.append(taken, np.where(held > ROUNDING, held, 0.0)),
        )

    def _resample(self, block: Array) -> Steps:
        groups = np.unique(self._rest(block), return_inverse=True)[1]
        members = sparse.csr_array((np.ones(len(groups)), (self.everyone, groups)))
        sources, others = (members @ members.T).nonzero()  # the pairs that agree outside the block
        if self.gibbs:
            log_totals = np.full(len(groups), -np.inf)
            np.logaddexp.at(log_totals, groups, self.log_weights)
            return sources, others, _exp(self.log_weights[others] - log_totals[groups[others]])
        chance = 1 / max(1.0, self.model.sizes[block].prod(dtype=float) - 1)
        return self._judge(sources, others, chance * (sources != others), 0.0)

    def _rewrite(self, block: Array, rule: Rule) -> Steps:
        values = self.states[:, block]
        rows = np.zeros(len(values), np.int64)
        if len(rule.chances) > 1:
            rows += np.ravel_multi_index(tuple(values.T), tuple(self.model.sizes[block]))
        sources, candidates = rule.chances[rows].nonzero()
        chosen = rows[sources], candidates
        found = self._find(sources, block, values[sources] + rule.deltas[chosen])
        return self._judge(sources, found, rule.chances[chosen], rule.log_hastings[chosen])

    def _plugin(self, move: PluginMove) -> Steps:
        if move.move.law is None:
            raise NoLaw(f"the move {move.name!r} comes from a plugin that does not state its law")
        data = move.move.prepare(self.model)
        chances = move.move.law(self.states, data.ints, data.reals, self.beta)
        if chances is None:
            raise NoLaw(f"the law of the move {move.name!r} is too costly to list")
        with np.errstate(divide="ignore", invalid="ignore"):
            log_hastings = np.log(chances.T) - np.log(chances)
        rng, variables = np.ones(1, np.uint64), np.arange(self.model.variable_count)
        for source in np.linspace(0, len(self.states) - 1, SPOT_CHECKS).astype(int):
            state, scratch = self.states[source].copy(), np.zeros(data.scratch, np.int64)
            returned = move.move.propose(state, data.ints, data.reals, scratch, self.beta, rng)
            found = self._find(source[None], variables, state[None])[0]
            if found not in (-1, source) and not math.isclose(returned, log_hastings[source, found], abs_tol=1e-6):
                raise NoLaw(f"the move {move.name!r} returns a Hastings ratio that disagrees with its stated law")
        sources, proposed = chances.nonzero()
        return self._judge(sources, proposed, chances[sources, proposed], log_hastings[sources, proposed])
