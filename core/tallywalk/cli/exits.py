"""The exit statuses, and the errors that lead to them."""

import functools
import os
import sys
from collections.abc import Callable

import typer

from tallywalk.errors import SpecError

FAILURES = 1
BAD_INPUT = 2
INCONCLUSIVE = 3
CLOSED_PIPE = 141  # what a shell reports for any program that outlives its reader


def without_tracebacks(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each trouble that is not a bug ending in a message and its exit status."""

    @functools.wraps(command)
    def run(**arguments: object) -> None:
        try:
            try:
                command(**arguments)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits
            raise typer.Exit(CLOSED_PIPE) from None
        except (SpecError, MemoryError, OSError) as error:
            tell(complaint(error))
            raise typer.Exit(BAD_INPUT) from None
        except KeyboardInterrupt:
            tell("Interrupted.")
            raise typer.Exit(INCONCLUSIVE) from None

    return run


def complaint(error: Exception) -> str:
    return "out of memory: the problem is too large for this machine" if isinstance(error, MemoryError) else str(error)


def tell(message: object) -> None:
    """Standard error is for whatever is not a result."""
    print(message, file=sys.stderr, flush=True)
