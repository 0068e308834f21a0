"""What a spec compiles to: finite variables, factors and a proposal, as plain immutable data."""

from tallywalk.model.factors import Compiled, Sum, Tables
from tallywalk.model.model import Family, Model
from tallywalk.model.proposal import PluginMove, Proposal, Resample, Rewrite, Rule, Swap

__all__ = [
    "Compiled",
    "Family",
    "Model",
    "PluginMove",
    "Proposal",
    "Resample",
    "Rewrite",
    "Rule",
    "Sum",
    "Swap",
    "Tables",
]
