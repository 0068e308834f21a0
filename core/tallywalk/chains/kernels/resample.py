"""Systematic resampling within each replica. Survivors keep their places, so copying needs no second buffer."""

import math

from tallywalk.chains.kernels.arithmetic import draw_key, exp32, key_uniform, larger
from tallywalk.chains.kernels.lanes import (
    LANES,
    dealt,
    f32,
    f64,
    lanes,
    leads,
    portion,
    replicas,
    team_largest,
    team_sum,
    team_sum_before,
    tiles,
    u64,
    wait_for_team,
)
from tallywalk.chains.kernels.layout import HARD
from tallywalk.jit import kernel, shared
from tallywalk.model.factors import Array

# What is known of each replica: the log of what resampling has taken out of its weights, ln Z so far, the summed
# relative variances of the weights at its resamplings, that of the weights now, and whether rows need copying.
BANKED, LOG_Z, SPENT_VARIANCE, VARIANCE, RESAMPLED = range(5)
VARIANCE_LIMIT = 0.33  # resample when the effective population falls below three quarters
COPY = 2**32  # shares of a copy are whole numbers out of this, so that their sums are exact in any order


@shared
def survey(log_weights: Array, weights: Array, account: Array) -> float:
    """Update one replica's account, fill `weights` relative to the largest, and return their sum."""
    count = len(log_weights)
    # Four running values hide the latency of each addition.
    a = b = c = d = log_weights[0]
    for k in dealt(count // 4):
        a, b = larger(a, log_weights[4 * k]), larger(b, log_weights[4 * k + 1])
        c, d = larger(c, log_weights[4 * k + 2]), larger(d, log_weights[4 * k + 3])
    peak = team_largest(larger(larger(a, b), larger(c, d)))
    if peak < HARD / 2:
        if leads():
            account[BANKED], account[LOG_Z], account[VARIANCE] = -math.inf, -math.inf, 0.0
        return 0.0
    for k in dealt(count):
        weights[k] = exp32(f32(log_weights[k] - peak))
    wait_for_team()
    total = squares = 0.0
    for k in dealt(count // 4):
        p, q, r, s = weights[4 * k], weights[4 * k + 1], weights[4 * k + 2], weights[4 * k + 3]
        total += (f64(p) + f64(q)) + (f64(r) + f64(s))
        squares += (p * p + q * q) + (r * r + s * s)
    total, squares = team_sum(total), team_sum(squares)
    if leads():
        account[LOG_Z] = account[BANKED] + peak + math.log(total / count)
        account[VARIANCE] = count * squares / total**2 - 1
    return total


@kernel
def choose_parents(
    log_weights: Array, weights: Array, accounts: Array, limit: float, seed: int, parents: Array, donors: Array
) -> None:
    """Resample each replica whose weights' relative variance passes `limit`. Arrays are [replica, particle].

    A particle's expected number of copies is proportional to its weight. Updates every array; `donors` is scratch.
    """
    for replica in replicas(len(accounts)):
        account, shares = accounts[replica], weights[replica]
        total = survey(log_weights[replica], shares, account)
        if leads():
            account[RESAMPLED] = total > 0 and account[VARIANCE] > limit
            if account[RESAMPLED]:
                account[SPENT_VARIANCE] += account[VARIANCE]
                account[BANKED], account[VARIANCE] = account[LOG_Z], 0.0
        wait_for_team()
        if account[RESAMPLED]:
            _fill_vacancies(shares, total, key_uniform(draw_key(seed, replica)), parents[replica], donors[replica])
            for k in dealt(len(shares)):
                log_weights[replica, k] = 0.0


@shared
def _fill_vacancies(shares: Array, total: float, uniform: float, parents: Array, donors: Array) -> None:
    """The n-th particle to get no copy takes the n-th spare copy. `shares` ends as the numbers of copies."""
    count, mine = len(shares), portion(len(shares))
    scale, mass = count * (COPY + 2.0) / total, 0  # the 2 outweighs rounding down, so that every place is filled
    for k in mine:
        mass += int(f64(shares[k]) * scale)
    running = int(uniform * COPY) + team_sum_before(mass)
    placed, vacant = min(running // COPY, count), 0
    excess = placed - mine.start  # spare copies less vacancies, in earlier portions
    for k in mine:
        running += int(f64(shares[k]) * scale)
        copies = min(running // COPY, count) - placed
        shares[k], placed, vacant = copies, placed + copies, vacant + int(copies == 0)
    vacancy = team_sum_before(vacant)
    spare = vacancy + excess
    for k in mine:
        for _ in range(1, int(shares[k])):
            donors[spare] = k
            spare += 1
    wait_for_team()
    for k in mine:
        donor, empty = int(donors[vacancy]), shares[k] == 0
        parents[k] = donor if empty else k
        vacancy += int(empty)


@kernel
def copy_rows(array: Array, flat: Array, rows: Array, parents: Array, accounts: Array, sources: Array) -> None:
    """Give each particle its parent's `rows` of `array[tile, row, lane]`. `flat` is a flat view of `array`."""
    tiles_each, tile_size = len(array) // len(accounts), array.shape[1] * LANES
    for tile in tiles(len(array)):
        replica, within = divmod(tile, tiles_each)
        if not accounts[replica, RESAMPLED]:
            continue
        source = sources[tile]
        for lane in lanes():
            parent = parents[replica, within * LANES + lane]
            source[lane] = (tile - within + parent // LANES) * tile_size + parent % LANES
        for row in rows:
            out, start = array[tile, row], u64(row * LANES)
            for lane in lanes():
                out[lane] = flat[start + source[lane]]


@kernel
def trace_rows(x: Array, flat: Array, rows: Array, since: Array, ancestors: Array, found: Array, write: bool) -> None:
    """Read `rows` from each particle's ancestors into `found` or, with `write`, put what was found into x.

    `ancestors[tile, since[k], lane]` is where in `flat` the first row of the ancestor is, for row k.
    """
    for tile in tiles(len(x)):
        for k in range(len(rows)):
            own, held, source, start = x[tile, rows[k]], found[tile, k], ancestors[tile, since[k]], rows[k] * LANES
            if write:
                for lane in lanes():
                    own[lane] = held[lane]
            else:
                for lane in lanes():
                    held[lane] = flat[u64(start + source[lane])]
