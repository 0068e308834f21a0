"""The command line. Commands parse, call the library and print; they import it late, so that `--help` is quick."""

import typer

from tallywalk.cli.counting import count, exact
from tallywalk.cli.exits import refusing

app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, add_completion=False, no_args_is_help=True)
for command in (count, exact):
    app.command()(refusing(command))


def main() -> None:
    app(prog_name="tallywalk")
