"""`optimize`: the best valid state that annealing finds, by log weight or by an observable."""

import math
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from tallywalk.analysis.annealing import Best, Cooling, anneal, exchanges, temperatures
from tallywalk.analysis.display import answer_html
from tallywalk.analysis.polishing import Polisher
from tallywalk.analysis.starting import NO_STATE, first_state, other_states
from tallywalk.analysis.states import StateJson, json_states, state_text
from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.moves import for_counting
from tallywalk.chains.target import Target
from tallywalk.clock import Clock, Stopped
from tallywalk.compiler.grounding import ground_objective
from tallywalk.errors import Inconclusive, SpecError
from tallywalk.exact.listing import list_states
from tallywalk.model import Model, PluginMove
from tallywalk.model.factors import Array
from tallywalk.result import finite_json
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.wording import counted

SCALE = 2.0**-30  # of an observable as a log weight, so that large profits stay within the limit on those
MOST_LISTED, LISTING_WORK = 20_000, 3e7
OTHER_STARTS = 7
START_WORK = 2e7
STEP_WORK = 1e5  # spent in Python
FIRST_STEPS = 200
FEWEST_STEPS = 20
LEAST_WORK = 1e9
MOST_WORK = 6e10


@dataclass(frozen=True)
class Optimum:
    """The best valid state seen. Only where `proved` is it known that none is better."""

    state: StateJson
    value: float
    objective: str
    direction: str
    proved: bool
    basis: str
    cooling: Cooling | None  # of the last round
    seed: int
    seconds: float

    def to_json(self) -> dict[str, Any]:
        return finite_json({"status": "ok", **asdict(self)})

    def __str__(self) -> str:
        extreme = "largest" if self.direction == "maximize" else "smallest"
        return "\n".join(
            [
                f"The {extreme} {self.objective} {'is' if self.proved else 'seen is'} {self.value:.12g}",
                f"State: {state_text(self.state)}",
                f"Method: {self.basis}." + ("" if self.proved else " A better state may exist."),
                f"Took {self.seconds:.2f} s" + ("." if self.proved else f", seed {self.seed}."),
            ]
        )

    def _repr_html_(self) -> str:
        return answer_html(str(self))


def optimize(
    whole: Part, query: Query, maximize: str | None, minimize: str | None, cooling: tuple[float, float, int] | None
) -> Optimum:
    if maximize is not None and minimize is not None:
        raise SpecError("give an observable to maximize or one to minimize, not both")
    assert query.spec
    schedule = None if cooling is None else _checked(cooling)
    name, sign = (minimize, -1.0) if minimize is not None else (maximize, 1.0)
    objective = whole.model if name is None else ground_objective(query.spec, name, sign * SCALE)
    evaluate = whole.model.log_weights if name is None else query.observables[name]
    listing = schedule is None or not objective.variable_count
    states = list_states(whole.model, whole.clock, MOST_LISTED, LISTING_WORK) if listing else None
    if proved := states is not None:
        basis = f"a list of the {counted(len(states), 'valid state')}"
    else:
        states, basis, schedule = _Rounds(whole, query, objective, 1.0 if name is None else SCALE).run(schedule)
    assert states is not None
    if not len(states):
        raise Inconclusive(NO_STATE)
    values = evaluate(states)
    best = int(np.argmax(sign * values))
    return Optimum(
        next(json_states(whole.model, states[best : best + 1])),
        float(values[best]),
        name or "log weight",
        "maximize" if sign > 0 else "minimize",
        proved,
        basis,
        schedule,
        whole.seed,
        whole.clock.seconds,
    )


def _checked(cooling: Any) -> Cooling:
    with suppress(TypeError, ValueError):
        start, end, steps = cooling
        if isinstance(start, Real) and isinstance(end, Real) and isinstance(steps, Integral):
            checked = Cooling(float(start), float(end), int(steps))
            if 1e-100 < checked.end <= checked.start < 1e100 and checked.steps >= 1:
                return checked
    hint = "The temperatures are positive, START is at least END, and STEPS is a whole number of at least 1."
    raise SpecError(f"cooling needs START, END and STEPS, not {cooling!r}", hint=hint)


class _Rounds:
    """Rounds of annealing runs, each twice as slow as the last, until one finds nothing better.

    `objective` has `scale` times the user's objective as its log weight. Each of `runs` is a chain, and the cost of
    a violation in units of the hot temperature.
    """

    def __init__(self, whole: Part, query: Query, objective: Model, scale: float) -> None:
        self.whole, self.runner, self.scale = whole, query.runner, scale
        proposal = query.proposal
        if objective is not whole.model and proposal.moves:  # a plugin's move may suit only the spec's own weights
            proposal = replace(
                proposal, moves=tuple(m for m in proposal.moves if not isinstance(m, PluginMove)) or None
            )
        proposal, swaps = for_counting(objective, proposal), exchanges(objective, whole.generator("exchanges"))
        self.chain = trading = Chain(Target(objective), proposal)
        if len(swaps.variables):
            trading = Chain(self.chain.target, replace(proposal, moves=(*(proposal.moves or ()), swaps), scan="random"))
        self.runs = [(self.chain, math.inf), (self.chain, 1.0), (trading, math.inf), (trading, 3.0)]
        self.starts = np.array([first_state(whole, query), *other_states(whole, OTHER_STARTS, START_WORK)])
        self.bests, self.polisher = [Best(state) for state in self.starts], Polisher(objective)
        per_particle = (
            self.chain.sweep * self.chain.work + trading.sweep * trading.work
        ) / 2 + self.chain.target.measure_work
        self.step_work = STEP_WORK + LANES * (per_particle + 3 * objective.variable_count)

    def run(self, given: Cooling | None) -> tuple[Array, str, Cooling]:
        """Valid states, the best among them; in words, what ran; and the last cooling schedule."""
        whole, runs = self.whole, len(self.runs)
        hot, cold, least = temperatures(self.chain, self.starts, whole.generator("probes"), whole.clock)
        steps = int(np.clip(MOST_WORK / (8 * runs * self.step_work), FEWEST_STEPS, FIRST_STEPS))
        if not least and not given:  # there is nothing to gain by cooling
            given = Cooling(1.0, 1.0, 1)
        cooling = given or Cooling(hot / self.scale, cold / self.scale, steps)
        spent, record, ending = 0.0, -math.inf, ""
        try:
            while True:
                start, end = (max(least, self.scale * temperature) for temperature in cooling[:2])
                self._round(Cooling(start, end, cooling.steps), hot, polishes=not given)
                spent += (work := runs * cooling.steps * self.step_work)
                earlier, record = record, max(best.score for best in self.bests)
                if given or spent + 2 * work > MOST_WORK or (record <= earlier + 1e-6 * cold and spent > LEAST_WORK):
                    break
                cooling = cooling._replace(steps=2 * cooling.steps)
        except (Stopped, KeyboardInterrupt) as stop:
            ending = f", cut short ({whole.clock.halt(stop)})"
        basis = (
            f"simulated annealing of {LANES} particles, {counted(len(self.bests) - len(self.starts), 'time')}; "
            f"last cooled from {cooling.start:.3g} to {cooling.end:.3g} in {counted(cooling.steps, 'sweep')}{ending}"
        )
        return np.array([best.state for best in self.bests]), basis, cooling

    def _round(self, cooling: Cooling, hot: float, polishes: bool) -> None:
        whole, first = self.whole, len(self.bests)
        self.bests += [Best(self.starts[0]) for _ in self.runs]

        def run(number: int, clock: Clock) -> None:
            rng = whole.generator("anneal", first + number)
            chain, strictness = self.runs[number]
            anneal(chain, cooling, hot * strictness, self.starts, best := self.bests[first + number], rng, clock)
            if polishes and best.score > -math.inf:
                polished = self.polisher.improve(
                    best.state, max(LEAST_WORK / 8, cooling.steps * self.step_work), rng, clock
                )
                before, after = self.polisher.model.log_weights(np.array([best.state, polished]))
                best.state, best.score = polished, best.score + float(after - before)

        activity = f"annealing in {counted(cooling.steps, 'sweep')}"
        whole.clock.report(activity, 0.0)
        for done, _ in enumerate(self.runner.map(run, range(len(self.runs)), self.step_work - STEP_WORK), 1):
            whole.clock.report(activity, done / len(self.runs))
