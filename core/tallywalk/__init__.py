"""Tallywalk answers "how many?" where listing is hopeless."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tallywalk.errors import Inconclusive, Place, SpecError
from tallywalk.version import __version__

if TYPE_CHECKING:
    from tallywalk.api import Problem, load, problem
    from tallywalk.compiler.reading import Reading
    from tallywalk.contract.extension import (
        UNSET,
        Diagram,
        Engine,
        Factor,
        KernelData,
        Maybe,
        Move,
        Reduction,
        Unknown,
        uniform,
    )
    from tallywalk.contract.hookspecs import hookimpl
    from tallywalk.model import Model, Sum, Tables
    from tallywalk.result import Check, Result
    from tallywalk.solver.evidence import Evidence
    from tallywalk.solver.part import Part
    from tallywalk.solver.query import Query

# Imported on first use, so that `--help` does not wait for NumPy and Numba.
_HOMES = "contract.hookspecs contract.extension result compiler.reading model solver.evidence solver.part api"

__all__ = [
    "UNSET",
    "Check",
    "Diagram",
    "Engine",
    "Evidence",
    "Factor",
    "Inconclusive",
    "KernelData",
    "Maybe",
    "Model",
    "Move",
    "Part",
    "Place",
    "Problem",
    "Query",
    "Reading",
    "Reduction",
    "Result",
    "SpecError",
    "Sum",
    "Tables",
    "Unknown",
    "__version__",
    "hookimpl",
    "load",
    "problem",
    "uniform",
]


def __getattr__(name: str) -> Any:
    for home in _HOMES.split() if name in __all__ else ():
        if hasattr(module := import_module(f"tallywalk.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'tallywalk' has no attribute {name!r}")
