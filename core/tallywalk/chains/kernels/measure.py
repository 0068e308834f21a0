"""Reading whole factors off a population."""

from tallywalk.chains.kernels.arithmetic import draw_key, larger
from tallywalk.chains.kernels.calls import CALL_RANK, Calls, Frame, call_lanes
from tallywalk.chains.kernels.conditional import add_term, locate, open_tile, other_end
from tallywalk.chains.kernels.lanes import lanes, tiles
from tallywalk.chains.kernels.layout import EQUAL, FIRST, HARD, KIND, OFFSET, OWN, ROW, Factors, Links, Particles
from tallywalk.chains.kernels.sums import open_sum, sum_parts
from tallywalk.jit import kernel
from tallywalk.model.factors import Array


@kernel
def refresh_totals(terms: Links, particles: Particles) -> None:
    """Recompute `totals` from `x`."""
    for number in tiles(len(particles.x)):
        tile = open_tile(particles, number)
        for row in range(len(tile.totals)):
            for lane in lanes():
                tile.totals[row, lane] = 0
        for link in range(len(terms.rows)):
            if terms.rows[link, OWN] == terms.rows[link, FIRST]:
                add_term(terms, link, len(terms.rows[:1]), tile.x, tile.totals, tile.position)


@kernel
def measure(factors: Factors, first: int, stop: int, particles: Particles, energies: Array) -> None:
    """Over the tables and Sums ranked `first` to `stop`, set `energies[tile]` to (finite log weight, violations)."""
    links = factors.sites.tables
    for number in tiles(len(particles.x)):
        tile, soft, violations = open_tile(particles, number), energies[number, 0], energies[number, 1]
        for lane in lanes():
            soft[lane], violations[lane] = 0.0, 0.0
        for rank in range(first, stop):
            link, which = factors.table_of_rank[rank], factors.sum_of_rank[rank]
            if which >= 0:
                fields = open_sum(factors, which)
                for lane in lanes():
                    log_weight, violation = sum_parts(fields, factors.sum_weights, tile.totals[which, lane])
                    soft[lane] += log_weight
                    violations[lane] += violation
            if link < 0:
                continue
            own, entries = links.rows[link, OWN], factors.precise_entries[links.rows[link, OFFSET] :]
            values = tile.x[links.scopes[own, ROW]]
            if links.rows[link, KIND] == EQUAL:
                neighbour, same, different = tile.x[links.scopes[other_end(links, link), ROW]], entries[0], entries[1]
                for lane in lanes():
                    entry = same if values[lane] == neighbour[lane] else different
                    soft[lane] += entry if entry > HARD else 0.0
                    violations[lane] += 0.0 if entry > HARD else 1.0
                continue
            found, stride = tile.doubles[0], locate(links.rows, links.scopes, link, tile.x, tile.position)
            for lane in lanes():
                found[lane] = entries[tile.position[lane] + values[lane] * stride]
            for lane in lanes():
                soft[lane] += found[lane] if found[lane] > HARD else 0.0
                violations[lane] += 0.0 if found[lane] > HARD else 1.0


@kernel
def measure_compiled(calls: Calls, first: int, stop: int, particles: Particles, energies: Array, frame: Frame) -> None:
    """Add the Compiled factors of those ranks to `energies`."""
    for number in tiles(len(particles.x)):
        tile = open_tile(particles, number)
        for which in range(len(calls.rows)):
            if first <= calls.rows[which, CALL_RANK] < stop:
                call_lanes(calls, which, frame, tile.x, 1.0, draw_key(0, 0), tile.doubles, tile.x[:0])
                for row in range(2):
                    for lane in lanes():
                        energies[number, row, lane] += tile.doubles[row, lane]


@kernel
def weigh(energies: Array, beta: float, penalty: float, log_weights: Array) -> None:
    """Multiply each particle's weight by exp(beta * finite log weight + penalty * violations)."""
    for number in tiles(len(energies)):
        for lane in lanes():
            log_weights[number, lane] += beta * energies[number, 0, lane] + larger(
                penalty * energies[number, 1, lane], HARD
            )
