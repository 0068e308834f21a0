"""`count`, `exact` and `batch`: the commands that find Z."""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from tallywalk.cli import options
from tallywalk.cli.display import progress_bar
from tallywalk.cli.exits import FAILURES, INCONCLUSIVE, tell
from tallywalk.cli.running import Run, check_plot, draw, running, show
from tallywalk.options import TIME_LIMIT, CountOptions, chosen_seed, require_choice
from tallywalk.result import Result
from tallywalk.wording import glance

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder of specs, or one spec.", readable=False)]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where results are kept, and found again.")]
Average = Annotated[
    str | None, typer.Option("--average", metavar="PARAM", help="Also average over the values of this swept param.")
]
TimeLimit = Annotated[float, typer.Option("--time-limit", metavar="SECONDS", help="For each run.")]


def count(
    context: typer.Context,
    spec: options.SpecPath,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    evidence: options.EvidenceFile = None,
    allow_files: options.AllowFiles = None,
    given: options.Given = None,
    reduction: options.ReductionName = None,
    chain: options.Chain = None,
    estimator: options.Estimator = None,
    certify: options.Certify = False,
    no_exact: options.NoExact = False,
    time_limit: options.TimeLimit = TIME_LIMIT,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
    scheduler: options.Scheduler = None,
    marginals: options.Marginals = False,
    by: options.By = None,
    curve: options.Curve = None,
    curve_from: options.CurveFrom = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    form: options.Format = "text",
) -> None:
    """Estimate Z, with an interval and a guarantee."""
    chosen = replace(
        CountOptions(**options.count_options(context)), seed=chosen_seed(seed), given=()
    )  # `running` adds them
    output = _Output("json" if as_json else form, epsilon=epsilon, delta=delta, seed=chosen.seed)
    with running(spec, settings, evidence, allow_files, given, time_limit, output.give_up) as run:
        check_plot(plot)
        result = run.problem.count(**asdict(chosen) | run.limits, watch=output.follow(run))
    output.finish(result, plot)


def exact(
    spec: options.SpecPath,
    settings: options.Settings = None,
    evidence: options.EvidenceFile = None,
    allow_files: options.AllowFiles = None,
    given: options.Given = None,
    marginals: options.Marginals = False,
    by: options.By = None,
    time_limit: options.TimeLimit = TIME_LIMIT,
    plot: options.Plot = None,
    as_json: options.Json = False,
    form: options.Format = "text",
) -> None:
    """Compute Z without sampling, if that is affordable."""
    output = _Output("json" if as_json else form)
    with running(spec, settings, evidence, allow_files, given, time_limit, output.give_up) as run:
        check_plot(plot)
        result = run.problem.exact(marginals=marginals, by=by, **run.limits, watch=output.follow(run))
    output.finish(result, plot)


def batch(
    context: typer.Context,
    folder: Folder,
    out: Out,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    allow_files: options.AllowFiles = None,
    given: options.Given = None,
    reduction: options.ReductionName = None,
    chain: options.Chain = None,
    estimator: options.Estimator = None,
    certify: options.Certify = False,
    no_exact: options.NoExact = False,
    time_limit: TimeLimit = TIME_LIMIT,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
    marginals: options.Marginals = False,
    by: options.By = None,
    curve: options.Curve = None,
    curve_from: options.CurveFrom = None,
    average: Average = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Count every spec in a folder, with its sweep.

    Run it again to do only what is missing or stale.
    """
    from tallywalk.batch import run_batch
    from tallywalk.batch.closing import closing_text

    with progress_bar() as progress, redirect_stdout(sys.stderr):
        params, chosen = options.params_of(settings), options.count_options(context)
        done = run_batch(
            folder, out, params=params, allow_files=allow_files or (), average=average, progress=progress, **chosen
        )
    print(closing_text(done))
    raise typer.Exit(INCONCLUSIVE if not done.complete else FAILURES if done.failures else 0)


class _Output:
    """Keeps the best that is known, for the progress bar and for a run that has to be ended from outside."""

    def __init__(self, form: str, **known: Any) -> None:
        require_choice("format", form, options.FORMATS)
        self.form, self.result, self.began = form, Result("inconclusive", **known), time.monotonic()
        self.readings: list[str] = []
        self.write: Callable[[Result], list[str]] = lambda _: []

    def follow(self, run: Run) -> Callable[[Result], None]:
        self.readings = run.problem.spec.readings
        if self.form == "competition":
            self.write = run.problem.spec.competition()

        def watch(result: Result) -> None:
            self.result = result
            if run.progress:
                run.progress.remark(glance(result))

        return watch

    def show(self, result: Result) -> None:
        if self.form != "competition":
            show(result, self.form == "json", *self.readings)
            return
        tell("\n".join([str(result), *self.readings]))
        print("".join(line + "\n" for line in self.write(result)), end="", flush=True)

    def finish(self, result: Result, plot: Path | None) -> None:
        self.show(result)
        if result.status == "ok" or result.stages or result.curve or result.by:
            draw(result, plot)
        elif plot:
            tell(f"There is nothing to draw, so {plot} was not written.")
        raise typer.Exit(0 if result.status == "ok" else INCONCLUSIVE)

    def give_up(self, reason: str) -> None:
        self.show(replace(self.result, status="inconclusive", reason=reason, seconds=time.monotonic() - self.began))
