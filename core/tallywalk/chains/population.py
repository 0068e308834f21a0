"""Weighted particles, and the four things done to them: join, weigh, resample and move."""

from typing import NamedTuple

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.device import CPU, Device
from tallywalk.chains.kernels import measure, resample
from tallywalk.chains.kernels.calls import Frame
from tallywalk.chains.kernels.join import Joining
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import Level, Particles
from tallywalk.chains.kernels.resample import BANKED, LOG_Z, RESAMPLED, SPENT_VARIANCE, VARIANCE, VARIANCE_LIMIT
from tallywalk.chains.kernels.scan import run_blocks, run_sites
from tallywalk.chains.plugins import new_frame
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.model import Model
from tallywalk.model.factors import Array

ROWS_AT_ONCE = 64


class Shape(NamedTuple):
    """What one particle stores: rows of x, totals of Sums, and the most values that a variable has."""

    rows: int
    sums: int
    values: int

    @staticmethod
    def of(model: Model) -> "Shape":
        return Shape(model.variable_count, len(model.sums), int(model.sizes.max(initial=1)))

    @property
    def tile_bytes(self) -> int:
        return LANES * (2 * self.rows + 8 * self.sums + 40)


class Population:
    """`replicas` independent groups of `tiles` * LANES particles each. Resampling stays within a group.

    The lanes of one tile share a chain's choice of bindings and its lazy holds, and no other randomness.
    """

    def __init__(
        self, shape: Shape, tiles: int, rng: np.random.Generator, clock: Clock, replicas: int = 1, device: Device = CPU
    ) -> None:
        self.shape, self.tiles, self.replicas = shape, tiles, replicas
        self.rng, self.clock, self.device = rng, clock, device
        self.size = replicas * tiles * LANES
        self.steps = 0
        count, spaces, zeros = replicas * tiles, device.workspaces(replicas * tiles), device.zeros
        self.particles = Particles(
            zeros((count, shape.rows | 1, LANES), np.uint16),  # an odd stride spreads tiles over the cache
            zeros((count, shape.sums, LANES), np.int64),
            zeros((count, LANES), np.float64),
            zeros((spaces, shape.values, LANES), np.float32),
            zeros((spaces, 5, LANES), np.float32),
            zeros((spaces, 5, LANES), np.float64),
            zeros((spaces, LANES), np.uint32),
        )
        self._energies = zeros((count, 2, LANES), np.float64)
        self._log_weights = self.particles.log_weights.reshape(replicas, tiles * LANES)
        self._parents = zeros((replicas, tiles * LANES), np.uint32)
        self._donors = zeros((replicas, tiles * LANES), np.uint32)
        self._sources = zeros((count, LANES), np.uint64)
        self._accounts = zeros((replicas, RESAMPLED + 1), np.float64)
        self._surveyed = self._log_weights, zeros((replicas, tiles * LANES), np.float32), self._accounts
        self._scratch: dict[tuple[int, ...], tuple[Frame, Array]] = {}
        self._all_rows, self._all_sums = np.arange(shape.rows), np.arange(shape.sums)

    def seed(self) -> int:
        """A fresh stream for one kernel call."""
        return int(self.rng.bit_generator.random_raw()) >> 1

    def states(self, rows: Array | None = None) -> Array:
        """A copy of the particles as [particle, row], replica by replica."""
        x = self.device.fetch(self.particles.x)
        return x[:, self._all_rows if rows is None else rows].transpose(0, 2, 1).reshape(self.size, -1)

    def columns(self, count: int) -> Array:
        """A copy of the first so many rows, as [row, particle]."""
        return np.array(self.device.fetch(self.particles.x)[:, :count].transpose(1, 0, 2), order="C").reshape(count, -1)

    def pick(self, counts: Array, rows: Array, rng: np.random.Generator) -> Array:
        """`rows` of so many particles from each replica, by weight. Even spacing makes them seldom siblings."""
        chosen = [np.zeros(0, np.int64)]
        for replica, log_weights in enumerate(np.maximum(self.log_weights(), -1e300)):
            if wanted := counts[replica]:
                totals = np.cumsum(np.exp(log_weights - log_weights.max()))
                marks = (np.arange(wanted) + rng.random()) / wanted * totals[-1]
                chosen.append(replica * len(totals) + np.searchsorted(totals, marks))
        tiles, lanes = np.divmod(np.concatenate(chosen), LANES)
        return self.device.fetch(self.particles.x)[tiles[:, None], rows, lanes[:, None]]

    def fill(self, value: int) -> None:
        self.load(np.full(self.shape.rows, value))

    def load(self, states: Array) -> None:
        """Start from `states[particle, variable]`, or all from one state. The totals then need refreshing."""
        x = np.zeros(self.particles.x.shape, np.uint16)
        width = states.shape[-1]
        x[:, :width] = np.broadcast_to(states, (self.size, width)).reshape(len(x), LANES, width).transpose(0, 2, 1)
        self.device.store(self.particles.x, x)

    def refresh_totals(self, target: Target) -> None:
        """Needed before working with a target whose Sums differ from those last used."""
        if target.model.sums:
            self.device.run(measure.refresh_totals, target.factors.sites.terms, self.particles)

    def join(self, joining: Joining, marks: Array, start: int, stop: int, trace: Array) -> int:
        """Join variables from mark `start` until resampling is due or `stop` is reached. Returns the mark reached."""
        self.clock.check()
        reached = self.device.join(joining, self.particles, self.seed(), marks, start, stop, *self._surveyed, trace)
        self.steps += int(marks[reached] - marks[start]) * self.size
        return reached

    def move(self, chain: Chain, level: Level, moves: int, made: int = 0) -> None:
        """Make that many single moves. A systematic scan goes on from where `made` moves would leave it."""
        if not len(chain.scan.bindings):
            return
        seed, stride = self.seed(), max(1, int(self.device.slice_work / (chain.work * self.size)))
        arguments = chain.target.factors, chain.scan, level, self.particles, seed
        for start in range(made, made + moves, stride):
            self.clock.check()
            stop = min(made + moves, start + stride)
            if chain.only_sites:
                self.device.run(run_sites, *arguments, start, stop)
                continue
            frame, values = self._block_scratch(chain)
            self.device.run(run_blocks, *arguments, start, stop, chain.extras(), frame, values)
            chain.kernels.check(frame)
            chain.target.kernels.check(frame)
        self.steps += moves * self.size

    def _block_scratch(self, chain: Chain) -> tuple[Frame, Array]:
        """Kept between calls, since allocating makes a GPU wait."""
        factors = chain.target.kernels
        key = chain.widest, max(chain.widest, factors.widest), max(chain.kernels.scratch, factors.scratch)
        if key not in self._scratch:
            values = self.device.zeros((len(self.particles.scores), 2, chain.widest, LANES), np.uint16)
            self._scratch = {key: (new_frame(*key[1:]), values)}
        return self._scratch[key]

    def measure(self, target: Target, first: int, stop: int) -> None:
        """Read the factors ranked `first` to `stop`, for `energies` and `weigh`."""
        self.clock.check()
        self.device.run(measure.measure, target.factors, first, stop, self.particles, self._energies)
        if (kernels := target.kernels).bound:
            frame = new_frame(kernels.widest, kernels.scratch)
            arguments = kernels.calls(), first, stop, self.particles, self._energies, frame
            self.device.run(measure.measure_compiled, *arguments)
            kernels.check(frame)

    def energies(self) -> tuple[Array, Array]:
        """For each particle, as last measured: the log of its non-zero factors, and its violations."""
        energies = self.device.fetch(self._energies)
        return energies[:, 0].flatten(), energies[:, 1].flatten()

    def weigh(self, beta: float, penalty: float) -> None:
        """Add beta times the log weight last measured, and `penalty` for each violation, to the log weights."""
        self.device.run(measure.weigh, self._energies, beta, penalty, self.particles.log_weights)

    def add_log_weights(self, log_weights: Array | float) -> None:
        """Add a number, or one for each particle; -inf kills."""
        by_tile = np.reshape(log_weights, (-1, 1, min(np.size(log_weights), LANES)))
        self.device.add(self.particles.log_weights.reshape(-1, 1, LANES), by_tile.astype(np.float64))

    def log_weights(self) -> Array:
        """[replica, particle], scaled so that the mean weight of a replica is its estimate of Z. Dead is below -1e8."""
        return self.device.fetch(self._log_weights) + self.device.fetch(self._accounts)[:, BANKED, None]

    def take_log_weights(self) -> Array:
        """Those gained since the last resampling, which are then cleared."""
        log_weights = self.device.fetch(self._log_weights).flatten()
        self.device.store(self._log_weights, np.zeros(1))
        return log_weights

    def resample(self, rows: Array | None = None, sums: Array | None = None, limit: float = VARIANCE_LIMIT) -> None:
        """Update `log_z`, and resample replicas whose weights' relative variance passes `limit`.

        Only `rows` of x and the totals of `sums` are copied, by default all.
        """
        self.device.run(resample.choose_parents, *self._surveyed, limit, self.seed(), self._parents, self._donors)
        self.inherit(self.particles.x, self._all_rows if rows is None else rows)
        self.inherit(self.particles.totals, self._all_sums if sums is None else sums)

    def inherit(self, array: Array, rows: Array) -> None:
        """Apply the last `resample` to `rows` of `array[tile, row, lane]`."""
        if len(rows):
            self.device.run(
                resample.copy_rows, array, array.reshape(-1), rows, self._parents, self._accounts, self._sources
            )

    def own_ancestors(self, count: int) -> Array:
        """So many rows in which each particle names itself. Once they `inherit`, they name its ancestors."""
        tiles, rows, _ = self.particles.x.shape
        ancestors = self.device.zeros((tiles, count, LANES), np.int64)
        self.device.add(ancestors, np.arange(tiles)[:, None, None] * rows * LANES)
        self.device.add(ancestors, np.arange(LANES)[None, None])
        return ancestors

    def catch_up(self, rows: Array, since: Array, ancestors: Array) -> None:
        """Give each particle `rows` of x as its ancestors in the rows `since` have them."""
        x = self.particles.x
        found = self.device.zeros((x.shape[0], min(len(rows), ROWS_AT_ONCE), LANES), np.uint16)
        for start in range(0, len(rows), ROWS_AT_ONCE):
            some = slice(start, start + ROWS_AT_ONCE)
            for write in False, True:
                self.device.run(resample.trace_rows, x, x.reshape(-1), rows[some], since[some], ancestors, found, write)

    def log_z(self) -> Array:
        """Each replica's log mean weight, as of the last `resample` or `join`."""
        return self.device.fetch(self._accounts)[:, LOG_Z].copy()

    def weight_variance(self) -> Array:
        """The weights' relative variance, summed over resamplings: a low estimate of particles * variance of ln Z."""
        accounts = self.device.fetch(self._accounts)
        return accounts[:, SPENT_VARIANCE] + accounts[:, VARIANCE]


def population_at(target: Target, states: Array, tiles: int, rng: np.random.Generator, clock: Clock) -> Population:
    """Ready to move. `states` is one state, or one for each particle."""
    population = Population(Shape.of(target.model), tiles, rng, clock)
    population.load(states)
    population.refresh_totals(target)
    return population
