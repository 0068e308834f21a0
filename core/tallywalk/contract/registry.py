"""What the installed plugins supply, by name. A broken plugin becomes a `Fault` and stops nothing else."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from tallywalk.contract import hookspecs
from tallywalk.contract.extension import Engine, Factor, Move, Reduction
from tallywalk.contract.vetting import (
    CORE_NAMES,
    KINDS,
    Fault,
    Offer,
    Plugin,
    settle_clashes,
    survey,
)
from tallywalk.errors import SpecError

T = TypeVar("T")


class Catalogue(Mapping[str, T]):
    """The objects of one kind, in the order of their names."""

    def __init__(self, kind: str, offers: Iterable[Offer], faults: tuple[Fault, ...]) -> None:
        self._kind, self._faults = kind, faults
        self._offers = {offer.name: offer for offer in offers if offer.kind == kind}

    def __getitem__(self, name: str) -> T:
        return self._offers[name].value

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._offers))

    def __len__(self) -> int:
        return len(self._offers)

    def owner(self, name: str) -> str:
        """The name of the plugin that supplies `name`."""
        return self._offers[name].plugin.name

    def require(self, name: str) -> T:
        """The object, or a SpecError that suggests names and lists the plugins' faults."""
        if name in self:
            return self[name]
        known = sorted([*self, *CORE_NAMES.get(self._kind, ())] if self._kind in ("move", "reduction") else self)
        hints = [f"Did you mean {near!r}?" for near in difflib.get_close_matches(str(name), known, n=1)]
        hints.append(f"The {self._kind}s are: {', '.join(known) or 'none'}")
        hints.extend(f"It may be missing because {fault}" for fault in self._faults)
        raise SpecError(f"unknown {self._kind} {name!r}", hint="\n".join(hints))


@dataclass(frozen=True, eq=False)
class Registry:
    problems: Catalogue[Path]
    functions: Catalogue[Callable[..., Any]]
    readers: Catalogue[Callable[..., Any]]
    moves: Catalogue[Move]
    factors: Catalogue[Factor]
    reductions: Catalogue[Reduction]
    engines: Catalogue[Engine]
    plugins: tuple[Plugin, ...]  # the broken ones too
    faults: tuple[Fault, ...]


@cache
def registry() -> Registry:
    """The registry of the installed plugins."""
    return build_registry()


def build_registry(extra: Mapping[str, object] | None = None) -> Registry:
    """A fresh registry of the installed plugins, and of the `extra` plugin objects by name."""
    sources = [*_installed(), *((Plugin(name), _loader(module)) for name, module in (extra or {}).items())]
    offers: list[Offer] = []
    faults: list[Fault] = []
    for plugin, load in sources:
        for item in survey(plugin, load):
            if isinstance(item, Offer):
                offers.append(item)
            else:
                faults.append(Fault(plugin.name, item))
    offers, clashes = settle_clashes(offers)
    all_faults = (*faults, *clashes)
    catalogues: dict[str, Any] = {f"{kind}s": Catalogue(kind, offers, all_faults) for kind in KINDS}
    return Registry(**catalogues, plugins=tuple(plugin for plugin, _ in sources), faults=all_faults)


def _loader(module: object) -> Callable[[], object]:
    return lambda: module


def _installed() -> Iterator[tuple[Plugin, Callable[[], object]]]:
    for point in sorted(metadata.entry_points(group=hookspecs.PROJECT), key=lambda point: (point.name, point.value)):
        about = point.dist.metadata if point.dist else {"Name": "", "Version": ""}
        yield Plugin(point.name, about["Name"], about["Version"]), point.load
