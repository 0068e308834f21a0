"""`sample`, `optimize` and `diagnose`: the commands that show the chain at work."""

import json
import sys
from typing import Annotated

from typer import Option

from tallywalk.cli import options
from tallywalk.cli.exits import tell
from tallywalk.cli.running import check_plot, draw, giving_up, running
from tallywalk.errors import SpecError
from tallywalk.options import TIME_LIMIT


def sample(
    spec: options.SpecPath,
    number: Annotated[int, Option("-n", metavar="N", help="How many states to print.")] = 1,
    seed: options.Seed = None,
    settings: options.Settings = None,
    evidence: options.EvidenceFile = None,
    allow_files: options.AllowFiles = None,
    given: options.Given = None,
    certify: options.Certify = False,
    no_exact: options.NoExact = False,
    tv: Annotated[
        float | None, Option("--tv", metavar="DISTANCE", help="The total variation distance to stay within.")
    ] = None,
    trajectory: Annotated[bool, Option("--trajectory", help="Print consecutive states of the spec's chain.")] = False,
    time_limit: options.TimeLimit = TIME_LIMIT,
    jobs: options.Jobs = None,
) -> None:
    """Draw states by weight, one JSON object a line."""
    with running(spec, settings, evidence, allow_files, given, time_limit, giving_up()) as run:
        samples = run.problem.sample(
            number, seed=seed, certify=certify, tv=tv, trajectory=trajectory, no_exact=no_exact, jobs=jobs, **run.limits
        )
    tell("\n".join([samples.basis, *run.problem.spec.readings]))
    sys.stdout.writelines(json.dumps(row) + "\n" for row in samples.rows())


def optimize(
    spec: options.SpecPath,
    maximize: Annotated[
        str | None, Option("--maximize", metavar="OBSERVABLE", help="What to maximise.  [default: the log weight]")
    ] = None,
    minimize: Annotated[str | None, Option("--minimize", metavar="OBSERVABLE", help="What to minimise.")] = None,
    cooling: Annotated[
        str | None,
        Option("--cooling", metavar="START:END:STEPS", help="The first and last temperatures, and the sweeps."),
    ] = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    evidence: options.EvidenceFile = None,
    allow_files: options.AllowFiles = None,
    given: options.Given = None,
    time_limit: options.TimeLimit = TIME_LIMIT,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
) -> None:
    """Search for the best valid state, by simulated annealing."""
    schedule = None if cooling is None else _parse_cooling(cooling)
    with running(spec, settings, evidence, allow_files, given, time_limit, giving_up(as_json)) as run:
        optimum = run.problem.optimize(
            maximize=maximize, minimize=minimize, cooling=schedule, seed=seed, jobs=jobs, **run.limits
        )
    run.show(optimum, as_json)


def diagnose(
    spec: options.SpecPath,
    start: Annotated[
        str | None, Option("--start", metavar="STATE", help="A line of `sample`, or an expression as in state.initial.")
    ] = None,
    tv: Annotated[float, Option("--tv", metavar="DISTANCE", help="The distance that counts as mixed.")] = 0.25,
    seed: options.Seed = None,
    settings: options.Settings = None,
    evidence: options.EvidenceFile = None,
    allow_files: options.AllowFiles = None,
    given: options.Given = None,
    time_limit: options.TimeLimit = TIME_LIMIT,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Find out whether the spec's chain mixes, and how fast."""
    with running(spec, settings, evidence, allow_files, given, time_limit, giving_up(as_json)) as run:
        check_plot(plot)
        diagnosis = run.problem.diagnose(start=start, tv=tv, seed=seed, **run.limits)
    run.show(diagnosis, as_json)
    draw(diagnosis, plot)


def _parse_cooling(text: str) -> tuple[float, float, int]:
    try:
        start, end, steps = map(float, text.split(":"))
        if steps.is_integer():
            return start, end, int(steps)
    except ValueError:
        pass
    cause = f"--cooling needs START:END:STEPS, with a whole number of steps, not {text!r}"
    raise SpecError(cause, hint="For example: --cooling 2:0.01:1000")
