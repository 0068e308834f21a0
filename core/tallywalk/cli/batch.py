"""`batch`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from tallywalk.cli import options
from tallywalk.cli.display import progress_bar
from tallywalk.cli.exits import FAILURES, INCONCLUSIVE
from tallywalk.options import TIME_LIMIT

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder of specs, or one spec.", readable=False)]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where results are kept, and found again.")]
TimeLimit = Annotated[float, typer.Option("--time-limit", metavar="SECONDS", help="For each run.")]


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
