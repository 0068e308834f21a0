"""Self-avoiding walks and lattice proteins, for Tallywalk."""

from collections.abc import Callable
from pathlib import Path

import tallywalk
from tallywalk_polymers.bounds import walk_counts
from tallywalk_polymers.chain import self_avoiding
from tallywalk_polymers.pivot import pivot
from tallywalk_polymers.release import release
from tallywalk_polymers.sequences import hp_pattern, read_fasta


@tallywalk.hookimpl
def tallywalk_problems() -> dict[str, Path]:
    return {"polymer": Path(__file__).with_name("polymer.yaml")}


@tallywalk.hookimpl
def tallywalk_functions() -> dict[str, Callable[..., str]]:
    return {"hp_pattern": hp_pattern}


@tallywalk.hookimpl
def tallywalk_readers() -> dict[str, Callable[..., str]]:
    return {"fasta": read_fasta}


@tallywalk.hookimpl
def tallywalk_factors() -> dict[str, tallywalk.Factor]:
    return {"self_avoiding": self_avoiding}


@tallywalk.hookimpl
def tallywalk_moves() -> dict[str, tallywalk.Move]:
    return {"pivot": pivot}


@tallywalk.hookimpl
def tallywalk_reductions() -> dict[str, tallywalk.Reduction]:
    return {"release": release}


@tallywalk.hookimpl
def tallywalk_engines() -> dict[str, tallywalk.Engine]:
    return {"walk_counts": walk_counts}
