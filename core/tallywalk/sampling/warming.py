"""A cold start. Runs that grow from disorder can all miss an ordered phase, even one that no variable's value shows.

So the model is counted frozen, where order grows by itself, and is then warmed to the target. That is a forward path
too, and it stays in the ordered phase for as long as that lasts.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import FORBID, Level
from tallywalk.chains.moves import for_counting
from tallywalk.chains.population import population_at
from tallywalk.model import Model, Proposal
from tallywalk.model.factors import Array
from tallywalk.paths.add_variables import AddVariables
from tallywalk.solver.statistics import normalised
from tallywalk.tuning import TUNING


def log_heavier(guide: AddVariables, typical: Array, work: float) -> Iterator[tuple[float, bool]]:
    """Estimates of ln Z over the states that outweigh all the `typical` ones, from runs of about that much work.

    Each comes with whether the run ended in another phase: with a gap between its weights and theirs.
    """
    part, query, model = guide.part, guide.query.narrowed(()), guide.part.model
    if not (coldest := _freezing_power(model)) or not len(typical):
        return
    frozen = part.narrowed(_raised(model, coldest), "frozen")
    # Frozen, Sums that share variables would count their evidence many times over.
    sum_power = 0.0 if part.sums_overlap and not part.is_stratum else guide.sum_power
    candidate = replace(guide, part=frozen, query=query, i_bound=TUNING.first_i_bound, sum_power=sum_power)
    query.budget.record(sum(candidate.first_work))
    path, target = candidate.with_states(1), part.target
    chain, rng = Chain(target, for_counting(model, Proposal())), part.generator("warming")
    stage_work = LANES * (chain.sweep * chain.work + target.measure_work) + 1e5
    least_fall = coldest ** (1 / max(TUNING.first_look, work / stage_work))
    log_base = path.log_base + target.log_constant - frozen.target.log_constant  # as the Target scales its factors
    log_typical = model.log_weights(typical)
    log_heaviest, gap = float(log_typical.max()) + part.rounding, 2 * float(log_typical.std())
    while (grown := path.segments[0].walk(rng, part.clock, query.device).population).log_z()[0] > -math.inf:
        states = grown.pick(np.array([LANES]), np.arange(model.variable_count), rng)
        population, power = population_at(target, states, 1, rng, part.clock), coldest
        while power > 1:
            population.measure(target, 0, target.full.stop)
            by_spread = power - 0.7 / max(float(population.energies()[0].std()), 1e-9)
            lower = max(1.0, min(max(by_spread, 0.85 * power), power / least_fall))
            population.weigh(lower - power, FORBID)
            population.resample(limit=0.0)
            population.move(chain, Level(0, target.full.stop, power := lower, FORBID), chain.sweep)
            query.budget.record(stage_work)
        law, excesses = normalised(population.log_weights()[0]), model.log_weights(population.states()) - log_heaviest
        log_z = log_base + float(grown.log_z()[0] + population.log_z()[0])
        yield log_z + math.log(max(float(law @ (excesses > 0)), 1e-300)), bool(law @ (excesses > gap) > 0.5)


def _freezing_power(model: Model) -> float:
    """One at which a typical factor outweighs the number of values of a variable. 0 if no factor has weights."""
    if not all(call.factor.is_constraint for call in model.compiled):
        return 0.0
    tables = model.tables.wide
    sums = [own for factor in model.sums if (own := factor.log_weights) is not None]
    finite = (array[array > -np.inf] for array in (*tables.arrays, *sums))
    ranges = np.array([np.ptp(own) if len(own) else 0.0 for own in finite])
    ranges = np.append(ranges[tables.ids], ranges[len(tables.arrays) :])
    if not ranges.any():
        return 0.0
    power = (2 + math.log(model.sizes.max())) / float(np.median(ranges[ranges > 0]))
    return min(max(2.0, power), 2 + 1e4 / float(ranges.max()))  # the kernels' weights must stay in range


def _raised(model: Model, power: float) -> Model:
    """With each factor on several variables raised to that power."""
    wide, unary = model.tables.wide, model.tables.select(model.tables.arities == 1)
    tables = unary + replace(wide, arrays=tuple(power * array for array in wide.arrays))
    sums = (own if own.log_weights is None else replace(own, log_weights=power * own.log_weights) for own in model.sums)
    return replace(model, tables=tables, sums=tuple(sums))
