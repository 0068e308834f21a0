"""From a Spec and a command's options to a Query, and from the solver's work on it to a Result."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from tallywalk.budget import Budget
from tallywalk.chains.device import CPU
from tallywalk.clock import Clock, Stopped
from tallywalk.compiler.grounding import Grounded
from tallywalk.compiler.spec import Spec
from tallywalk.contract.registry import registry
from tallywalk.engines import engines
from tallywalk.errors import SpecError
from tallywalk.model import Proposal
from tallywalk.options import DELTA, EPSILON, CountOptions, chosen_seed
from tallywalk.paths.choices import FORWARD
from tallywalk.result import Result
from tallywalk.solver.answer import result_of, with_digits
from tallywalk.solver.query import Query
from tallywalk.solver.runner import Runner, available_cores
from tallywalk.solver.turns import Solver

Ground = Callable[[Clock], Grounded]
Watch = Callable[[Result], None]


def count(spec: Spec, ground: Ground, options: CountOptions, clock: Clock, watch: Watch | None) -> Result:
    options = replace(options, epsilon=options.epsilon or spec.epsilon or EPSILON, seed=chosen_seed(options.seed))
    asked = {"epsilon": options.epsilon, "delta": options.delta or spec.delta or DELTA, "seed": options.seed}
    return _solve(spec, ground, options, clock, watch, asked)


def exact(spec: Spec, ground: Ground, clock: Clock, watch: Watch | None) -> Result:
    plain: dict[str, Any] = {"guarantee": "exact", "estimator": None, "proposal": Proposal(), "observables": {}}
    return _solve(spec, ground, CountOptions(reduction="auto", jobs=1, seed=0), clock, watch, {}, **plain)


def _solve(
    spec: Spec, ground: Ground, options: CountOptions, clock: Clock, watch: Watch | None, asked: dict, **changes: Any
) -> Result:
    try:
        with open_query(spec, grounded := ground(clock), options, clock) as query:
            solver, next_look = Solver(grounded.model, replace(query, **changes)), 0.0
            for _ in solver.turns():
                if watch and (began := time.monotonic()) >= next_look:  # with many parts, looking is itself slow
                    watch(replace(result_of(solver), seconds=clock.seconds, **asked))
                    next_look = began + 20 * (time.monotonic() - began)
        result = with_digits(result_of(solver), solver)
    except (Stopped, KeyboardInterrupt) as stop:
        result = Result("inconclusive", reason=clock.halt(stop))
    return replace(result, notes=result.notes + spec.notes, seconds=clock.seconds, **asked)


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
            engines(options.no_exact),
            Budget(float("inf"), clock),
            runner,
            chosen_seed(options.seed),
            device,
            epsilon=options.epsilon or spec.epsilon or EPSILON,
            delta=options.delta or spec.delta or DELTA,
            guarantee="certified" if options.certify else "empirical",
            no_exact=options.no_exact,
            observables=grounded.observables,
            curve=options.curve,
            spec=spec,
            reduction=reduction,
            estimator=estimator,
            proposal=replace(grounded.proposal, chain=options.chain or grounded.proposal.chain),  # type: ignore[arg-type]
            initial=grounded.initial,
            variable_order=grounded.variable_order if own else None,
            factor_order=grounded.factor_order if own else None,
        )
