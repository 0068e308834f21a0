"""The command line. Commands parse, call the library and print; they import it late, so that `--help` is quick."""

import gc
import io
import sys
from typing import Annotated

import typer

from tallywalk.cli.chains import diagnose, optimize, sample
from tallywalk.cli.counting import batch, count, exact
from tallywalk.cli.exits import without_tracebacks
from tallywalk.cli.specs import check, explain, new, plugins, schema
from tallywalk.cli.watchdog import Watchdog
from tallywalk.version import __version__

# Help is plain text: importing Rich to draw it would take longer than all the rest.
app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (count, exact, sample, optimize, diagnose, check, explain, batch, plugins, schema, new):
    app.command()(without_tracebacks(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tallywalk {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Tallywalk answers "how many?" where listing is hopeless.

    Exit status: 0 answered, 1 batch failures, 2 bad input, 3 inconclusive.
    """


def main() -> None:
    Watchdog.owns_process = True
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a spec's names may not fit the terminal's encoding
    try:
        app(prog_name="tallywalk")
    finally:
        gc.freeze()  # spares the collections at exit
