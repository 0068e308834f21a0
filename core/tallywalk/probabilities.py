"""The chance of an event is a ratio of two counts, so it is as good however rare the event is."""

import math
from dataclasses import replace

from tallywalk.budget import Budget
from tallywalk.compiler.grounding.ground import Event
from tallywalk.model import Model
from tallywalk.result import Probability, Result
from tallywalk.solver.answer import STRONGEST_FIRST, result_of
from tallywalk.solver.part import generator
from tallywalk.solver.query import Query
from tallywalk.solver.turns import Solver
from tallywalk.tuning import TUNING


def for_divisor(query: Query) -> Query:
    """Each count gets half of a ratio's error. Empirical errors add in squares, and certified ones simply add."""
    if query.guarantee == "certified":
        return replace(query, epsilon=query.epsilon / (2 + query.epsilon), delta=query.delta / 2)
    return replace(query, epsilon=math.expm1(math.log1p(query.epsilon) / math.sqrt(2)))


def with_probability(result: Result, name: str, model: Model, event: Event, query: Query) -> Result:
    """`result` has the Z of `model`."""
    own = replace(query.unconstrained("auto"), seed=int(generator(query.seed, "event", name).integers(2**62)))
    own, in_squares = own if result.guarantee == "exact" else for_divisor(own), query.guarantee == "empirical"
    chance = None
    if event.opposite and query.guarantee != "certified":  # which would be a second chance to be wrong
        budget = Budget(TUNING.cheap_work * TUNING.growth, query.budget.clock)
        without = result_of(Solver(model.times(event.opposite), replace(own, budget=budget)).solve())
        chance = _complement(_ratio(without, result, in_squares), query) if without.status == "ok" else None
    if chance is None:
        within = result_of(Solver(model.times(event.within), own).solve())
        if within.status != "ok" and result.status == "ok":
            result = replace(result, status="inconclusive", reason=f"for the probability {name}, {within.reason}")
        chance = _ratio(within, result, in_squares)
    return replace(result, probabilities={**result.probabilities, name: chance}, steps=query.budget.steps)


def _complement(opposite: Probability, query: Query) -> Probability | None:
    """Only where the subtraction loses nothing: an exact chance keeps most digits, and another is within epsilon."""
    ends = opposite.log_p, opposite.log_p_high, opposite.log_p_low
    p, low, high = (-math.expm1(end or 0.0) for end in ends)
    if low < 1e-3 or max(high / p, p / low) > 1 + query.epsilon:
        return None
    return Probability(math.log(p), math.log(low), math.log(high), opposite.guarantee)


def _ratio(within: Result, whole: Result, in_squares: bool) -> Probability:
    guarantee = max(within.guarantee, whole.guarantee, key=STRONGEST_FIRST.index)
    if within.log_z is None or within.log_z == -math.inf:
        return Probability(within.log_z, within.log_z, within.log_z, within.guarantee)
    log_p = within.log_z - (whole.log_z or 0.0)
    (below, above), (whole_below, whole_above) = _reaches(within), _reaches(whole)
    add = math.hypot if in_squares else lambda a, b: a + b
    low, high = log_p - add(below, whole_above), log_p + add(above, whole_below)
    return Probability(min(log_p, 0.0), min(low, 0.0), min(high, 0.0), guarantee)


def _reaches(result: Result) -> tuple[float, float]:
    log_z, (low, high) = result.log_z or 0.0, result.interval
    return math.inf if low is None else log_z - low, math.inf if high is None else high - log_z
