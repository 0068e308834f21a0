"""`count`, `exact` and `batch`: the commands that find Z."""

import sys
import time
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from tallywalk.cli import options
from tallywalk.cli.display import progress_bar
from tallywalk.cli.exits import FAILURES, INCONCLUSIVE, tell
from tallywalk.cli.running import Run, check_plot, draw, running, show
from tallywalk.options import TIME_LIMIT, CountOptions, chosen_seed
from tallywalk.result import Result
from tallywalk.wording import glance

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder of specs, or one spec.", readable=False)]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where results are kept, and found again.")]
TimeLimit = Annotated[float, typer.Option("--time-limit", metavar="SECONDS", help="For each run.")]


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
    run.show(result, as_json)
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
    run.show(result, as_json)
    raise typer.Exit(0 if result.status == "ok" else INCONCLUSIVE)


def batch(
    context: typer.Context,
    folder: Folder,
    out: Out,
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
    time_limit: TimeLimit = TIME_LIMIT,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
    curve: options.Curve = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Count every spec in a folder, with its sweep.

    Run it again to do only what is missing or stale.
    """
    from tallywalk.batch import run_batch
    from tallywalk.batch.closing import closing_text

    with progress_bar() as progress, redirect_stdout(sys.stderr):
        params, chosen = options.params_of(settings), options.count_options(context)
        done = run_batch(folder, out, params=params, allow_files=allow_files or (), progress=progress, **chosen)
    print(closing_text(done))
    raise typer.Exit(INCONCLUSIVE if not done.complete else FAILURES if done.failures else 0)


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
        show(replace(self.result, status="inconclusive", reason=reason, seconds=seconds), self.as_json)
