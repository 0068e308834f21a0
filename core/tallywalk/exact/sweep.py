"""Dynamic programming over the states of the model's automaton: read a variable, merge equal states, and go on.

Only states that can be reached are held, so tight constraints make it cheap. Its cost is not known beforehand.
"""

import math
from dataclasses import replace

import numpy as np

from tallywalk.budget import Budget
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive
from tallywalk.exact.arithmetic import NO_OFFSETS, Arithmetic, evaluate
from tallywalk.exact.automata import (
    ADD,
    KIND,
    LEAST,
    MASK,
    MOST,
    RULE_OUT,
    SHIFT,
    TEST,
    WORD,
    Automaton,
    Stage,
    Weight,
    diagram_of,
)
from tallywalk.exact.normal_form import normal_form
from tallywalk.jit import kernel
from tallywalk.model import Model, Sum, Tables
from tallywalk.model.factors import Array, is_weighted
from tallywalk.model.flat import grouped, owners, ranks_of, scopes
from tallywalk.model.graph import graph_of_cliques, local_scopes
from tallywalk.model.greedy_orders import least_cut_order, least_front_order
from tallywalk.model.network import has_zeros
from tallywalk.model.whole import is_whole
from tallywalk.solver.evidence import Evidence, Turns, attempts
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

STAGE_WORK = 8e4
CHUNK = 2**20  # words of new states made between looks at the clock
CACHED_EDGES = 2**17  # past this many, a look-up in the hash table mostly misses the cache


def start(part: Part, query: Query) -> Turns:
    def count(budget: Budget) -> Evidence:
        budget.require(least_sweep_work(part.model))
        model = part.kept(normal_form)(budget).model
        return evaluate("dynamic programming over frontier states", Sweep(model, budget), is_whole(model), budget)

    if has_zeros(part.model):  # otherwise every state can be reached, and elimination does better
        # More weighted Sums than can be tilted together make the strata loose, and so sampling slow.
        is_hard = sum(is_weighted(factor.log_weights) for factor in part.model.sums) > TUNING.few_sums
        yield (yield from attempts(query, count, share=TUNING.known_share if is_hard else TUNING.spare_share))


engine = Engine(start, "exact")


class Sweep:
    def __init__(self, model: Model, budget: Budget) -> None:
        self.model, self.order = model, _best_order(_with_ties(model), budget)
        self.diagrams = [diagram_of(call, model.sizes, ranks_of(self.order), budget) for call in model.compiled]

    def __call__(self, arithmetic: Arithmetic) -> Array:
        budget = arithmetic.budget
        states, totals = np.zeros((1, 1), np.int64), arithmetic.numbers(np.zeros(1))
        for done, stage in enumerate(Automaton(self.model, self.order, self.diagrams, budget).stages(), 1):
            began = budget.spent
            budget.spend(STAGE_WORK)
            children, sources, values = _expand(stage, states, arithmetic)
            if not len(children):
                return arithmetic.zeros(1)
            targets, children = _merge(children, budget)
            totals = _carry(stage, states, totals, sources, values, targets, len(children), arithmetic)
            # States that are still multiplying seldom dwindle soon.
            if len(children) > len(states):
                budget.require((budget.spent - began) * (len(self.order) - done) / 4)
            states = children
        return totals


def least_sweep_work(model: Model) -> float:
    return 1.5 * STAGE_WORK * model.variable_count + 2e4 * (len(model.tables) + sum(len(s.terms) for s in model.sums))


def _expand(stage: Stage, states: Array, arithmetic: Arithmetic) -> tuple[Array, Array, Array]:
    """The edges that leave `states`: the state each leads to, the state it leaves, and its value."""
    size, budget = len(stage.starts) - 1, arithmetic.budget
    rows, edges, pieces = max(1, CHUNK // (size * stage.words + len(stage.members))), 0, []
    program = stage.operations, stage.starts, stage.members, stage.arguments, stage.lookups
    for first in range(0, len(states), rows):
        last = min(first + rows, len(states))
        room = (last - first) * size
        children, sources, values = np.empty((room, stage.words), np.int64), *np.empty((2, room), np.int64)
        count, steps = _follow(*program, states, first, last, children, sources, values)
        budget.spend(4 * steps + (3 + stage.words) * (room + 2 * count))
        pieces.append([array[:count].copy() for array in (children, sources, values)])
        edges += count
        numbers = len(states) + edges * min(2, max(1, len(stage.weights)))
        arithmetic.hold(numbers, states.nbytes + edges * (16 * stage.words + 48))
    children, sources, values = (np.concatenate(arrays) for arrays in zip(*pieces))
    return children, sources, values


def _merge(children: Array, budget: Budget) -> tuple[Array, Array]:
    """Each child's number among the distinct states, and those states."""
    edges, words = children.shape
    budget.spend(edges * (2 * words + (12 if edges < CACHED_EDGES else 40)))
    slots, targets, count = np.zeros(1 << (edges + edges // 2).bit_length(), np.int32), np.empty(edges, np.int64), 0
    for first in range(0, edges, CHUNK // 2):
        budget.clock.check()
        count = _number_distinct(children, first, min(first + CHUNK // 2, edges), count, slots, targets)
    return targets, children[:count].copy()


def _carry(
    stage: Stage,
    states: Array,
    totals: Array,
    sources: Array,
    values: Array,
    targets: Array,
    count: int,
    arithmetic: Arithmetic,
) -> Array:
    """The new states' totals: along each edge, its source's total times the weights of the factors that end here."""

    def positions(weight: Weight) -> Array:
        arithmetic.budget.spend(STAGE_WORK / 4 + 8 * len(values))
        word, shift, mask = weight.field
        return weight.offsets[values] + (((states[:, word] >> shift) & mask)[sources] if word < states.shape[1] else 0)

    lefts = sources
    for weight in stage.weights[:-1]:
        edges, out = np.arange(len(sources)), arithmetic.zeros(len(sources))
        numbers = arithmetic.numbers(weight.log_weights)
        arithmetic.add_products(out, totals, numbers, NO_OFFSETS, edges, lefts, positions(weight))
        totals, lefts = out, edges
    if stage.weights:
        log_weights, rights = stage.weights[-1].log_weights, positions(stage.weights[-1])
    else:
        log_weights, rights = np.zeros(len(stage.starts) - 1), values
    out = arithmetic.zeros(count)
    arithmetic.add_products(out, totals, arithmetic.numbers(log_weights), NO_OFFSETS, targets, lefts, rights)
    return out


def _with_ties(model: Model) -> Model:
    """For choosing an order: each group that a plugin's diagram ties stands as a Sum with a few states."""
    sums = list(model.sums)
    for call in model.compiled:
        diagram, data = call.factor.diagram, call.data
        if not diagram or (ties := diagram.ties(data.ints, data.reals, model.sizes[call.variables])) is None:
            raise Inconclusive("it cannot read a plugin's factor")
        for tie in (call.variables[list(tie)].tolist() for tie in ties):
            sums.append(Sum(Tables.of(((v,), np.arange(model.sizes[v])) for v in tie), 0, 2))
    return replace(model, sums=tuple(sums), compiled=())


def _best_order(model: Model, budget: Budget) -> Array:
    """Of a few orders, the one that promises the fewest states. The declared order wins a near tie."""
    count, (starts, variables) = model.variable_count, scopes(model)
    budget.spend(5e5 + 1e3 * len(variables))
    log_sizes, factor_of = np.log(model.sizes), owners(np.diff(starts))
    log_states = np.minimum.reduceat(log_sizes[variables], starts[:-1])
    reaches = (sum(int(array.max()) for _, array in factor.terms) for factor in model.sums)
    log_states[len(model.tables) :] = [math.log1p(min(s.high, reach - s.low)) for s, reach in zip(model.sums, reaches)]
    use_starts, uses = grouped(variables, count)
    orders = [np.arange(count), least_cut_order(use_starts, factor_of[uses], log_states, np.arange(count)[::-1])[1]]
    # Row by row is the declared order of a grid. Column by column follows the factors that were declared last.
    last_factors = np.zeros(count, np.int64)
    np.maximum.at(last_factors, variables, factor_of)
    orders.insert(1, np.argsort(last_factors, kind="stable"))
    local = local_scopes(model)
    if len(local[1]):
        orders.append(least_front_order(graph_of_cliques(count, *local), local, model.sizes))
    orders.append(orders[-1][::-1])
    is_pair = (np.diff(starts) == 2) & (np.arange(len(starts) - 1) < len(model.tables))

    def log_work(order: Array) -> float:
        ranks = ranks_of(order)[variables]
        firsts, lasts = np.minimum.reduceat(ranks, starts[:-1]), np.maximum.reduceat(ranks, starts[:-1])

        def open_bits(opens: Array, closes: Array, weights: Array) -> Array:
            return np.cumsum(np.bincount(opens, weights, count) - np.bincount(closes, weights, count))

        # What the open pairs hold follows from their earlier ends, and matters only through their later ones.
        latest, earliest = np.arange(count), np.arange(count)
        np.maximum.at(latest, firsts[is_pair], lasts[is_pair])
        np.minimum.at(earliest, lasts[is_pair], firsts[is_pair])
        behind = open_bits(np.arange(count), latest, log_sizes[order])
        ahead = open_bits(earliest, np.arange(count), log_sizes[order])
        others = open_bits(firsts[~is_pair], lasts[~is_pair], log_states[~is_pair])
        return float(np.logaddexp.reduce(np.minimum(behind, ahead) + others))

    return orders[int(np.argmin([log_work(order) + 0.7 * (rank > 0) for rank, order in enumerate(orders)]))]


@kernel
def _follow(
    operations: Array,
    starts: Array,
    members: Array,
    arguments: Array,
    lookups: Array,
    states: Array,
    first: int,
    last: int,
    children: Array,
    sources: Array,
    values: Array,
) -> tuple[int, int]:
    """Fill the last three arrays with the edges from states[first:last]. Returns their number, and the steps taken."""
    count = steps = 0
    for source in range(first, last):
        for value in range(len(starts) - 1):
            for word in range(children.shape[1]):
                children[count, word] = states[source, word] if word < states.shape[1] else 0
            for position in range(starts[value], starts[value + 1]):
                operation, argument = operations[members[position]], arguments[position]
                field = (children[count, operation[WORD]] >> operation[SHIFT]) & operation[MASK]
                if operation[KIND] == TEST:
                    result = field & argument
                elif operation[KIND] == RULE_OUT:
                    result = field | argument
                elif operation[KIND] == ADD:
                    result = field + argument
                else:
                    result = lookups[field + argument]
                steps += 1
                if result < operation[LEAST] or result > operation[MOST]:
                    break
                children[count, operation[WORD]] += (max(result, 0) - field) << operation[SHIFT]
            else:
                sources[count], values[count] = source, value
                count += 1
    return count, steps


@kernel
def _number_distinct(rows: Array, first: int, last: int, count: int, slots: Array, numbers: Array) -> int:
    """Number rows[first:last], moving each new one to rows[count]. `slots` is a hash table of numbers, plus 1."""
    for row in range(first, last):
        code = 0
        for word in range(rows.shape[1]):
            code = (code ^ rows[row, word]) * 0x2545F4914F6CDD1D
            code ^= code >> 32
        slot = (code * 0x2545F4914F6CDD1D >> 32) & (len(slots) - 1)
        while slots[slot]:
            difference = 0
            for word in range(rows.shape[1]):
                difference |= rows[slots[slot] - 1, word] ^ rows[row, word]
            if difference == 0:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] == 0:
            for word in range(rows.shape[1]):
                rows[count, word] = rows[row, word]
            count += 1
            slots[slot] = count
        numbers[row] = slots[slot] - 1
    return count
