"""Depth-first search with propagation. It branches on x = a or else x != a, so it meets each valid state once.

The next variable has the fewest values for its share in past failures, among the next few open ones in an order.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from tallywalk.budget import Budget
from tallywalk.chains.kernels.calls import Calls, Frame, make_call, open_call
from tallywalk.contract.extension import UNSET
from tallywalk.exact.plugin_factors import PluginFactors
from tallywalk.jit import kernel, shared, source_hash
from tallywalk.model import Model, propagation
from tallywalk.model.factors import Array
from tallywalk.model.network import SumNetwork
from tallywalk.model.propagation import ALIVE, CULPRIT, STEPS, TRAIL, Domains, Problem, propagate, remove, set_bounds

STEP_WORK = 4.0
STEPS_A_CALL = 10**7
WINDOW = 512  # how far along the order the next variable is sought
RANDOM, LOWEST, HIGHEST = range(3)  # which value is tried first
DEPTH, POSITION, PHASE, FOUND, FAILURES, SEED, POLICY, WINDOW_SIZE = range(8)  # the cells of `Tree.cells`
PROPAGATE, RETREAT, RESTART, FINISHED = range(4)  # the phases
HERE, DONE = range(2)  # the cells of `Tree.shares`


class Tree(NamedTuple):
    """Where the search stands."""

    order: Array
    blame: Array  # by variable: 1 + the failures that it was behind
    choices: Array  # [depth]: the literal tried, and before that the trail's length and the position in the order
    other_shares: Array  # [depth]: the share of the tree that lies in the other branch
    shares: Array  # of the whole tree: the present node's, and what is finished
    cells: Array
    states: Array  # the valid states found


class Backtracking:
    """A search that can be resumed. Every term of `model` must be on one variable."""

    def __init__(self, model: Model, batch: int) -> None:
        count = model.variable_count
        self.problem = propagation.problem_of(model)
        self.plugins = PluginFactors(model.compiled)
        self.tree = Tree(
            np.arange(count),
            np.ones(count + 1),
            np.empty((count, 3), np.int64),
            np.empty(count),
            np.array([1.0, 0.0]),
            np.array([0, 0, PROPAGATE, 0, 0, 0, LOWEST, WINDOW]),
            np.empty((batch, count), np.int64),
        )

    @property
    def finished(self) -> bool:
        return bool(self.tree.cells[PHASE] == FINISHED)

    @property
    def failures(self) -> int:
        """The leaves met since the last restart, valid states among them."""
        return int(self.tree.cells[FAILURES])

    @property
    def share_done(self) -> float:
        """A rough guess, as if all values of a variable led to subtrees of one size."""
        return float(self.tree.shares[DONE])

    def restart(self, order: Array, policy: int, window: int, seed: int) -> None:
        """Go back to the root, keeping the blame and what the root has ruled out."""
        self.tree.order[:], self.tree.shares[:] = order, (1, 0)
        if self.tree.cells[DEPTH] > 0:
            self.tree.cells[PHASE] = RESTART
        self.tree.cells[[POSITION, FAILURES, SEED, POLICY, WINDOW_SIZE]] = 0, 0, seed, policy, window

    def advance(self, budget: Budget, most_failures: int = 2**62) -> Array:
        """Search for a short while. Returns the valid states met."""
        budget.require(1e4)
        marks, cells = self.problem.domains.marks, self.tree.cells
        marks[STEPS] = cells[FOUND] = 0
        most_steps = int(min(STEPS_A_CALL, budget.left / STEP_WORK))
        node_steps, plugins = 10 + int(self.plugins.work / STEP_WORK), self.plugins
        limits = node_steps, most_steps, most_failures
        _search(self.problem, plugins.calls, plugins.frame, plugins.partial, self.tree, limits)
        plugins.kernels.check(plugins.frame)
        budget.record(3e4 + STEP_WORK * float(marks[STEPS]))
        return self.tree.states[: cells[FOUND]].copy()


def _search_source(
    problem: Problem, calls: Calls, frame: Frame, partial: Array, tree: Tree, limits: tuple[int, int, int]
) -> None:
    """Run until `tree.states` is full or a limit is met."""
    (tables, sums, domains), (node_steps, most_steps, most_failures) = problem, limits
    cells, marks, counts, starts = tree.cells, domains.marks, domains.counts, domains.starts
    while cells[PHASE] != FINISHED and cells[FOUND] < len(tree.states):
        if marks[STEPS] > most_steps or cells[FAILURES] >= most_failures:
            break
        if cells[PHASE] != PROPAGATE:
            _retreat(sums, domains, tree)
            continue
        marks[STEPS] += node_steps
        if not (propagate(tables, sums, domains) and _plugins_allow(calls, frame, partial, domains)):
            tree.blame[marks[CULPRIT]] += 1
            cells[PHASE] = RETREAT
            continue
        chosen = -1
        while cells[POSITION] < len(counts) and counts[tree.order[cells[POSITION]]] == 1:
            cells[POSITION] += 1
            marks[STEPS] += 1
        for position in range(cells[POSITION], min(cells[POSITION] + cells[WINDOW_SIZE], len(counts))):
            variable = tree.order[position]
            marks[STEPS] += 1
            if counts[variable] > 1 and (
                chosen < 0 or counts[variable] * tree.blame[chosen] < counts[chosen] * tree.blame[variable]
            ):
                chosen = variable
        if chosen < 0:
            for variable in range(len(counts)):
                tree.states[cells[FOUND], variable] = _value_of(domains, variable)
            marks[STEPS] += len(counts) + len(domains.status) // 4
            cells[FOUND] += 1
            cells[PHASE] = RETREAT
            continue
        depth, count = cells[DEPTH], counts[chosen]
        cells[SEED] = cells[SEED] * 6364136223846793005 + 1442695040888963407
        skip = (cells[SEED] >> 33 & 0x7FFFFFFF) % count if cells[POLICY] == RANDOM else 0
        skip = count - 1 if cells[POLICY] == HIGHEST else skip
        tree.choices[depth, 1], tree.choices[depth, 2] = marks[TRAIL], cells[POSITION]
        tree.other_shares[depth] = tree.shares[HERE] * (count - 1) / count
        tree.shares[HERE] /= count
        for literal in range(starts[chosen], starts[chosen + 1]):
            if domains.status[literal] == ALIVE:
                if skip == 0:
                    tree.choices[depth, 0] = literal
                else:
                    remove(domains, literal)
                skip -= 1
        cells[DEPTH] = depth + 1


# The kernel's cached code includes `propagate`, which lives in another folder.
_search_source.__qualname__ += source_hash(Path(propagation.__file__).parent)
_search = kernel(_search_source)


@shared
def _value_of(domains: Domains, variable: int) -> int:
    if domains.counts[variable] > 1:
        return UNSET
    literal = domains.starts[variable]
    while domains.status[literal] != ALIVE:
        literal += 1
    return literal - domains.starts[variable]


@shared
def _plugins_allow(calls: Calls, frame: Frame, partial: Array, domains: Domains) -> bool:
    """Ask each Compiled factor that takes partial states, or whose variables are all set."""
    for factor in range(len(partial)):
        (first, count), complete = open_call(calls, factor, frame), True
        for k in range(count):
            frame.values[k] = _value_of(domains, calls.variables[first + k])
            complete &= frame.values[k] != UNSET
        if (complete or partial[factor]) and not make_call(calls, factor, frame):
            return False
    return True


@shared
def _retreat(sums: SumNetwork, domains: Domains, tree: Tree) -> None:
    """Undo the last choice and take its other branch; or for a restart, undo every choice."""
    cells, marks, restart = tree.cells, domains.marks, tree.cells[PHASE] == RESTART
    if not restart:
        tree.shares[DONE] += tree.shares[HERE]
        cells[FAILURES] += 1
    if cells[DEPTH] == 0:
        cells[PHASE] = FINISHED
        return
    depth = cells[DEPTH] = 0 if restart else cells[DEPTH] - 1
    marks[STEPS] += marks[TRAIL] - tree.choices[depth, 1]
    while marks[TRAIL] > tree.choices[depth, 1]:
        marks[TRAIL] -= 1
        row = domains.trail[marks[TRAIL]]
        if row[0] < 0:
            domains.status[~row[0]] = ALIVE
            domains.counts[domains.variables[~row[0]]] += 1
        else:
            set_bounds(domains, row[0], sums.term_sums[row[0]], row[1], row[2])
    cells[PHASE] = PROPAGATE
    if not restart:
        cells[POSITION], tree.shares[HERE] = tree.choices[depth, 2], tree.other_shares[depth]
        remove(domains, tree.choices[depth, 0])
