"""From the evidence on each part to one Result. Whenever the solver stops, this is the best that is known."""

import math
from contextlib import suppress
from dataclasses import replace

from tallywalk.budget import WORK_PER_SECOND, Budget
from tallywalk.clock import Stopped
from tallywalk.result import Check, Result, Stage, integer_text
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.turns import Solver, Task
from tallywalk.tuning import TUNING

UNFINISHED = "This estimate is unfinished, and may be far out."
STRONGEST_FIRST = ("exact", "certified", "empirical", None)


def result_of(solver: Solver) -> Result:
    query, tasks = solver.query, solver.tasks
    tasks = [task for task in tasks if task.is_empty][:1] or tasks
    best, ok = {task: _best(task) for task in tasks}, not any(task.open_questions for task in tasks)
    main = max(tasks, key=lambda task: (STRONGEST_FIRST.index(best[task].guarantee), task.part.model.factor_count))
    sampled = [task for task in tasks if best[task].guarantee != "exact"]
    own, (read, laws, levels) = best[main], (_reading(main, one) for one in ("observables", "marginals", "by"))
    log_bounds = _product([task.log_bounds() for task in tasks], tasks) if sampled else None
    named = query.reduction if query.reduction != "auto" and query.estimator != "naive" else None
    result = Result(
        "ok" if ok else "inconclusive",
        guarantee=own.guarantee if all("z" in task.answers for task in tasks) else None,
        reason=None if ok else reason_of(solver),
        notes=own.notes + (UNFINISHED,) * (own.log_z is not None and not own.guarantee) + _simplified(solver),
        observables=read.observables,
        derived=read.derived,
        marginals=None if laws.marginals is None else main.part.model.laws(laws.marginals),
        marginal_error=None if laws.marginals is None else laws.marginal_error,
        by=levels.by or (() if query.by and ok else None),
        curve=own.curve,
        curve_param=query.curve if own.curve else None,
        checks=tuple(check for task in sampled for check in _checks(task, part_count(solver) > 1)),
        chain=own.chain or (query.proposal.chain if query.estimator != "naive" else None),
        reduction=own.reduction or named,
        estimator=own.estimator or (query.estimator or "particles" if query.budget.steps else None),
        steps=query.budget.steps,
    )
    low, high = _product([task.log_bounds(risky=True) for task in tasks], tasks)
    if all(each.log_z is not None for each in best.values()):
        log_z = math.fsum(len(task.part.copies) * (each.log_z or 0.0) for task, each in best.items())
        if all(best[task].interval for task in sampled):
            low, high = _interval(log_z, {task: best[task] for task in sampled}, query.guarantee == "empirical")
        rest = log_z - math.fsum(stage.log_ratio for stage in own.stages)
        stages = (Stage("the other parts", rest),) * (len(tasks) > 1 and abs(rest) > 1e-12) + own.stages
        basis = basis_of(solver, own) if sampled else " and ".join(_methods(best))
        result = replace(result, log_z=log_z, basis=basis, stages=stages if own.stages else ())
        if not sampled:
            log_bounds, result = (log_z, log_z), replace(result, stages=(Stage(basis or "", log_z),))
    ends = [end if math.isfinite(end) or not sampled else None for end in (low, high, *(log_bounds or ()))]
    return replace(result, log_z_low=ends[0], log_z_high=ends[1], log_bounds=(ends[2], ends[3]))


def _reading(task: Task, question: str) -> Evidence:
    """The answer, or else what has been read so far."""
    so_far = (run.reading for run in task.runs if question in run.answers and run.reading)
    return task.answers.get(question) or next(so_far, Evidence())


def _simplified(solver: Solver) -> tuple[str, ...]:
    if not (presolved := solver.split.presolved) or not presolved.is_rewritten:
        return ()
    before = int((solver.split.model.sizes > 1).sum())
    after = sum(len(part.copies) * part.model.variable_count for part in solver.split.parts if not part.model.is_free)
    return (f"Simplifying left {after:,} of the {before:,} variables tied to others.",) * (after < before)


def with_digits(result: Result, solver: Solver) -> Result:
    """An exact whole Z gets every digit, if that costs no more than the user has been ready to wait."""
    answers = [(task.answers["z"].digits, len(task.part.copies)) for task in solver.tasks if "z" in task.answers]
    if result.log_z == -math.inf:
        return replace(result, digits="0")
    if not result.guarantee or any(digits is None for digits, _ in answers):
        return result

    def write(share: Budget) -> str:
        share.spend(0.003 * (result.log_z or 0.0) ** 2)
        integers = [(digits(share) if callable(digits) else digits or 0) ** copies for digits, copies in answers]
        return integer_text(product_of(integers))

    budget, clock = solver.query.budget, solver.clock
    patient = solver.query.guarantee == "exact"
    with suppress(Stopped, KeyboardInterrupt):
        most = WORK_PER_SECOND * clock.time_limit if patient else max(TUNING.cheap_work, budget.spent)
        if digits := budget.attempt(most, write):
            return replace(result, digits=digits)
    return replace(result, basis=f"{result.basis} (in floating point: every digit would cost too much)")


def product_of(integers: list[int]) -> int:
    """Pair by pair, which keeps the operands of a size."""
    while len(integers) > 1:
        integers = [math.prod(integers[first : first + 2]) for first in range(0, len(integers), 2)]
    return math.prod(integers)


def reason_of(solver: Solver) -> str:
    """Why there is no answer, for the part that is furthest from one."""
    unfinished = [task for task in solver.tasks if task.open_questions]
    task, query = max(unfinished, key=lambda task: (task.is_stuck, task.part.model.factor_count)), solver.query
    samplers = [run for run in task.runs if run.answers & task.open_questions and run.engine.guarantee != "exact"]
    doubt = next((run.latest.doubt for run in samplers if run.latest.doubt), None)
    if check := task.refutation:
        relation = "at least" if check.side == "lower" else "at most"
        doubt = f"cross-check disagreed: by {check.name}, ln Z is {relation} {check.log_bound:.3f}"
    reasons = "; ".join(dict.fromkeys(run.reason for run in samplers if run.reason))
    if solver.stopped or not task.is_stuck:
        doubt = doubt if check or not all(run.ended for run in samplers) else reasons
        reason = f"{doubt} ({solver.stopped or 'the budget ran out'})" if doubt else solver.stopped or "too costly"
    elif query.guarantee == "exact":
        reason = "too costly to count exactly within the limits on time and memory; `count` gives an estimate"
    else:
        unable = f"the {query.estimator} estimator cannot be certified" if query.estimator else "no engine could answer"
        reason = (doubt if check else reasons) or unable
    parts = part_count(solver)
    return reason + f", in {len(unfinished):,} of {parts:,} independent parts" * (parts > 1)


def basis_of(solver: Solver, hardest: Evidence) -> str | None:
    parts = part_count(solver)
    return f"{parts:,} independent parts; for the hardest, {hardest.basis}" if parts > 1 else hardest.basis


def part_count(solver: Solver) -> int:
    return sum(len(part.copies) for part in solver.split.parts if part.model.sizes.max(initial=1) > 1)


def _methods(best: dict[Task, Evidence]) -> list[str]:
    """Variables that are tied to nothing go without saying."""
    tied = [each for task, each in best.items() if not task.part.model.is_free]
    return list(dict.fromkeys(str(each.basis) for each in tied or best.values()))


def _best(task: Task) -> Evidence:
    """The answer, or else an estimate, moved within the bounds if it is outside them."""
    estimates = [run.estimate for run in task.runs if run.answers and run.estimate.log_z is not None]
    if "z" in task.answers or not estimates:
        return task.answers.get("z", Evidence())
    estimate, (low, high) = replace(estimates[-1], guarantee=None), task.log_bounds(risky=True)
    log_z = min(max(estimate.log_z or 0.0, low), high)
    return estimate if log_z == estimate.log_z else replace(estimate, log_z=log_z, interval=None, stages=())


def _product(bounds: list[tuple[float, float]], tasks: list[Task]) -> tuple[float, float]:
    low, high = (math.fsum(len(task.part.copies) * end for task, end in zip(tasks, ends)) for ends in zip(*bounds))
    return low, high


def _interval(log_z: float, sampled: dict[Task, Evidence], in_squares: bool) -> tuple[float, float]:
    """Empirical errors of independent parts add in squares. Certified ones simply add."""
    reaches = [
        [len(task.part.copies) * abs(end - (each.log_z or 0.0)) for end in each.interval or ()]
        for task, each in sampled.items()
    ]
    below, above = (math.hypot(*side) if in_squares else sum(side) for side in zip((0.0, 0.0), *reaches))
    return log_z - below, log_z + above


def _checks(task: Task, is_part: bool) -> list[Check]:
    failed = task.refutation if task.open_questions else None
    bounds = task.bounds | ({(failed.name, failed.side): failed} if failed else {})
    finite = [bound for bound in bounds.values() if math.isfinite(bound.log_bound)]
    if (answer := task.answers.get("z")) and answer.log_z is not None:  # one that could not have failed is no check
        finite = [bound for bound in finite if abs(bound.log_bound - answer.log_z) <= 1 + task.part.rounding]
        finite = [bound for bound in finite if answer.interval != (bound.log_bound,) * 2]  # nor is the answer's own
    return [replace(bound, name=f"{bound.name}, for one part") for bound in finite] if is_part else finite
