"""The exit statuses, and the errors that lead to them."""

import functools
import sys
from collections.abc import Callable

import typer

from tallywalk.errors import SpecError

FAILURES = 1
BAD_INPUT = 2
INCONCLUSIVE = 3


def refusing(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with bad input ending in a message and exit status 2."""

    @functools.wraps(command)
    def run(**arguments: object) -> None:
        try:
            command(**arguments)
        except (SpecError, MemoryError) as error:
            print(complaint(error), file=sys.stderr)
            raise typer.Exit(BAD_INPUT) from None

    return run


def complaint(error: SpecError | MemoryError) -> str:
    return str(error) if isinstance(error, SpecError) else "out of memory: this problem is too large for this machine"
