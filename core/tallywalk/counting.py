"""From a Spec and a command's options to a Query, and from the solver's work on it to a Result."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from tallywalk import limits
from tallywalk.budget import Budget
from tallywalk.chains.device import CPU
from tallywalk.clock import Clock, Stopped
from tallywalk.compiler.grounding import Grounded, Tally
from tallywalk.compiler.grounding.ground import observable_named
from tallywalk.compiler.spec import Spec
from tallywalk.contract.registry import registry
from tallywalk.engines import engines
from tallywalk.errors import SpecError
from tallywalk.model import Model, Proposal
from tallywalk.options import DELTA, EPSILON, CountOptions, chosen_seed
from tallywalk.paths.choices import FORWARD
from tallywalk.probabilities import for_divisor, with_probability
from tallywalk.result import Probability, Result
from tallywalk.solver.answer import result_of, with_digits
from tallywalk.solver.query import READINGS, Query
from tallywalk.solver.runner import Runner, available_cores
from tallywalk.solver.turns import Solver
from tallywalk.tuning import TUNING

Ground = Callable[[Clock], Grounded]
Watch = Callable[[Result], None]
NOTHING_TO_READ = "With no valid state, there are no means, marginals or probabilities."
GIVEN_HINT = " Check that --given writes each value as the domain does: 1 is not '1', nor 'Yes' 'yes'."


def count(spec: Spec, ground: Ground, options: CountOptions, clock: Clock, watch: Watch | None) -> Result:
    options = replace(options, epsilon=options.epsilon or spec.epsilon or EPSILON, seed=chosen_seed(options.seed))
    asked = {"epsilon": options.epsilon, "delta": options.delta or spec.delta or DELTA, "seed": options.seed}
    return _solve(spec, ground, options, clock, watch, asked)


def exact(spec: Spec, ground: Ground, options: CountOptions, clock: Clock, watch: Watch | None) -> Result:
    plain: dict[str, Any] = {"guarantee": "exact", "estimator": None, "proposal": Proposal()}
    return _solve(spec, ground, replace(options, reduction="auto", jobs=1, seed=0), clock, watch, {}, **plain)


def _solve(
    spec: Spec, ground: Ground, options: CountOptions, clock: Clock, watch: Watch | None, asked: dict, **changes: Any
) -> Result:
    require_target(spec)
    result, next_look = Result("inconclusive"), 0.0
    asked = {**asked, "by_observable": options.by}
    try:
        with open_query(spec, grounded := ground(clock), options, clock) as query:
            query, model = replace(query, **changes), grounded.model
            # `exact` finds Z first, since simplifying helps it, and readings need the spec's own variables.
            first = query.narrowed(()) if query.guarantee == "exact" else query
            solver = Solver(model, for_divisor(first) if grounded.events else first)
            for _ in solver.turns():
                if watch and (began := time.monotonic()) >= next_look:  # with many parts, looking is itself slow
                    watch(replace(result_of(solver), seconds=clock.seconds, **asked))
                    next_look = began + 20 * (time.monotonic() - began)
            result = with_digits(result_of(solver), solver)
            if result.log_z == -math.inf and (options.given or grounded.events or query.questions & READINGS):
                result = replace(result, notes=(*result.notes, NOTHING_TO_READ + GIVEN_HINT * bool(options.given)))
            elif result.log_z != -math.inf:
                result = replace(result, probabilities=dict.fromkeys(grounded.events, Probability(None, None, None)))
            if result.guarantee and result.log_z != -math.inf:
                result = _with_exact_readings(result, model, query) if first.questions < query.questions else result
                for name, event in grounded.events.items():
                    if watch:
                        watch(replace(result, seconds=clock.seconds, **asked))
                    result = with_probability(result, name, model, event, query)
    except (Stopped, KeyboardInterrupt) as stop:
        result = replace(result, status="inconclusive", reason=result.reason or clock.halt(stop))
    return replace(result, notes=result.notes + spec.notes, seconds=clock.seconds, **asked)


def _with_exact_readings(result: Result, model: Model, query: Query) -> Result:
    """A spec's observables are given if they are about as cheap as Z. Anything else that is asked for is needed."""
    is_needed = bool(query.marginals or query.by or query.derived)
    if not is_needed:
        if len(model.hidden):
            return result
        query = replace(query, budget=Budget(2 * TUNING.cheap_work + 10 * query.budget.spent, query.budget.clock))
    found = result_of(Solver(model, query).solve())
    if found.status != "ok" and is_needed:
        result = replace(result, status=found.status, reason=found.reason)
    elif found.status != "ok":
        result = replace(result, notes=(*result.notes, "The observables would cost too much. `count` estimates them."))
    readings = ("observables", "derived", "marginals", "marginal_error", "by")
    return replace(result, **{name: getattr(found, name) for name in readings})


def require_target(spec: Spec) -> None:
    if spec.outline.is_plain:
        place = spec.outline.sections["proposal"].parts["chain"].place
        hint = "`diagnose` finds its stationary law, and `sample --trajectory` runs it."
        raise SpecError("this needs a target, and a plain chain declares none", place, hint)


def _tally(name: str, grounded: Grounded) -> Tally:
    observable = observable_named(name, grounded.observables)
    if not observable.tally:
        cause = f"--by needs a function of a few sums, with at most {limits.LEVELS:,} totals, and {name} is not one"
        raise SpecError(cause, observable.place, "Sum whole numbers or short decimals: round each term, as by floor.")
    return observable.tally


@contextmanager
def open_query(spec: Spec, grounded: Grounded, options: CountOptions, clock: Clock) -> Iterator[Query]:
    """The command line overrides the spec."""
    reduction, estimator = options.reduction or spec.reduction.kind or "auto", options.estimator or spec.estimator.kind
    if options.curve is not None:
        if (
            options.certify
            or options.reduction not in (None, "auto", "vary")
            or options.estimator not in (None, "particles")
        ):
            raise SpecError(
                "a curve is made by the reduction vary and the estimator particles, and cannot be certified"
            )
        reduction, estimator = "vary", "particles"
    epsilon, delta = options.epsilon or spec.epsilon or EPSILON, options.delta or spec.delta or DELTA
    if min(epsilon, delta) < limits.LEAST_ERROR:
        raise SpecError(f"epsilon and delta must be at least {limits.LEAST_ERROR:g}")
    if reduction not in (*FORWARD, "pin", "vary"):
        registry().reductions.require(reduction)
    with ExitStack() as stack:
        device, runner = CPU, Runner(clock, options.jobs or available_cores())
        if options.device == "cuda":
            from tallywalk.chains.cuda import open_gpu

            device, runner = (
                open_gpu(options, grounded.model, grounded.proposal),
                Runner(clock),
            )  # one population fills it
        elif options.scheduler is not None:
            from tallywalk.solver.cluster import ClusterRunner, connect

            runner = ClusterRunner(
                clock, runner.jobs, stack.enter_context(connect(options.scheduler, options.time_limit))
            )
        own = reduction == spec.reduction.kind
        yield Query(
            engines(options.no_exact and grounded.model.variable_count > 0),
            Budget(float("inf"), clock),
            runner,
            chosen_seed(options.seed),
            device,
            epsilon=epsilon,
            delta=delta,
            guarantee="certified" if options.certify else "empirical",
            no_exact=options.no_exact,
            observables=grounded.observables,
            derived=grounded.derived,
            marginals=options.marginals,
            by=None if options.by is None else _tally(options.by, grounded),
            curve=options.curve,
            curve_from=options.curve_from,
            spec=spec,
            reduction=reduction,
            estimator=estimator,
            proposal=replace(grounded.proposal, chain=options.chain or grounded.proposal.chain),  # type: ignore[arg-type]
            initial=grounded.initial,
            variable_order=grounded.variable_order if own else None,
            factor_order=grounded.factor_order if own else None,
        )
