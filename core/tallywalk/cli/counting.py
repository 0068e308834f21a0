"""`count` and `exact`."""

import time
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import typer

from tallywalk.cli import options
from tallywalk.cli.exits import INCONCLUSIVE, tell
from tallywalk.cli.running import Run, check_plot, draw, running, show
from tallywalk.options import TIME_LIMIT, CountOptions, chosen_seed
from tallywalk.result import Result
from tallywalk.wording import describe, glance


def count(
    context: typer.Context,
    spec: options.SpecPath,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    allow_files: options.AllowFiles = None,
    reduction: options.ReductionName = None,
    chain: options.Chain = None,
    estimator: options.Estimator = None,
    certify: options.Certify = False,
    no_exact: options.NoExact = False,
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
    so_far = _SoFar(as_json, epsilon=epsilon, delta=delta, seed=chosen.seed)
    with running(spec, settings, allow_files, time_limit, so_far.give_up) as run:
        check_plot(plot)
        result = run.problem.count(**asdict(chosen) | run.limits, watch=partial(so_far.watch, run))
    run.show(result, as_json, describe)
    if result.status == "ok" or result.stages or result.curve:
        draw(result, plot)
    elif plot:
        tell(f"There is nothing to draw, so {plot} was not written.")
    raise typer.Exit(0 if result.status == "ok" else INCONCLUSIVE)


def exact(
    spec: options.SpecPath,
    settings: options.Settings = None,
    allow_files: options.AllowFiles = None,
    time_limit: options.TimeLimit = TIME_LIMIT,
    as_json: options.Json = False,
) -> None:
    """Compute Z without sampling, if that is affordable."""
    so_far = _SoFar(as_json)
    with running(spec, settings, allow_files, time_limit, so_far.give_up) as run:
        result = run.problem.exact(**run.limits, watch=partial(so_far.watch, run))
    run.show(result, as_json, describe)
    raise typer.Exit(0 if result.status == "ok" else INCONCLUSIVE)


class _SoFar:
    """The best that is known, for the progress bar and for a run that has to be ended from outside."""

    def __init__(self, as_json: bool, **known: Any) -> None:
        self.as_json, self.result, self.began = as_json, Result("inconclusive", **known), time.monotonic()

    def watch(self, run: Run, result: Result) -> None:
        self.result = result
        if run.progress:
            run.progress.remark(glance(result))

    def give_up(self, reason: str) -> None:
        seconds = time.monotonic() - self.began
        show(replace(self.result, status="inconclusive", reason=reason, seconds=seconds), self.as_json, describe)
