"""What the routes to one Z share, each part computed when it is first needed."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache, cached_property
from zlib import crc32

import numpy as np

from tallywalk.chains.device import CPU, Device
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.lookahead.modes import Landscape, survey_modes
from tallywalk.lookahead.orders import joining_orders
from tallywalk.lookahead.partition import Partition, partition
from tallywalk.model import Model, Proposal
from tallywalk.model.factors import Array
from tallywalk.model.simplify import lift_terms, prune


def generator(seed: int, *purpose: Hashable) -> np.random.Generator:
    """An independent stream for each purpose, so that no result depends on the order in which things run."""
    key = [part if isinstance(part, int) else crc32(str(part).encode()) for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@dataclass(frozen=True, eq=False)
class Context:
    """With `keep_states`, every schedule ends with whole states in the first rows of x, not just with weights."""

    model: Model
    seed: int
    clock: Clock
    proposal: Proposal = field(default_factory=Proposal)
    device: Device = CPU
    keep_states: bool = False
    variable_order: Array | None = None
    factor_order: Array | None = None
    log_upper_bounds: list[float] = field(default_factory=list, init=False)  # on Z; look-ahead yields them for free

    @property
    def names_chain(self) -> bool:
        proposal = self.proposal
        return any((proposal.chain, proposal.moves, proposal.scan, proposal.lazy))

    @cached_property
    def target(self) -> Target:
        return Target(self.model, self.factor_order)

    @cached_property
    def lifted(self) -> Target:
        """The model as look-ahead needs it: pruned, and with a variable appended for each wide term of a Sum."""
        model = prune(lift_terms(self.model))
        return self.target if model is self.model and self.factor_order is None else Target(model)

    @property
    def sums_overlap(self) -> bool:
        return bool(np.diff(self.lifted.factors.sites.terms.starts).max(initial=0) > 1)

    @cached_property
    def orders(self) -> dict[str, Array]:
        return joining_orders(self.lifted.model, self.model.variable_count, self.variable_order)

    @cached_property
    def buckets(self) -> Callable[[str, int], Partition]:
        """The mini-buckets for an order's name and a cap."""
        target, orders = self.lifted, self.orders
        return cache(lambda name, cap: partition(target, orders[name], cap))

    @cached_property
    def landscape(self) -> Landscape:
        return survey_modes(self.lifted, generator(self.seed, "modes"), self.clock)
