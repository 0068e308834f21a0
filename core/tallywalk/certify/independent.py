"""The `independent` engine: fresh chains for every ratio, and the median of a few such products.

It is certified where `textbook` proves sizes that are affordable, or that `--certify` insists on. Otherwise the chains
are measured, and the interval comes from the spread of 32 or more replicas.
"""

import math
from collections.abc import Generator
from dataclasses import replace
from itertools import count

import numpy as np

from tallywalk.budget import WORK_PER_SECOND
from tallywalk.certify.textbook import theorem_for
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import FORBID, Level
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive
from tallywalk.paths.add_constraints import AddConstraints
from tallywalk.paths.burn_in import BurnIn, Start, plan_start, remembered_stage, scattered_starts
from tallywalk.paths.choices import stages_of
from tallywalk.paths.fresh import fresh_path, replicas_for
from tallywalk.paths.replicas import Replicas
from tallywalk.paths.stages import ExactStart, Stages
from tallywalk.paths.tempering import LevelStages
from tallywalk.sampling.rivals import Rivals, require_precision
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING
from tallywalk.wording import duration


def start(part: Part, query: Query) -> Turns:
    require_precision(part, query)
    query = replace(query, reduction="add_constraints") if query.reduction == "auto" else query
    try:
        yield (yield from _certified(part, query))
    except Inconclusive as obstacle:
        if query.guarantee == "certified":
            raise Inconclusive(f"cannot certify independent samples: {obstacle}") from None
        note = f"This is not certified: {obstacle}."
        yield from (replace(evidence, notes=(note,)) for evidence in _empirical(part, query))


engine = Engine(start, "empirical", ("z",), "independent")
certified_engine = replace(engine, guarantee="certified")


def _certified(part: Part, query: Query) -> Generator[Evidence, None, Evidence]:
    """Each factor is switched on in one step, as in the textbooks."""
    if query.reduction != "add_constraints":
        raise Inconclusive(f"no mixing time is proved for the stages of {query.reduction}")
    factors, epsilon = AddConstraints(part, query), query.epsilon
    levels = [Level(stop - 1, stop, 1.0, FORBID) for stop in factors.groups]
    stages, theorem = LevelStages(factors.chain, levels, list(factors.groups.values())), theorem_for(factors.chain)
    sizes = theorem.sizes(epsilon, query.delta, query.options_of("independent"))
    moves = _moves(stages, 0, sizes.steps)
    steps = sizes.runs * sizes.samples * (len(stages.inverted) - 1) * moves
    if (work := steps * factors.chain.work) > 3 * TUNING.cheap_work and query.guarantee != "certified":
        raise Inconclusive(f"the theorem needs {steps:.2g} steps, {duration(work)} of one core")
    states = scattered_starts(part.model, part, part.generator("starts"), query.initial)
    starts: list[Start] = [BurnIn(stages, stage, states, moves) for stage in range(len(stages.inverted))]
    starts[0] = ExactStart(factors.target)
    median = _median((yield from _sample(part, query, stages, starts, sizes.runs, sizes.samples, "theorem")), False)
    if median.log_z is None:
        raise Inconclusive("no solution seen at one of the ratios")
    interval = median.log_z - math.log1p(epsilon), median.log_z - math.log1p(-epsilon)
    basis = f"{theorem}; {_sizes_text(sizes.runs, sizes.samples)}, of {sizes.steps:,} steps each"
    return replace(median, guarantee="certified", interval=interval, basis=basis)


def _empirical(part: Part, query: Query) -> Turns:
    """Each try is a pilot for the next, until the chains have mixed and the interval is narrow."""
    given, stages, rivals = query.options_of("independent"), stages_of(part, query), Rivals(part, query)
    yield Evidence(plan=stages.labels, reduction=query.reduction)
    starts = []
    for ratio, inverted in enumerate(stages.inverted):
        part.clock.report("measuring the chains", ratio / len(stages.inverted))
        moves = _moves(stages, ratio + inverted, given.get("steps", 0))
        starts.append(plan_start(stages, ratio + inverted, part, query, moves))
    runs, samples = given.get("median_of", 1), given.get("samples", TUNING.first_look * LANES)
    patience, refutations = 1, 0
    for number in count():
        longer = [replace(one, moves=patience * one.moves) if isinstance(one, BurnIn) else one for one in starts]
        found = yield from _sample(part, query, stages, longer, runs, samples, number)
        if label := remembered_stage(found[0]):
            if "steps" in given or (patience := 2 * patience) > TUNING.growth**2:
                advice = "; raise `steps` or leave it out" * ("steps" in given)
                raise Inconclusive(f"the chain has not mixed: at '{label}' the ratio depends on the start{advice}")
            continue
        estimate = replace(
            _median(found, True), basis=f"{found[0].count} independent groups; {_sizes_text(runs, samples)}"
        )
        low, high = estimate.interval or (0.0, math.inf)
        if (excess := (high - low) / 2 / math.log1p(query.epsilon)) <= 1:
            yield (yield from rivals.challenge(estimate, forward=False))
            if (refutations := refutations + 1) > TUNING.retries:
                return
            continue
        yield estimate
        needed = math.ceil(samples * (1.5 * excess**2 if estimate.interval else TUNING.growth))
        if "samples" in given:
            raise Inconclusive(f"the interval is wider than epsilon; it needs about {needed:.2g} samples a ratio")
        samples = needed


def _sample(
    part: Part, query: Query, stages: Stages, starts: list[Start], runs: int, samples: int, purpose: object
) -> Generator[Evidence, None, list[Replicas]]:
    path, replicas = fresh_path(stages, starts, samples), replicas_for(samples)
    work, moves = runs * replicas * path.work(query.device), [start.moves for start in starts]
    yield Evidence(forecast=work, decisive=True, plan=stages.labels, reduction=query.reduction)
    part.clock.announce(
        f"Sampling {len(starts):,} ratios; {_sizes_text(runs, samples)}, of up to {max(moves):,} moves: "
        f"{runs * samples * sum(moves):.2g} steps, roughly {work / WORK_PER_SECOND:.2g} s of one core."
    )
    activity = f"counting by {query.reduction}"
    return [Replicas(path, part, query, "fresh", purpose, run).extend(replicas, activity) for run in range(runs)]


def _median(runs: list[Replicas], corrected: bool) -> Evidence:
    """The middle run, or the lower of two. The theorem is about plain products, not those `corrected` for bias."""
    for run in runs:
        if not corrected and run.summary.log_mean > -math.inf:
            run.pool(corrected=False)
    middle = sorted(runs, key=lambda run: run.summary.log_mean)[(len(runs) - 1) // 2]
    estimate, query = middle.evidence(middle.query.reduction, ""), middle.query
    if estimate.log_z is None or estimate.interval is None:
        return estimate
    # A median's variance is at most pi / 2 times that of the mean. Too few samples can miss a part entirely.
    spread = math.sqrt(
        np.mean([run.half_widths(query.delta)[-1] ** 2 for run in runs]) * min(1, math.pi / 2 / len(runs))
    )
    half_width = max(spread, math.log(2 / query.delta) / (middle.count * middle.path.particles))
    return replace(estimate, interval=(estimate.log_z - half_width, estimate.log_z + half_width))


def _moves(stages: Stages, stage: int, steps: int) -> int:
    """A step is a sweep under systematic scan. Under random scan, it is one move that the chain does not sit out."""
    chain = stages.chain(stage)
    if chain.proposal.scan == "systematic":
        return steps * chain.sweep
    return math.ceil(steps * (1 - chain.proposal.lazy) / ((1 - chain.scan.lazy) * (1 - chain.scan.thinning)) - 1e-6)


def _sizes_text(runs: int, samples: int) -> str:
    return f"{f'the median of {runs} runs, with ' if runs > 1 else ''}{samples:,} fresh chains for each ratio"
