"""`count` and `exact`."""

import time
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import typer

from tallywalk.cli import options
from tallywalk.cli.exits import INCONCLUSIVE, tell
from tallywalk.cli.running import GiveUp, Run, check_plot, draw, running, show
from tallywalk.options import TIME_LIMIT, CountOptions, chosen_seed
from tallywalk.result import Result
from tallywalk.wording import describe

HINT_FACTORS = 5000  # on a larger model, planning an exact count is a cost in itself


def count(
    context: typer.Context,
    spec: options.SpecPath,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    reduction: options.ReductionName = None,
    chain: options.Chain = None,
    estimator: options.Estimator = None,
    certify: options.Certify = False,
    time_limit: options.TimeLimit = TIME_LIMIT,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
    scheduler: options.Scheduler = None,
    curve: options.Curve = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Estimate Z, with an interval and a guarantee."""
    chosen = replace(CountOptions(**options.count_options(context)), seed=chosen_seed(seed))
    give_up = _empty_result(as_json, epsilon=epsilon, delta=delta, seed=chosen.seed)
    with running(spec, settings, time_limit, give_up) as run:
        check_plot(plot)
        result = run.problem.count(**asdict(chosen) | run.limits)
    show(result, as_json, describe)
    if not as_json:
        _mention_exact(run, result)
    if result.status == "ok" or result.stages or result.curve:
        draw(result, plot)
    elif plot:
        tell(f"There is nothing to draw, so {plot} was not written.")
    raise typer.Exit(0 if result.status == "ok" else INCONCLUSIVE)


def exact(
    spec: options.SpecPath,
    settings: options.Settings = None,
    time_limit: options.TimeLimit = TIME_LIMIT,
    as_json: options.Json = False,
) -> None:
    """Compute Z without sampling, if that is affordable."""
    with running(spec, settings, time_limit, _empty_result(as_json)) as run:
        result = run.problem.exact(**run.limits)
    show(result, as_json, describe)
    raise typer.Exit(0 if result.status == "ok" else INCONCLUSIVE)


def _empty_result(as_json: bool, **known: Any) -> GiveUp:
    began = time.monotonic()

    def give_up(reason: str) -> None:
        show(Result("inconclusive", reason=reason, seconds=time.monotonic() - began, **known), as_json, describe)

    return give_up


def _mention_exact(run: Run, result: Result) -> None:
    """Only where looking costs little, and nobody is waiting for the run to stop."""
    stopped = time.monotonic() > run.deadline or "interrupted" in (result.reason or "")
    if stopped or result.guarantee == "exact" or run.problem.model.factor_count > HINT_FACTORS:
        return
    from tallywalk.analysis.explain import QUICK_WORK, exact_outlook
    from tallywalk.exact import estimate_work

    with suppress(KeyboardInterrupt):
        if (work := estimate_work(run.problem.model)) <= QUICK_WORK:
            print(exact_outlook(work))
