"""A Proposal packed for the kernels, on one Target."""

from copy import copy

import numpy as np

from tallywalk.chains.kernels.layout import FIRST, GATHER, KIND, ROW, STOP, Links
from tallywalk.chains.kernels.proposals import Rules
from tallywalk.chains.kernels.scan import BIT, GIBBS_BLOCK, MOVE, OTHER, PLUGIN, REWRITE, SITE, SWAP, Extras, Scan
from tallywalk.chains.moves import binding_count
from tallywalk.chains.plugins import Bound, Kernels
from tallywalk.chains.target import Target
from tallywalk.contract.extension import KernelData
from tallywalk.errors import SpecError
from tallywalk.limits import BLOCK_VALUES
from tallywalk.model import PluginMove, Proposal, Resample, Rewrite, Rule, Swap
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import joined, owners
from tallywalk.model.proposal import Moves


class Chain:
    """Every move is reversible for the target at any Level. `proposal` leaves nothing to the compiler.

    `sweep` is the number of moves in a systematic pass, or about one for each variable under random scan.
    `work` is a rough figure in nanoseconds for one move of one particle.
    With `unary_only` the chain is single-site Gibbs and runs only at the level OFF, where no update needs a block.
    """

    def __init__(self, target: Target, proposal: Proposal, unary_only: bool = False) -> None:
        assert proposal.moves is not None
        self.target, self.proposal, self.name = target, proposal, proposal.chain
        moves = [move for move in proposal.moves if binding_count(move) and move.rate > 0]
        rules = list(dict.fromkeys(move.rule for move in moves if isinstance(move, Rewrite)))
        plugins = [move for move in moves if isinstance(move, PluginMove)]
        everything = np.arange(target.model.variable_count)
        blocks = [everything[None] if isinstance(move, PluginMove) else move.variables for move in moves]
        numbers = {item: number for items in (rules, plugins) for number, item in enumerate(items)}
        which = [numbers.get(move.rule if isinstance(move, Rewrite) else move, 0) for move in moves]
        counts = [len(block) for block in blocks]

        sites = _SiteFacts(target)
        kinds = [sites.kinds(move, block, proposal.chain == "gibbs") for move, block in zip(moves, blocks)]
        kinds = [np.minimum(kind, SITE) for kind in kinds] if unary_only else kinds
        members, bounds = _members(target, blocks)
        bindings = np.column_stack([joined(kinds, np.int64), *bounds, np.repeat(which, counts)]).astype(np.int64)
        rates = (
            np.repeat([move.rate for move in moves], counts) if proposal.scan == "random" else np.ones(len(bindings))
        )
        thresholds = np.cumsum(rates) / rates.sum() if proposal.scan == "random" else np.zeros(0)
        self.scan = Scan(bindings, members, thresholds, float(proposal.lazy))
        self.rules = _pack_rules(rules)
        self.kernels = Kernels([_bind(move, target, everything) for move in plugins])

        self.only_sites = bool((bindings[:, MOVE] <= SITE).all())
        self.widest = max((block.shape[1] for block in blocks), default=1)
        works = joined([sites.work(kind, block) for kind, block in zip(kinds, blocks)], float)
        self.work = float(works @ rates / rates.sum()) * (1 - proposal.lazy) if len(works) else 1.0
        passes = len(bindings) if proposal.scan == "systematic" else min(len(bindings), 2 * len(everything))
        self.sweep = round(passes / (1 - proposal.lazy)) if proposal.scan == "random" else passes

    def extras(self) -> Extras:
        return Extras(self.rules, self.target.kernels.calls(), self.kernels.calls())

    def on(self, target: Target) -> "Chain":
        """The same moves on a target that differs only in its unary weights."""
        chain = copy(self)
        chain.target = target
        return chain

    def thinned(self) -> "Chain":
        """The same moves, but each lane sits out at least half of the Metropolis-Hastings ones, by its own coin.

        Flips and swaps under hard constraints use no chance but the scan's, which the lanes of a tile share. Without
        this, copies of a particle would never part. A longer `sweep` makes up for the moves that are sat out.
        """
        proposes = self.scan.bindings[:, MOVE] >= OTHER
        if not np.isin(self.scan.bindings[:, MOVE], (OTHER, SWAP, REWRITE)).any():
            return self
        chain, lazy = copy(self), self.proposal.lazy
        if proposes.all() and self.proposal.scan == "random":  # the coin can do the chain's own holding too
            thinning = max(lazy, 0.5)
            chain.scan = self.scan._replace(lazy=0.0, thinning=thinning)
            chain.sweep, chain.work = round(self.sweep * (1 - lazy) / (1 - thinning)), self.work / (1 - lazy)
        else:
            chain.scan, chain.sweep = self.scan._replace(thinning=0.5), 2 * self.sweep
        return chain


class _SiteFacts:
    """For each variable: which update can serve it, and what it costs."""

    def __init__(self, target: Target) -> None:
        model, tables, terms = target.model, target.factors.sites.tables, target.factors.sites.terms
        self.sizes = model.sizes
        self.call_work = np.zeros(model.variable_count)
        for compiled in model.compiled:
            self.call_work[compiled.variables] += 30 + 6 * len(compiled.variables)
        self.entangled = (self.call_work > 0) | (_per_site(terms, terms.rows[:, STOP] - terms.rows[:, FIRST] > 1) > 0)
        pair_sizes = model.sizes[tables.scopes[tables.rows[:, FIRST][:, None] + [0, 1], ROW]]
        not_bits = (tables.rows[:, KIND] == GATHER) | (pair_sizes != 2).any(axis=1)
        self.bit = (model.sizes == 2) & (_per_site(tables, not_bits) == 0) & (np.diff(terms.starts) == 0)
        table_work = _per_site(tables, np.where(tables.rows[:, KIND] == GATHER, 0.6, 0.1))
        dense, sparse = (_per_site(terms, (terms.rows[:, KIND] == GATHER) == side) for side in (True, False))
        self.gibbs_work = np.where(
            self.bit, 0.4 + table_work, 0.6 + model.sizes * (0.4 + table_work + 1.5 * dense) + sparse
        )
        self.assign_work = 2 + 1.5 * np.diff(tables.starts) + 7 * dense + 1.5 * sparse

    def kinds(self, move: Moves, block: Array, gibbs: bool) -> Array:
        if not isinstance(move, Resample):
            return np.full(len(block), {Swap: SWAP, Rewrite: REWRITE, PluginMove: PLUGIN}[type(move)])
        if self.sizes[block].prod(axis=1, dtype=float).max() > BLOCK_VALUES:
            raise SpecError(
                f"a resampled block has more than {BLOCK_VALUES:,} joint values", hint="Use smaller blocks."
            )
        if not gibbs or block.shape[1] > 1:
            return np.full(len(block), GIBBS_BLOCK if gibbs else OTHER)
        return np.where(self.entangled[block[:, 0]], GIBBS_BLOCK, np.where(self.bit[block[:, 0]], BIT, SITE))

    def work(self, kinds: Array, block: Array) -> Array:
        assign, calls = self.assign_work[block], self.call_work[block].max(axis=1, initial=0)
        joint = self.sizes[block].prod(axis=1, dtype=float) if (kinds == GIBBS_BLOCK).any() else 0
        own = np.select([kinds == REWRITE, kinds == PLUGIN], [6 * block.shape[1], 30 * block.shape[1]], 0)
        blockwise = np.where(
            kinds == GIBBS_BLOCK, joint * (assign[:, 0] + 2 + calls), assign.sum(axis=1) + 2 * calls + own
        )
        return np.where(kinds <= SITE, self.gibbs_work[block[:, 0]], blockwise)


def _per_site(links: Links, values: Array) -> Array:
    return np.bincount(owners(np.diff(links.starts)), values, len(links.starts) - 1)


def _members(target: Target, blocks: list[Array]) -> tuple[Array, tuple[Array, Array, Array]]:
    """Each binding's variables followed by the Compiled factors that read them, and the bounds of those runs."""
    widths = np.repeat([block.shape[1] for block in blocks], [len(block) for block in blocks]).astype(np.int64)
    runs, lengths = blocks, widths
    if target.model.compiled:
        readers: list[list[int]] = [[] for _ in target.model.sizes]
        for number, compiled in enumerate(target.model.compiled):
            for variable in compiled.variables:
                readers[variable].append(number)
        rows = (row for block in blocks for row in block.tolist())
        runs = [np.array(row + sorted({number for v in row for number in readers[v]})) for row in rows]
        lengths = np.array([len(run) for run in runs], np.int64)
    starts = starts_of(lengths)
    return joined(runs, np.int64), (starts[:-1], starts[:-1] + widths, starts[1:])


def _pack_rules(rules: list[Rule]) -> Rules:
    chances, deltas = starts_of([rule.chances.size for rule in rules]), starts_of([rule.deltas.size for rule in rules])
    rows = [(*rule.chances.shape, chances[k], deltas[k]) for k, rule in enumerate(rules)]
    return Rules(
        np.array(rows, np.int64).reshape(-1, 4),
        joined([np.cumsum(rule.chances, axis=1) for rule in rules], float),
        joined([rule.log_hastings for rule in rules], float),
        joined([rule.deltas for rule in rules], np.int64),
    )


def _bind(move: PluginMove, target: Target, variables: Array) -> Bound:
    try:
        data = move.move.prepare(target.model)
    except SpecError as error:
        raise error.at(move.place) from None
    except Exception as error:
        raise SpecError(f"the move {move.name!r} failed in prepare: {error!r}", move.place) from None
    if not isinstance(data, KernelData):
        raise SpecError(f"prepare of the move {move.name!r} must return a KernelData", move.place)
    return Bound(move.name, move.move.propose, True, variables, data)
