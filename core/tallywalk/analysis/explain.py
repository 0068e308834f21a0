"""What a spec compiles to, and how `count` would go about it. The pilots are the ones that `count` runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tallywalk.analysis.inventory import chain_lines, factor_lines, variable_lines
from tallywalk.analysis.starting import opened
from tallywalk.clock import Progress, Stopped
from tallywalk.compiler.spec import Spec
from tallywalk.counting import Ground
from tallywalk.estimators.job import Job
from tallywalk.estimators.pilot import Pilot
from tallywalk.estimators.race import Race
from tallywalk.estimators.shortcuts import Shortcuts, Solved
from tallywalk.exact import DEFAULT_BUDGET, Exact, estimate_work
from tallywalk.model import Model
from tallywalk.model.simplify import components
from tallywalk.options import TIME_LIMIT, CountOptions, chosen_seed
from tallywalk.reductions.context import Context
from tallywalk.reductions.routes import FORWARD
from tallywalk.wording import counted, table

WORK_PER_SECOND = 1e9
QUICK_WORK = 5e9  # of an exact count
PILOT_BUDGET = 1e10
IDLE_PILOT_BUDGET = 2e8  # where the answer is exact, and the pilots are only for show
SHOWN_STAGES = 4  # at each end


@dataclass(frozen=True)
class Trial:
    """One route's pilot runs: the variance of a replica's ln Z, and the seconds that a main run would take."""

    route: str
    variance: float
    seconds: float
    verdict: str


@dataclass(frozen=True)
class Method:
    """How `count` would work. `stopped` says that the time limit or Ctrl-C cut the pilots short."""

    summary: tuple[str, ...]
    stages: Sequence[str] = ()
    trials: tuple[Trial, ...] = ()
    stopped: bool = False


@dataclass(frozen=True)
class Explanation:
    """`exact_work` is about the nanoseconds that `exact` needs, or inf where that cannot be foreseen."""

    name: str
    variables: tuple[str, ...]
    factors: tuple[str, ...]
    chain: tuple[str, ...]
    method: Method
    exact_work: float

    def __str__(self) -> str:
        sections = {
            "Variables": self.variables,
            "Factors": self.factors,
            "Chain": self.chain,
            "Method": (*self.method.summary, *_trial_lines(self.method.trials)),
            "Stages": _stage_lines(self.method.stages),
            "Exact counting": (exact_outlook(self.exact_work),),
        }
        blocks = ("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)
        return "\n\n".join([self.name, *blocks])


def explain(
    spec: Spec,
    ground: Ground,
    *,
    seed: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    reduction: str | None = None,
    chain: str | None = None,
    time_limit: float = TIME_LIMIT,
    progress: Progress | None = None,
) -> Explanation:
    """If time runs out during the pilots, they are shown as they stand. Before that, it raises `Inconclusive`."""
    options = CountOptions(epsilon, delta, chosen_seed(seed), reduction, chain, time_limit=time_limit)
    with opened(spec, ground, options, progress) as job:
        model = job.grounded.model
        exact_work = estimate_work(model)
        method = _method(job)
    moves = chain_lines(model, job.context.proposal)
    return Explanation(spec.name, variable_lines(model), factor_lines(job.grounded), moves, method, exact_work)


def exact_outlook(work: float) -> str:
    if work == math.inf:
        return "No exact method of known cost is within reach. `exact` may still succeed if few states are valid."
    if work > DEFAULT_BUDGET:
        return f"`exact` would probably refuse: it needs {_duration(work / WORK_PER_SECOND)}."
    verdict = "would be quick" if work <= QUICK_WORK else "is within reach"
    return f"`exact` {verdict}: {_duration(work / WORK_PER_SECOND)}."


def _method(job: Job) -> Method:
    if not job.context.model.variable_count or job.context.lifted.log_constant == -math.inf:
        return Method(("`count` would answer exactly: there is nothing to sample.",))
    if job.estimator == "naive":
        return Method(("The estimator is naive: plain Monte Carlo over all assignments, with no chain or stages.",))
    if job.estimator == "independent":
        from tallywalk.ladder_estimators.independent import IndependentEstimator

        estimator = IndependentEstimator(job, certify=False)
        summary = f"The estimator is independent: fresh samples for each ratio of the reduction {estimator.reduction}."
        return Method((summary,), estimator.ladder.labels)
    if job.reduction not in FORWARD:
        from tallywalk.ladder_estimators.pooled import declared_ladder

        return Method((f"Particles walk the stages of the reduction {job.reduction}.",), declared_ladder(job).labels)
    return _forward(job)


def _forward(job: Job) -> Method:
    context, lines = job.context, list[str]()
    shortcuts = Shortcuts(context, job.names_method)
    exact = None if job.names_method else _solution(shortcuts.attempt)
    if not (exact or job.names_method or job.observables) and len(parts := _parts(context.model)) > 1:
        context = replace(context, model=max(parts, key=lambda part: part.factor_count))
        shortcuts = Shortcuts(context, only_zero=False)
        lines.append(f"The model has {len(parts):,} independent parts, counted apart. What follows is for the largest.")
    method, exact = _race(job, context, shortcuts, exact)
    if exact:
        after = " It would still sample, for the observables." if job.observables else ""
        subject = "count that part" if lines else "answer"
        lines.append(f"`count` would {subject} exactly, by {exact.method}.{after}")
    return replace(method, summary=(*lines, *method.summary))


def _parts(model: Model) -> list[Model]:
    return [part for _, part in components(model)]


def _solution(attempt: Callable[[], None]) -> Exact | None:
    try:
        attempt()
    except Solved as solved:
        return solved.exact
    return None


def _race(job: Job, context: Context, shortcuts: Shortcuts, exact: Exact | None) -> tuple[Method, Exact | None]:
    """The pilots, and the exact answer if one was known or turned up among them."""
    if exact and exact.log_z == -math.inf:
        return Method(()), exact
    race, stopped = Race(context, job.runner, job.reduction, job.epsilon, job.delta), ""
    try:
        if exact:
            race.run(IDLE_PILOT_BUDGET)
        else:
            race.run(PILOT_BUDGET, shortcuts)
    except Solved as solved:
        exact = solved.exact
    except (Stopped, KeyboardInterrupt) as stop:
        stopped = str(stop) or "interrupted"
    leader = race.leader()
    stages: Sequence[str] = ()
    if leader:
        schedule = leader.route.schedule(leader.effort)
        opening = "To sample, it would take" if exact else "`count` would take"
        moves = f"Between stages the particles move by {schedule.chain}." if schedule.chain else "It needs no chain."
        summary = [f"{opening} {leader.name}.", f"That is the most efficient route whose pilots were steady. {moves}"]
        stages = schedule.labels
    else:
        summary = ["No route was steady in these pilots." + ("" if exact else " `count` would try for longer.")]
    cut = f", cut short ({stopped})" if stopped else ""
    summary.append(
        f"Pilots for {job.reduction} at epsilon {job.epsilon:g}, delta {job.delta:g}, seed {job.context.seed}{cut}:"
    )
    trials = tuple(_trial(race, pilot, leader) for pilot in race.pilots)
    return Method(tuple(summary), stages, trials, bool(stopped)), exact


def _trial(race: Race, pilot: Pilot, leader: Pilot | None) -> Trial:
    if pilot is leader:
        verdict = "chosen"
    elif pilot.refutations:
        verdict = "refuted: below another route"
    elif pilot.settled:
        verdict = "less efficient"
    elif pilot.exhausted:
        verdict = "too large"
    elif not pilot.effort:
        verdict = "not tried"
    else:
        verdict = "too noisy so far" if math.isfinite(pilot.variance) else "too few solutions seen"
    return Trial(pilot.name, pilot.variance, race.cost(pilot) / WORK_PER_SECOND, verdict)


def _trial_lines(trials: Sequence[Trial]) -> list[str]:
    rows = [
        (trial.verdict, f"{trial.variance:.3g}", _duration(trial.seconds), trial.route)
        if math.isfinite(trial.variance)
        else (trial.verdict, "-", "-", trial.route)
        for trial in trials
    ]
    return table([("verdict", "variance", "cost on one core", "route"), *rows]) if rows else []


def _stage_lines(stages: Sequence[str]) -> list[str]:
    rows = [(f"{number:,}", label) for number, label in enumerate(stages, 1)]
    if len(rows) > 2 * SHOWN_STAGES + 1:
        rows[SHOWN_STAGES:-SHOWN_STAGES] = [("...", "")]
    return [f"Z is a product over {counted(len(stages), 'stage')}.", *table(rows)] if rows else []


def _duration(seconds: float) -> str:
    if seconds < 0.01:
        return "under 0.01 s"
    return f"about {seconds:.2g} s" if seconds < 10 else f"about {float(f'{seconds:.2g}'):,.0f} s"
