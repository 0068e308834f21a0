"""Tallywalk answers "how many?" where listing is hopeless."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tallywalk.errors import Inconclusive, Place, SpecError
from tallywalk.version import __version__

if TYPE_CHECKING:
    from tallywalk.api import Problem, load, problem
    from tallywalk.contract.extension import UNSET, Engine, Factor, KernelData, Maybe, Move, Reduction, Unknown, uniform
    from tallywalk.contract.hookspecs import hookimpl
    from tallywalk.model import Model, Sum, Tables
    from tallywalk.result import Check, Result
    from tallywalk.solver.evidence import Evidence

# Imported on first use, so that `--help` does not wait for NumPy and Numba.
_HOMES = {
    "api": ("Problem", "load", "problem"),
    "contract.extension": (
        "UNSET",
        "Engine",
        "Factor",
        "KernelData",
        "Maybe",
        "Move",
        "Reduction",
        "Unknown",
        "uniform",
    ),
    "contract.hookspecs": ("hookimpl",),
    "model": ("Model", "Sum", "Tables"),
    "result": ("Check", "Result"),
    "solver.evidence": ("Evidence",),
}

__all__ = [
    "UNSET",
    "Check",
    "Engine",
    "Evidence",
    "Factor",
    "Inconclusive",
    "KernelData",
    "Maybe",
    "Model",
    "Move",
    "Place",
    "Problem",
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
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"tallywalk.{module}"), name)
    raise AttributeError(f"module 'tallywalk' has no attribute {name!r}")
