"""What a spec compiles to, and how `count` goes about it: the solver's own log, up to where a main run would begin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tallywalk.analysis.inventory import chain_lines, factor_lines, variable_lines
from tallywalk.budget import WORK_PER_SECOND
from tallywalk.compiler.grounding import Grounded
from tallywalk.compiler.spec import Spec
from tallywalk.exact import estimate_work
from tallywalk.solver.answer import part_count, result_of
from tallywalk.solver.evidence import Trial
from tallywalk.solver.query import Query
from tallywalk.solver.turns import Run, Solver
from tallywalk.tuning import TUNING
from tallywalk.wording import counted, duration, table

SHOWN_STAGES = 4  # at each end


@dataclass(frozen=True)
class Method:
    """How `count` would work. `stopped` says that the time limit or Ctrl-C cut the pilots short."""

    summary: tuple[str, ...]
    stages: Sequence[str] = ()
    trials: tuple[Trial, ...] = ()
    stopped: bool = False


@dataclass(frozen=True)
class Explanation:
    """`sections` has the lines under each title."""

    name: str
    sections: dict[str, Sequence[str]]
    method: Method

    def __str__(self) -> str:
        blocks = ("\n  ".join([title, *lines]) for title, lines in self.sections.items() if lines)
        return "\n\n".join([self.name, *blocks])


def explain(spec: Spec, grounded: Grounded, query: Query) -> Explanation:
    """If time runs out during the turns, they are shown as they stand."""
    model, solver = grounded.model, Solver(grounded.model, query)
    work, method = estimate_work(model), _method(solver)
    outlook = _exact_outlook(min(work, query.budget.spent) if result_of(solver).guarantee == "exact" else work)
    sections = {
        "Data": spec.readings,
        "Variables": variable_lines(model),
        "Factors": factor_lines(grounded),
        "Chain": chain_lines(model, query.proposal),
        "Method": (*method.summary, *_trial_lines(method.trials)),
        "Stages": _stage_lines(method.stages),
        "Exact counting": (outlook,),
    }
    return Explanation(spec.name, sections, method)


def _exact_outlook(work: float) -> str:
    if work == math.inf:
        return "No exact method of known cost is within reach. `exact` may still succeed if few states are valid."
    return f"`exact` would {'be quick' if work <= TUNING.cheap_work else 'take longer'}: {duration(work)}."


def _method(solver: Solver) -> Method:
    query, task = solver.query, max(solver.tasks, key=lambda task: task.part.model.factor_count)
    for run in solver.turns():
        if (run in task.runs and run.latest.plan) or query.budget.spent > 5 * TUNING.cheap_work:
            break
    sampler = next((run for run in task.runs if run.latest.plan or run.latest.trials), None)
    chosen = [trial.route for trial in sampler.latest.trials if trial.verdict == "chosen"] if sampler else []
    if (result := result_of(solver)).guarantee == "exact":
        summary = f"`count` would answer exactly, by {result.basis}." + " It samples for observables." * bool(sampler)
    elif sampler and sampler.latest.plan:
        summary = (
            f"`count` would run {sampler.name}, on {', '.join(chosen) or sampler.latest.reduction or 'one stage'}."
        )
    else:
        summary = f"No engine was ready to answer: {result.reason}."
    which = f" on the largest of {part_count(solver):,} parts" * (part_count(solver) > 1)
    cut = f", cut short ({solver.stopped})" * bool(solver.stopped)
    rows = [(run.name, duration(run.budget.spent), outcome) for run in task.runs if (outcome := _outcome(run))]
    log = f"The solver's turns{which}, at epsilon {query.epsilon:g}, delta {query.delta:g}, seed {query.seed}{cut}:"
    lines = summary, log, *table([("engine", "spent", "so far"), *rows])
    return Method(lines, sampler.latest.plan if sampler else (), sampler.latest.trials if sampler else (), bool(cut))


def _outcome(run: Run) -> str:
    """Nothing for an engine that had no turn, or that is for another kind of model."""
    bounds = {bound.side: bound.log_bound for bound in run.bounds}
    found = [f"ln Z {'>=' if side == 'lower' else '<='} {value:.4f}" for side, value in bounds.items()]
    if run.estimate.log_z is not None:
        found = [f"ln Z {'=' if run.estimate.guarantee == 'exact' else 'about'} {run.estimate.log_z:.4f}"]
    if run.latest.forecast and not run.ended:
        answers = run.latest.decisive and bool(run.answers)
        found.append(f"its next turn takes {duration(run.latest.forecast)}" + ", and answers" * answers)
    return "; ".join(filter(None, [*found, run.reason]))


def _trial_lines(trials: Sequence[Trial]) -> list[str]:
    rows = [
        (trial.verdict, f"{trial.variance:.3g}", duration(trial.seconds * WORK_PER_SECOND), trial.route)
        if math.isfinite(trial.variance)
        else (trial.verdict, "-", "-", trial.route)
        for trial in trials
    ]
    return table([("verdict", "variance", "cost on one core", "path"), *rows]) if rows else []


def _stage_lines(stages: Sequence[str]) -> list[str]:
    rows = [(f"{number:,}", label) for number, label in enumerate(stages, 1)]
    if len(rows) > 2 * SHOWN_STAGES + 1:
        rows[SHOWN_STAGES:-SHOWN_STAGES] = [("...", "")]
    return [f"Z is a product over {counted(len(stages), 'stage')}.", *table(rows)] if rows else []
