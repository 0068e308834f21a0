"""`check`, `explain`, `new`, `schema` and `plugins`: the commands for writing a spec."""

from pathlib import Path
from typing import Annotated

import typer

from tallywalk.cli import options
from tallywalk.cli.exits import BAD_INPUT, INCONCLUSIVE, complaint, tell
from tallywalk.cli.running import giving_up, running
from tallywalk.errors import SpecError
from tallywalk.options import TIME_LIMIT
from tallywalk.wording import counted, table


def check(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help="The specs to check.", readable=False)],
    settings: options.Settings = None,
    allow_files: options.AllowFiles = None,
    given: options.Given = None,
) -> None:
    """Load and compile each spec, and report what is wrong."""
    from tallywalk.api import Problem
    from tallywalk.compiler.spec import load_spec

    params, bad = options.params_of(settings), 0
    for path in specs:
        try:
            problem = Problem(load_spec(path, params, allow_files or ())).given(given or ())
            problem.check()
        except (SpecError, MemoryError) as error:
            bad, message = bad + 1, complaint(error)
            tell(message if message.startswith(f"{path}:") else f"{path}: {message}")
        else:
            sizes = counted(problem.model.variable_count, "variable"), counted(problem.model.factor_count, "factor")
            print(f"{path}: ok, {' and '.join(sizes)}", *problem.spec.readings, sep="\n  ", flush=True)
    if bad and len(specs) > 1:
        tell(f"Errors in {bad} of {len(specs)} specs.")
    raise typer.Exit(BAD_INPUT if bad else 0)


def explain(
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
    no_exact: options.NoExact = False,
    time_limit: options.TimeLimit = TIME_LIMIT,
) -> None:
    """Show what a spec compiles to, and how `count` would work."""
    with running(spec, settings, evidence, allow_files, given, time_limit, giving_up()) as run:
        explanation = run.problem.explain(
            epsilon=epsilon, delta=delta, seed=seed, reduction=reduction, chain=chain, no_exact=no_exact, **run.limits
        )
    print(explanation)
    raise typer.Exit(INCONCLUSIVE if explanation.method.stopped else 0)


def new(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Where to write it.  [default: standard output]")
    ] = None,
) -> None:
    """Write a commented starter spec."""
    from tallywalk.compiler.spec.schema import schema_path, starter_text

    text = starter_text(schema_path().as_uri())
    if file is None:
        print(text, end="")
        return
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        hint = "`new` never overwrites. Choose another name." if isinstance(error, FileExistsError) else ""
        raise SpecError(f"cannot write {file}: {error.strerror}", hint=hint) from None
    tell(f"Wrote {file}. Try: tallywalk count {file}")


def schema() -> None:
    """Print the JSON Schema of a spec."""
    from tallywalk.compiler.spec import schema_text

    print(schema_text().rstrip("\n"))


def plugins() -> None:
    """List the installed plugins, what they supply, and any faults."""
    from tallywalk.contract.registry import registry
    from tallywalk.contract.vetting import KINDS

    installed = registry()
    for plugin in installed.plugins:
        rows = []
        for kind in KINDS:
            catalogue = getattr(installed, f"{kind}s")
            if names := [name for name in catalogue if catalogue.owner(name) == plugin.name]:
                rows.append((f"{kind}s", ", ".join(names)))
        rows += [("FAULT", str(fault)) for fault in installed.faults if fault.plugin == plugin.name]
        origin = f" ({plugin.distribution} {plugin.version})" if plugin.distribution else ""
        print("\n".join([plugin.name + origin, *table(rows)]))
