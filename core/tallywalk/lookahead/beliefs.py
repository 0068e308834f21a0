"""Belief propagation over tables and Sums. Its messages only guide sampling, so it need not converge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallywalk.chains.kernels.layout import OWN, ROW
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.jit import kernel
from tallywalk.lookahead.contraction import Graph, Sweeps, contract, normalise
from tallywalk.lookahead.sums import Terms, order_terms, send, tabulate
from tallywalk.model.factors import Array, spans, starts_of

FLOOR = 1e-9  # of a message: look-ahead must never rule out what is only unlikely
TINY = 1e-150
CERTAINTY = 1e-60  # the least chance in a start, which has to outweigh many other variables
ROUNDS = 40
RISE_ROUNDS = 20  # more, for each factor of e that the lightest value may have to rise
BOLD_ROUNDS = 6  # after these, messages are damped: on cliques they would otherwise oscillate
DAMPING = 0.4
SETTLED = 3e-3
SAME = 0.1  # beliefs that differ nowhere by more than this are one fixed point
SUM_GRID = 64
SUM_STEP = 0.5
SUM_WORK = 5e8


@dataclass(frozen=True, eq=False)
class Beliefs:
    """`law` and `log_tilts` have an entry for each literal. The tilts are the Sums' messages, multiplied together."""

    law: Array
    log_tilts: Array
    log_messages: Array  # from row e of the tables' scopes, at slots[e]
    slots: Array
    log_term_laws: Array  # each class of each term without its Sum's message, terms as the Model has them
    settled: bool
    log_mass: float  # Bethe's estimate of ln Z, as far as this fixed point sees

    def near(self, law: Array) -> bool:
        return bool(np.abs(self.law - law).max() < SAME)


class Propagation(Sweeps):
    def __init__(self, target: Target, clock: Clock) -> None:
        variables = target.factors.sites.tables.scopes[:, ROW]
        super().__init__(target, starts_of(target.model.sizes[variables]), clock)
        self.literals = spans(self.graph.offsets[variables], self.sizes[variables])
        self.unary, self.table = np.maximum(np.exp(target.unary), TINY), np.exp(target.factors.precise_entries)
        self.terms = order_terms(target, np.zeros(len(self.sizes)), SUM_GRID)
        self.sum_work = 2 * self.terms.work + 6.0 * self.sizes[self.terms.variables].sum()
        # A Sum may force a value however light it is, so its messages must be able to outweigh the lightest.
        self.lightest = max(float(self.unary[target.unary > -np.inf].min(initial=1.0)), CERTAINTY)

    @property
    def is_exact(self) -> bool:
        """Whether no variable is in two factors, so that there is one fixed point and nothing to iterate."""
        return not len(self.graph.rows) and np.bincount(self.terms.variables).max(initial=0) <= 1

    @cached_property
    def central(self) -> Beliefs:
        return self.run()

    @cached_property
    def prior(self) -> Beliefs:
        """Before any message is sent: each Sum looks ahead as if it were the only factor."""
        law, silent = self._normalised(self.unary), np.ones(len(self.literals))
        with np.errstate(invalid="ignore"):
            return self._beliefs(law, 0 * law, law[self.literals], silent, np.ones(len(self.terms.increments)), True)

    def run(self, start: Array | None = None, known: Sequence[Beliefs] = ()) -> Beliefs:
        """Iterate from a law for each literal, by default the unary weights. Stops early on meeting a `known` one."""
        terms, offsets = self.terms, self.graph.offsets
        law = self._normalised(np.maximum(self.unary, FLOOR) if start is None else np.maximum(start, CERTAINTY))
        cavities, messages, tilts = law[self.literals], np.ones(len(self.literals)), np.ones(len(law))
        term_messages, sum_scratch = np.ones(len(terms.increments)), np.empty((2, len(terms.increments)))
        grids, floor = np.empty((2, terms.points)), FLOOR * self.lightest
        sum_arguments = terms, offsets, tilts, law, term_messages, sum_scratch, grids, floor
        climb = -RISE_ROUNDS * math.log(self.lightest) if len(terms.variables) else 0
        rounds = (
            1 if self.is_exact else max(3, int(min(ROUNDS + climb * (start is None), SUM_WORK / (1 + self.sum_work))))
        )
        if start is not None and len(terms.variables):
            _update_sums(*sum_arguments, 1.0)
        for done in range(rounds):
            self.clock.check()
            self.work += self.sweep_work + self.sum_work
            before, damping = law.copy(), DAMPING * (done >= BOLD_ROUNDS)
            _update_tables(self.graph, self.table, self.unary * tilts, cavities, messages, law, damping)
            if len(terms.variables):
                _update_sums(*sum_arguments, SUM_STEP)
            settled = bool(np.abs(law - before).max() < SETTLED and not (climb and (law > 1.02 * before).any()))
            if met := next((beliefs for beliefs in known if beliefs.near(law)), None):
                return met
            if settled and done:
                break
        with np.errstate(invalid="ignore"):  # a model with no valid state has no estimate
            return self._beliefs(law, np.log(tilts), cavities, messages, term_messages, settled or self.is_exact)

    def _normalised(self, law: Array) -> Array:
        return law / np.repeat(np.add.reduceat(law, self.graph.offsets[:-1]), self.sizes)

    def _beliefs(
        self, law: Array, log_tilts: Array, cavities: Array, messages: Array, term_messages: Array, settled: bool
    ) -> Beliefs:
        """Add the terms' laws, in logs so that no weight is too small for them, and Bethe's estimate of ln Z."""
        terms, log_messages, log_term_laws = self.terms, np.log(messages), np.empty(len(term_messages))
        possible = self.target.unary > -np.inf
        log_mass = self.target.log_constant + float(law[possible] @ (self.target.unary - np.log(law))[possible])
        log_mass += np.log(self.table_means(self.table, cavities) + TINY).sum()
        log_mass += _link_corrections(cavities, messages, self.graph.slots)
        if len(terms.variables):
            log_law = self.target.unary + log_tilts + np.bincount(self.literals, log_messages, len(law))
            _term_laws(terms, self.graph.offsets, log_law, term_messages, log_term_laws)
            look_ahead = np.empty(terms.points)
            tabulate(terms, 0, len(terms.starts) - 1, log_term_laws, look_ahead)
            log_mass += look_ahead[terms.first_points].sum()
            log_mass += _link_corrections(np.exp(log_term_laws), term_messages, terms.class_starts)
            log_tilts = self.tilts(np.log(term_messages), log_term_laws)
        log_mass = float(np.fmax(log_mass, -np.inf))
        return Beliefs(law, log_tilts, log_messages, self.graph.slots, log_term_laws, settled, log_mass)

    def tilts(self, log_messages: Array, log_term_laws: Array) -> Array:
        """Each message has mean 1 under its term's law. Were the beliefs right, every ratio of a path would be 1."""
        terms, sizes = self.terms, self.sizes[self.terms.variables]
        log_means = np.logaddexp.reduceat(log_messages + log_term_laws, terms.class_starts[:-1])
        classes = terms.class_starts[:-1].repeat(sizes) + terms.classes[spans(terms.value_starts, sizes)]
        literals = spans(self.graph.offsets[terms.variables], sizes)
        return np.bincount(literals, log_messages[classes] - np.nan_to_num(log_means).repeat(sizes), len(self.unary))


def _link_corrections(cavities: Array, messages: Array, starts: Array) -> float:
    """Over the links, each a run of the two arrays: E[ln message] under the belief, less ln E[message] without it."""
    if not len(messages):
        return 0.0
    products = cavities * messages
    means = np.add.reduceat(products, starts[:-1])
    return float((np.add.reduceat(products * np.log(messages), starts[:-1]) / means - np.log(means)).sum())


@kernel
def _update_tables(
    graph: Graph, table: Array, prior: Array, cavities: Array, messages: Array, law: Array, damping: float
) -> None:
    """For each variable in turn: its incoming messages, its belief, and the cavity laws that it sends out."""
    slots, out = graph.slots, graph.out
    for variable in range(len(graph.starts) - 1):
        first, size = graph.offsets[variable], graph.offsets[variable + 1] - graph.offsets[variable]
        belief = law[first : first + size]
        for value in range(size):
            belief[value] = prior[first + value]
        normalise(belief, TINY)
        for link in range(graph.starts[variable], graph.starts[variable + 1]):
            slot = slots[graph.rows[link, OWN]]
            message = messages[slot : slot + size]
            contract(graph, link, table, cavities, out[:size])
            normalise(out[:size], FLOOR)
            for value in range(size):
                message[value] = damping * message[value] + (1 - damping) * out[value]
                belief[value] *= message[value]
            if link % 4 == 0:
                normalise(belief, TINY)
        normalise(belief, TINY)
        for link in range(graph.starts[variable], graph.starts[variable + 1]):
            slot = slots[graph.rows[link, OWN]]
            for value in range(size):
                cavities[slot + value] = belief[value] / messages[slot + value]
            normalise(cavities[slot : slot + size], 0.0)


@kernel
def _update_sums(
    terms: Terms,
    offsets: Array,
    tilts: Array,
    law: Array,
    messages: Array,
    scratch: Array,
    grids: Array,
    floor: float,
    step: float,
) -> None:
    """For each Sum in turn: its terms' cavity laws, then its messages, whose logs move that `step` of the way."""
    log_laws, fresh = scratch[0], scratch[1]
    for which in range(len(terms.starts) - 1):
        for term in range(terms.starts[which], terms.starts[which + 1]):
            first, stop = terms.class_starts[term], terms.class_starts[term + 1]
            belief = law[offsets[terms.variables[term]] : offsets[terms.variables[term] + 1]]
            for k in range(first, stop):
                log_laws[k] = 0.0
            for value in range(len(belief)):
                k = first + terms.classes[terms.value_starts[term] + value]
                log_laws[k] += belief[value] / messages[k]
            normalise(log_laws[first:stop], TINY)
            for k in range(first, stop):
                log_laws[k] = math.log(log_laws[k])
        tabulate(terms, which, which + 1, log_laws, grids[0])
        send(terms, which, log_laws, grids[0], grids[1], fresh)
        for term in range(terms.starts[which], terms.starts[which + 1]):
            first, stop = terms.class_starts[term], terms.class_starts[term + 1]
            literal, end = offsets[terms.variables[term]], offsets[terms.variables[term] + 1]
            normalise(fresh[first:stop], floor)
            for k in range(first, stop):
                fresh[k] = (fresh[k] / messages[k]) ** step
                messages[k] *= fresh[k]
            for value in range(end - literal):
                change = fresh[first + terms.classes[terms.value_starts[term] + value]]
                tilts[literal + value] *= change
                law[literal + value] *= change
            normalise(tilts[literal:end], TINY)
            normalise(law[literal:end], TINY)


@kernel
def _term_laws(terms: Terms, offsets: Array, log_law: Array, messages: Array, out: Array) -> None:
    """The log chance of each class without its Sum's message. An impossible class is only far below the others."""
    for term in range(len(terms.variables)):
        first, stop, literal = terms.class_starts[term], terms.class_starts[term + 1], offsets[terms.variables[term]]
        for k in range(first, stop):
            out[k] = -math.inf
        for value in range(offsets[terms.variables[term] + 1] - literal):
            k = first + terms.classes[terms.value_starts[term] + value]
            out[k] = np.logaddexp(out[k], log_law[literal + value])
        total, lowest = -math.inf, math.inf
        for k in range(first, stop):
            out[k] -= math.log(messages[k])
            total, lowest = np.logaddexp(total, out[k]), min(lowest, out[k] if out[k] > -math.inf else lowest)
        for k in range(first, stop):
            out[k] = max(out[k], lowest + math.log(TINY) / 10) - total
