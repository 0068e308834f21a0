"""`count` and `exact`, from a Spec to a Result: ground it, settle the options, and hand it to an estimator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from tallywalk.chains.device import CPU, Device
from tallywalk.clock import Clock, Stopped
from tallywalk.compiler.grounding import Grounded
from tallywalk.compiler.spec import Spec
from tallywalk.contract.registry import registry
from tallywalk.estimators.forward import count_forward
from tallywalk.estimators.job import Job
from tallywalk.estimators.results import exact_result
from tallywalk.estimators.runner import Runner, available_cores
from tallywalk.exact import DEFAULT_BUDGET, count_exactly
from tallywalk.options import DELTA, EPSILON, CountOptions, chosen_seed
from tallywalk.reductions.context import Context
from tallywalk.reductions.routes import FORWARD
from tallywalk.result import Result

Ground = Callable[[Clock], Grounded]


def count(spec: Spec, ground: Ground, options: CountOptions, clock: Clock) -> Result:
    epsilon, delta = _accuracy(spec, options)
    options = replace(options, seed=chosen_seed(options.seed))

    def run() -> Result:
        with open_job(spec, ground(clock), options, clock) as job:
            result = _estimator(job, options)(job)
        return replace(result, estimator=result.estimator or (job.estimator or "particles" if result.steps else None))

    return replace(_until_stopped(run, clock), epsilon=epsilon, delta=delta, seed=options.seed)


def exact(ground: Ground, clock: Clock) -> Result:
    def run() -> Result:
        model = ground(clock).model
        clock.report("counting exactly")
        found = count_exactly(model, DEFAULT_BUDGET, clock)
        reason = "too costly to count exactly; `count` gives an estimate"
        return exact_result(found) if found else Result("inconclusive", reason=reason)

    return _until_stopped(run, clock)


@contextmanager
def open_job(spec: Spec, grounded: Grounded, options: CountOptions, clock: Clock) -> Iterator[Job]:
    """The command line overrides the spec."""
    reduction = options.reduction or spec.reduction.kind or "auto"
    if reduction not in (*FORWARD, "pin", "vary"):
        registry().reductions.require(reduction)
    proposal = replace(grounded.proposal, chain=options.chain or grounded.proposal.chain)  # type: ignore[arg-type]
    orders = (grounded.variable_order, grounded.factor_order) if reduction == spec.reduction.kind else (None, None)
    keep_states, device = bool(grounded.observables), _device(options, grounded)
    context = Context(grounded.model, chosen_seed(options.seed), clock, proposal, device, keep_states, *orders)
    epsilon, delta = _accuracy(spec, options)
    with _runner(options, clock) as runner:
        yield Job(spec, grounded, context, runner, epsilon, delta, reduction, options.estimator or spec.estimator.kind)


def _accuracy(spec: Spec, options: CountOptions) -> tuple[float, float]:
    return options.epsilon or spec.epsilon or EPSILON, options.delta or spec.delta or DELTA


def _estimator(job: Job, options: CountOptions) -> Callable[[Job], Result]:
    if options.curve is not None:
        from tallywalk.ladder_estimators.curve import count_curve

        return lambda job: count_curve(job, options)
    if options.certify and job.estimator != "independent":
        from tallywalk.certify import count_certified

        return count_certified
    if job.estimator == "independent":
        from tallywalk.ladder_estimators.independent import count_independently

        return lambda job: count_independently(job, options.certify)
    if job.estimator == "naive":
        from tallywalk.ladder_estimators.naive import count_naively

        return count_naively
    if job.reduction not in FORWARD:
        from tallywalk.ladder_estimators.pooled import count_pooled

        return count_pooled
    return count_forward


def _device(options: CountOptions, grounded: Grounded) -> Device:
    if options.device == "cpu":
        return CPU
    from tallywalk.chains.cuda import open_gpu

    return open_gpu(options, grounded.model, grounded.proposal)


@contextmanager
def _runner(options: CountOptions, clock: Clock) -> Iterator[Runner]:
    jobs = (options.jobs or available_cores()) if options.device == "cpu" else 1  # one population fills a GPU
    if options.scheduler is None:
        yield Runner(clock, jobs)
        return
    from tallywalk.estimators.cluster import ClusterRunner, connect

    with connect(options.scheduler, options.time_limit) as cluster:
        yield ClusterRunner(clock, jobs, cluster)


def _until_stopped(run: Callable[[], Result], clock: Clock) -> Result:
    try:
        result = run()
    except (Stopped, KeyboardInterrupt) as stop:
        result = Result("inconclusive", reason=clock.halt(stop))
    return replace(result, seconds=clock.seconds)
