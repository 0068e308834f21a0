"""Bounded weights: importance sampling from weighted mini-buckets, whose weights W never pass their upper bound U.

Variables join as in `add_variables`, with a Hölder exponent of 1 and no resampling. Each step's normaliser is then at
most 1, so Y = W / U lies in [0, 1] and has mean Z / U (after Liu, Fisher and Ihler 2015). Bets on Y bound Z from both
sides, and a trial that is accepted with chance Y is a perfect sample.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from tallywalk.certify.choice import has_sampler
from tallywalk.certify.gamma_scheme import rejection_for
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.kernels.layout import HARD
from tallywalk.chains.population import Population, Shape
from tallywalk.clock import Clock
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive
from tallywalk.lookahead.mini_buckets import ENTRY_WORK, eliminate
from tallywalk.model.buckets import BucketTree
from tallywalk.model.factors import Array
from tallywalk.paths.joining import JoinPlan, plan_joining
from tallywalk.result import Check, Stage
from tallywalk.sampling.rivals import require_precision
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part, generator
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import Bets, Summary, summarise
from tallywalk.tuning import TUNING
from tallywalk.wording import duration

NAME = "bounded weights"
BATCH_WORK, TRIAL_WORK = 4e6, 40.0  # the second is for what is done with a weight
PILOT_BATCHES = (2, 64)  # for each i-bound, and before giving up
UNTRIED = Summary(-math.inf, math.inf, 0)


@dataclass(frozen=True, eq=False)
class Trials:
    """A proposal, and what its `pilot` made of Y. `log_bound` is ln U, with the allowance for rounding."""

    plan: JoinPlan
    shape: Shape
    log_bound: float
    kept: int  # variables, of each accepted trial
    pilot: Summary = UNTRIED

    @staticmethod
    def of(part: Part, query: Query, tree: BucketTree) -> "Trials":
        """Sums only rule out values, and give their weights at their last terms."""
        query.budget.record(1e6 + ENTRY_WORK * tree.entries)
        steps, whole = eliminate(part.lifted, tree, None, 1.0, part.clock), query.reads_states
        plan = plan_joining(
            part.lifted, tree, steps, None, np.zeros(len(part.model.sums)), {}, None if whole else tree.order[:0]
        )
        shape = Shape.of(part.lifted.model)._replace(rows=int(plan.joining.rows.max()) + 1)
        log_bound = steps.log_constant + part.rounding if plan.log_constant > -math.inf else -math.inf
        return Trials(plan, shape, log_bound, whole * part.model.variable_count)

    def batch(self, stream: tuple, number: int, clock: Clock) -> tuple[Array, Array]:
        """ln Y for each trial, and the accepted states. `join` never resamples between two marks."""
        plan, rng, work = self.plan, generator(*stream, number), LANES * (self.plan.work + TRIAL_WORK)
        population = Population(self.shape, math.ceil(BATCH_WORK / work), rng, clock)
        for marks in pairwise(np.linspace(0, len(plan.order), 1 + math.ceil(work / BATCH_WORK), dtype=np.int64)):
            population.join(plan.joining, np.array(marks), 0, 1, np.zeros((1, 1)))
        log_ys = population.log_weights()[0] + (plan.log_constant - self.log_bound)
        log_ys = np.where(log_ys > HARD / 2, np.minimum(log_ys, 0), -np.inf)
        accepted = np.flatnonzero(log_ys > -rng.exponential(size=len(log_ys))) if self.kept else np.arange(0)
        return log_ys, population.particles.x[accepted // LANES, : self.kept, accepted % LANES]

    def batches(self, query: Query, stream: tuple, numbers: range) -> Iterator[tuple[Array, Array]]:
        for log_ys, states in query.runner.map(partial(self.batch, stream), numbers, BATCH_WORK):
            query.budget.record(len(log_ys) * (self.plan.work + TRIAL_WORK), len(log_ys) * len(self.plan.order))
            yield log_ys, states

    def piloted(self, part: Part, query: Query, batches: int) -> "Trials":
        tried = self.batches(query, (part.seed, NAME, "pilot"), range(batches))
        return replace(self, pilot=summarise(np.concatenate([log_ys for log_ys, _ in tried])))

    def forecast(self, query: Query) -> float:
        """The work of an answer, if the pilot is right."""
        if self.pilot.log_mean < -100:
            return math.inf
        needed = 0 if query.samples else Bets(self.pilot, query.epsilon, query.delta).needed
        return max(needed, query.samples * math.exp(-self.pilot.log_mean)) * (self.plan.work + TRIAL_WORK)

    def outlook(self, query: Query) -> Evidence:
        """What the pilot says, for a run that ends without an answer."""
        if (log_mean := self.pilot.log_mean) == -math.inf:
            return Evidence(doubt=f"{NAME} found no valid state in {self.pilot.count:,} trials")
        cost = f"{duration(work)} of one core" if (work := self.forecast(query)) < 1e17 else "years"
        doubt = f"{NAME} would take {cost}, as their upper bound is about exp({-log_mean:.1f}) times Z"
        return Evidence(log_z=self.log_bound + log_mean, doubt=doubt)


def start(part: Part, query: Query) -> Turns:
    """It answers only where no other certified engine does, since delta cannot be spent twice."""
    if part.model.compiled or has_sampler(part, bool(query.samples)) or (not query.samples and rejection_for(part)):
        return
    if not query.samples:
        require_precision(part, replace(query, epsilon=query.epsilon / 2))
    trials = yield from _cheapest(part, query)
    bets, log_u, wanted = Bets(trials.pilot, query.epsilon, query.delta), trials.log_bound, query.samples
    below, above = math.log1p(-query.epsilon), math.log1p(query.epsilon)
    evidence, accepted, done, work = trials.outlook(query), [], 0, trials.forecast(query)
    is_narrow, missing = False, wanted
    while missing > 0 or not (query.samples or is_narrow):
        numbers = range(done, done := done + 1 + done // 8)
        yield replace(evidence, forecast=len(numbers) * BATCH_WORK)
        for log_ys, states in trials.batches(query, (part.seed, NAME), numbers):
            bets.settle(np.exp(log_ys))
            accepted += [states] * (missing >= 0)
            missing -= len(states)
        part.clock.report("sampling" if query.samples else "certifying", min(1, done * BATCH_WORK / work))
        low, log_z, high = (log_u + bets.log_range + [-part.rounding, 0, part.rounding]).tolist()
        is_narrow = 0 <= (high := min(high, log_u)) - low <= above - below
        bounds = Check(NAME, "lower", low, risk=query.delta / 2), Check(NAME, "upper", high, risk=query.delta / 2)
        evidence = replace(evidence, log_z=log_z if log_z > -math.inf else None, bounds=() if query.samples else bounds)
    source = f"{bets.count:,} trials from weighted mini-buckets, whose weights are at most their bound U (Hölder)"
    states = np.concatenate(accepted)[:wanted]
    if query.samples:
        yield Evidence("certified", basis=f"perfect samples, by rejection among {source}", states=states)
        return
    log_z = min(max(log_z, high + below), low + above)  # within epsilon of both ends
    stages = Stage("the upper bound U", log_u), Stage("the mean weight over U", log_z - log_u)
    basis = f"Ville's inequality on {source}; U / Z is about {math.exp(log_u - log_z):.3g}"
    yield Evidence("certified", log_z, (low, high), bounds, basis, stages=stages, estimator=NAME)


engine = Engine(start, "certified", ("z", "samples"))


def _cheapest(part: Part, query: Query) -> Generator[Evidence, None, Trials]:
    """The i-bound grows while larger tables would cost less than half of the trials that they might save."""
    i_bound, trees = TUNING.first_i_bound, [part.tree(order, TUNING.first_i_bound) for order in part.orders.values()]
    tried, outlook = list[Trials](), Evidence()
    while trees:
        for tree in trees:
            yield replace(outlook, forecast=ENTRY_WORK * tree.entries)
            tried.append(Trials.of(part, query, tree))
            yield replace(outlook, bounds=(Check("weighted mini-buckets", "upper", tried[-1].log_bound),))
            tried = [min(tried, key=lambda one: one.log_bound + math.log(one.plan.work + TRIAL_WORK))]
        best, i_bound = tried[0].piloted(part, query, PILOT_BATCHES[0]), 4 * i_bound
        outlook = best.outlook(query)
        most = min(TUNING.most_entries, min(best.forecast(query), query.budget.left) / ENTRY_WORK / 2)
        orders = part.orders.values() if i_bound <= most and all(tree.splits for tree in trees) else ()
        trees = [tree for order in orders if (tree := part.tree(order, i_bound)).entries <= most]
        fewest = min(trees, key=lambda tree: tree.splits, default=None)
        trees = [tree for tree in trees if tree is fewest or tree.order is best.plan.order]
    if best.forecast(query) >= query.budget.left:
        best = best.piloted(part, query, PILOT_BATCHES[1])
        if best.forecast(query) >= query.budget.left:
            raise Inconclusive(best.outlook(query).doubt)
    return best
