"""The solver: whose turn it is, and which answers stand. Work is counted, so the clock only ever ends a run."""

import heapq
import math
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import cached_property

from tallywalk.budget import WORK_PER_SECOND, Budget, TooCostly
from tallywalk.clock import Stopped
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive, SpecError
from tallywalk.model import Model, Proposal
from tallywalk.result import Check
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.part import Part, Split
from tallywalk.solver.query import READINGS, Query
from tallywalk.tuning import TUNING
from tallywalk.wording import duration

TURN_WORK = 2e4  # the least that a turn is charged
ROUNDING = 1e-12  # relative, between two computations of one ln Z


class Run:
    """One engine at work on one part. It `answers` those of the questions that it may, and otherwise only checks."""

    def __init__(self, name: str, engine: Engine, query: Query, part: Part) -> None:
        self.name, self.engine, self.budget = name, engine, Budget(math.inf, part.clock)
        self.answers = {
            one for one in query.questions.intersection(engine.answers) if _may_answer(engine, query, part, one)
        }
        self.turns: Iterator[Evidence] | None = None
        self.latest = self.estimate = Evidence()  # the second is the latest to have a `log_z`
        self.bounds: tuple[Check, ...] = ()  # the latest that it gave
        self.reading: Evidence | None = None  # the latest to have observables, marginals or levels
        self.ended, self.reason = False, ""

    def close(self) -> None:
        """Let it free what it holds, such as a child process."""
        if isinstance(self.turns, Generator):
            self.turns.close()

    @property
    def seeks_state(self) -> bool:
        return self.engine.guarantee is None and self.latest.decisive

    @property
    def due(self) -> tuple[int, float]:
        """Its place in the queue. Cheap exact work goes first, and then whoever is furthest behind its share."""
        spent, forecast = self.budget.spent, self.latest.forecast
        decides = self.latest.decisive and bool(self.answers)
        if self.engine.guarantee == "exact":
            is_cheap = forecast <= TUNING.cheap_work if decides else max(spent, forecast) <= TUNING.head_start
            if is_cheap or self.latest.guarantee:
                return 0, forecast
        elif self.answers:
            return 1, spent + forecast
        return 1, (spent + forecast) / (TUNING.known_share if decides or self.seeks_state else self.latest.share)


def _may_answer(engine: Engine, query: Query, part: Part, question: str) -> bool:
    """A named method narrows who may answer. Readings are never certified, so any sampler of them will do."""
    if engine.guarantee == "exact":
        return not query.names_method or not part.model.variable_count or question == "by"
    fits = ("curve" in engine.answers) == bool(query.curve) or question == "by"
    if question in READINGS and query.guarantee != "exact":
        return fits
    named = engine.estimator == (query.estimator or "particles") and fits
    return engine.guarantee == query.guarantee and (named or (engine.estimator is None and not query.names_method))


class Task:
    """What is known of one part: the tightest bound from each source, and the answer to each question."""

    def __init__(self, part: Part, query: Query) -> None:
        self.part, self.questions = part, query.questions
        able = {name: one for name, one in query.engines.items() if one.projects or not len(part.model.hidden)}
        runs = (Run(name, engine, query, part) for name, engine in able.items())
        self.runs = [run for run in runs if run.answers or run.engine.checks]
        self.bounds: dict[tuple[str, str], Check] = {}
        self.answers: dict[str, Evidence] = {}
        self.refutation: Check | None = None

    @property
    def size(self) -> int:
        return len(self.part.copies) * max(1, self.part.model.variable_count)

    @property
    def open_questions(self) -> set[str]:
        return self.questions.difference(self.answers)

    @property
    def has_risk(self) -> bool:
        return any(answer.guarantee != "exact" for answer in self.answers.values())

    @property
    def is_stuck(self) -> bool:
        """Whether a question is left that no run can answer."""
        return bool(self.open_questions.difference(*(run.answers for run in self.runs if not run.ended)))

    @property
    def is_empty(self) -> bool:
        return self.log_bounds()[1] == -math.inf

    def log_bounds(self, risky: bool = False) -> tuple[float, float]:
        bounds = [bound for bound in self.bounds.values() if risky or not bound.risk]
        low = max((bound.log_bound for bound in bounds if bound.side == "lower"), default=-math.inf)
        return low, min((bound.log_bound for bound in bounds if bound.side == "upper"), default=math.inf)

    def has_use_for(self, run: Run, stuck: bool) -> bool:
        """Where the solver is `stuck`, all that is left to find is a first bound, or a proof that Z = 0."""
        if not self.open_questions or not (
            run.answers & self.open_questions or (run.engine.checks and "z" not in self.answers)
        ):
            return False
        low, high = self.log_bounds()
        if low > -math.inf:
            is_idle = run.seeks_state or (low >= high and run.engine.guarantee == "exact" and not run.answers)
            return not is_idle and not (stuck and (run.turns or run.answers))
        return not stuck or run.engine.checks

    def note(self, run: Run, evidence: Evidence) -> None:
        run.latest, bounds = evidence, evidence.bounds
        if evidence.log_z is not None:
            run.estimate = evidence
            if evidence.guarantee == "exact":
                bounds = Check(run.name, "lower", evidence.log_z), Check(run.name, "upper", evidence.log_z)
        if evidence.observables or evidence.by or evidence.marginals is not None:
            run.reading = evidence
        run.bounds = bounds or run.bounds
        for bound in bounds:
            known, tightest = self.bounds.get((bound.name, bound.side), bound), max if bound.side == "lower" else min
            self.bounds[bound.name, bound.side] = tightest(bound, known, key=lambda each: each.log_bound)
        if self.is_empty:
            zero = Evidence("exact", -math.inf, basis="a proof that no state is valid", digits=0)
            self.answers = dict.fromkeys(("z", *self.questions), zero)

    def judge(self, run: Run) -> None:
        """An answer stands unless a bound lies beyond its interval."""
        low, high = run.latest.interval or (-math.inf, math.inf)
        low, high = low - ROUNDING * (1 + abs(low)), high + ROUNDING * (1 + abs(high))
        for bound in self.bounds.values():
            if (bound.log_bound > high) if bound.side == "lower" else (bound.log_bound < low):
                self.refutation, run.estimate, run.reading = replace(bound, passed=False), Evidence(), None
                return
        self.answers, run.ended = dict.fromkeys(run.answers, run.latest) | self.answers, True


class Solver:
    """`query.budget` is for all the runs together. `stopped` says why the clock ended them, if it did."""

    def __init__(self, model: Model, query: Query) -> None:
        if not model.variable_count:  # there is one state at most, and no chain to run
            query = query.narrowed({"samples"} if query.names_method else {"samples", "observables", "by"})
        self.query, self.clock, self.stopped = query, query.budget.clock, ""
        if (whole := query.names_method or bool(query.questions & READINGS)) and len(model.hidden):
            cause = "a projected count cannot have observables, marginals, a curve or a named method"
            raise SpecError(cause, hint="Leave those out. `exact` ignores a spec's observables and methods.")
        self.split = Split(model, query.seed, self.clock, whole, may_sum=not query.no_exact)
        self.tasks = [Task(part, query) for part in self.split.parts]
        self._size = sum(task.size for task in self.tasks)

    def solve(self) -> "Solver":
        for _ in self.turns():
            pass
        return self

    def turns(self) -> Iterator[Run]:
        """Each run as it has had a turn, until every question is answered or nothing more can be."""
        pairs = ((task, run) for task in self.tasks for run in task.runs)
        queue = sorted((run.due, number, task, run) for number, (task, run) in enumerate(pairs))
        stuck = any(task.is_stuck for task in self.tasks)
        try:
            while queue and self.query.budget.left > 0:
                _, number, task, run = heapq.heappop(queue)
                if not task.has_use_for(run, stuck):
                    run.close()
                    continue
                if run.latest.guarantee:  # every other run has now had its share
                    task.judge(run)
                if not run.ended:
                    self._take_turn(task, run)
                if task.is_empty:
                    return
                stuck = stuck or task.is_stuck
                if not run.ended:
                    heapq.heappush(queue, (run.due, number, task, run))
                yield run
        except (Stopped, KeyboardInterrupt) as stop:
            self.stopped = self.clock.halt(stop)
        finally:
            for task in self.tasks:
                for run in task.runs:
                    run.close()

    def _take_turn(self, task: Task, run: Run) -> None:
        cores = 1 if run.engine.checks else self.query.runner.jobs
        reach = TUNING.hopeless * WORK_PER_SECOND * self.clock.time_limit * cores
        budget, forecast = run.budget, run.latest.forecast
        budget.left, spent, steps = min(self.query.budget.left, reach), budget.spent, budget.steps
        run.turns = run.turns or iter(run.engine.start(task.part, self._query_for(task, run)))
        self.clock.check()
        try:
            if run.latest.decisive and run.answers and forecast > budget.left:
                raise Inconclusive(f"{run.name} would take {duration(forecast)} of one core, far past the time limit")
            task.note(run, next(run.turns))
        except (StopIteration, Inconclusive, TooCostly) as end:
            run.ended, run.reason = True, str(end)
        finally:
            self.query.budget.steps += budget.steps - steps
        if budget.spent == spent:  # an engine that keeps no account is charged its forecast
            budget.spent += TURN_WORK + forecast * (not run.ended)
        self.query.budget.record(budget.spent - spent)

    def _query_for(self, task: Task, run: Run) -> Query:
        """Parts share the accuracy by size. Empirical errors add in squares, and those of copies are all the same."""
        query, copies = self.query, len(task.part.copies)
        own = replace(query, budget=run.budget, samples=query.samples * copies, log_bounds=task.log_bounds)
        own = own.narrowed(run.answers & task.open_questions)
        if task.part.model is not self.split.model:  # the spec's moves are on the spec's variables
            own = replace(own, proposal=Proposal(), initial=None)
        if "z" not in run.answers and run.engine.guarantee == "empirical":  # it only reads, and the model is whole
            return replace(own, guarantee="empirical", estimator=None)
        if run.engine.guarantee in (None, "exact"):
            return replace(own, delta=query.delta * task.size / self._size)
        share = task.size / self._sampled_size
        power, risk = (math.sqrt(share), 1) if query.guarantee == "empirical" else (share, share)
        epsilon = query.epsilon if power == copies else math.expm1(math.log1p(query.epsilon) * power / copies)
        return replace(own, epsilon=epsilon, delta=query.delta * risk, tv=query.tv * share / copies)

    @cached_property
    def _sampled_size(self) -> int:
        """First read when sampling begins, and so after the cheap exact counts."""
        return sum(task.size for task in self.tasks if task.open_questions or task.has_risk)
