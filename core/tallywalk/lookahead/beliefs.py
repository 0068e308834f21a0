"""Belief propagation over tables and Sums. Its messages only guide sampling, so it need not converge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.jit import kernel
from tallywalk.kernels.layout import OWN, ROW
from tallywalk.lookahead.contraction import Graph, contract, graph_of, normalise, sweep_work
from tallywalk.lookahead.sums import Terms, order_terms, send, tabulate
from tallywalk.model.factors import Array, spans, starts_of

FLOOR = 1e-9  # of a message: look-ahead must never rule out what is only unlikely
TINY = 1e-150
ROUNDS = 40
BOLD_ROUNDS = 6  # after these, messages are damped: on cliques they would otherwise oscillate
DAMPING = 0.4
SETTLED = 3e-3
SAME = 0.1  # beliefs that differ nowhere by more than this are one fixed point
SUM_GRID = 64
SUM_WORK = 5e7


@dataclass(frozen=True, eq=False)
class Beliefs:
    """`law` and `log_tilts` have an entry for each literal. The tilts are the Sums' messages, multiplied together."""

    law: Array
    log_tilts: Array
    log_messages: Array  # from row e of the tables' scopes, at slots[e]
    slots: Array
    log_term_laws: Array  # each class of each term without its Sum's message, terms as the Model has them
    settled: bool

    def near(self, law: Array) -> bool:
        return bool(np.abs(self.law - law).max() < SAME)


class Propagation:
    def __init__(self, target: Target, clock: Clock) -> None:
        self.target, self.clock = target, clock
        self.graph, self.table = graph_of(target), np.exp(target.factors.precise_entries)
        sizes, variables = target.model.sizes, self.graph.scopes[:, ROW]
        self.slots, self.literals = starts_of(sizes[variables]), spans(self.graph.offsets[variables], sizes[variables])
        self.unary = np.maximum(np.exp(target.unary), TINY)
        self.terms = order_terms(target, np.zeros(len(sizes)), SUM_GRID)
        self.sweep_work, self.work = sweep_work(target), 0.0

    def run(self, start: Array | None = None, known: Sequence[Beliefs] = ()) -> Beliefs:
        """Iterate from a law for each literal, by default the unary weights. Stops early on meeting a `known` one."""
        prior, terms, offsets = self.unary.copy(), self.terms, self.graph.offsets
        law = np.maximum(self.unary if start is None else start, FLOOR)
        law /= np.repeat(np.add.reduceat(law, offsets[:-1]), self.target.model.sizes)
        cavities, messages = law[self.literals], np.ones(len(self.literals))
        term_messages, log_laws = np.ones(len(terms.increments)), np.zeros(len(terms.increments))
        buffers, fresh = np.empty((2, terms.points)), np.empty(len(terms.increments))
        out = np.empty(int(self.target.model.sizes.max()))
        sum_rounds = max(2, int(SUM_WORK / (1 + 2 * terms.work))) if len(terms.variables) else 0
        for done in range(ROUNDS):
            self.clock.check()
            self.work += self.sweep_work + (2 * terms.work if done < sum_rounds else 0)
            before = law.copy()
            _update_tables(
                self.graph, self.table, prior, self.slots, cavities, messages, law, DAMPING * (done >= BOLD_ROUNDS), out
            )
            if done < sum_rounds:
                _update_sums(terms, offsets, prior, law, term_messages, log_laws, buffers, fresh, True)
            settled = bool(np.abs(law - before).max() < SETTLED)
            if met := next((beliefs for beliefs in known if beliefs.near(law)), None):
                return met
            if settled and done:
                break
        if sum_rounds:
            _update_sums(terms, offsets, prior, law, term_messages, log_laws, buffers, fresh, False)
        return Beliefs(law, np.log(prior / self.unary), np.log(messages), self.slots, log_laws, settled)


@kernel
def _update_tables(
    graph: Graph,
    table: Array,
    prior: Array,
    slots: Array,
    cavities: Array,
    messages: Array,
    law: Array,
    damping: float,
    out: Array,
) -> None:
    """For each variable in turn: its incoming messages, its belief, and the cavity laws that it sends out."""
    for variable in range(len(graph.starts) - 1):
        first, size = graph.offsets[variable], graph.offsets[variable + 1] - graph.offsets[variable]
        belief = law[first : first + size]
        for value in range(size):
            belief[value] = prior[first + value]
        normalise(belief, TINY)
        for link in range(graph.starts[variable], graph.starts[variable + 1]):
            slot = slots[graph.rows[link, OWN]]
            message = messages[slot : slot + size]
            contract(graph, link, table, cavities, slots, out[:size])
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
    prior: Array,
    law: Array,
    messages: Array,
    log_laws: Array,
    buffers: Array,
    fresh: Array,
    reply: bool,
) -> None:
    """For each Sum in turn: its terms' cavity laws and, with `reply`, its messages, moved half way in the log."""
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
        if not reply:
            continue
        tabulate(terms, which, which + 1, log_laws, buffers[0])
        send(terms, which, log_laws, buffers[0], buffers[1], fresh)
        for term in range(terms.starts[which], terms.starts[which + 1]):
            first, stop = terms.class_starts[term], terms.class_starts[term + 1]
            literal, size = (
                offsets[terms.variables[term]],
                offsets[terms.variables[term] + 1] - offsets[terms.variables[term]],
            )
            normalise(fresh[first:stop], FLOOR)
            for k in range(first, stop):
                fresh[k] = math.sqrt(fresh[k] / messages[k])
                messages[k] *= fresh[k]
            for value in range(size):
                change = fresh[first + terms.classes[terms.value_starts[term] + value]]
                prior[literal + value] *= change
                law[literal + value] *= change
            normalise(prior[literal : literal + size], TINY)
            normalise(law[literal : literal + size], TINY)
