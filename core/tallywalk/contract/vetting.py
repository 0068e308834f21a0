"""Calling one plugin's hooks, and sorting what they offer into the sound and the faulty."""

import difflib
import keyword
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pluggy

from tallywalk.contract import hookspecs
from tallywalk.contract.extension import Engine, Factor, Move, Reduction

KINDS = ("problem", "function", "reader", "move", "factor", "reduction", "engine")
CALLED_KINDS = ("function", "factor")  # both are called in expressions, so they share one set of names
RECORDS = {"move": Move, "factor": Factor, "reduction": Reduction, "engine": Engine}
HOOKS = {f"tallywalk_{kind}s": kind for kind in KINDS}

LANGUAGE_NAMES = frozenset(
    "range len sum prod min max abs all any sorted reversed zip enumerate list tuple set dict int product combinations "
    "permutations accumulate exp log sqrt comb factorial all_different pi graph floor ceil lgamma sin cos tan asin "
    "acos atan atan2 sinh cosh tanh choices uniform normal".split()
)
CORE_NAMES = {
    "function": LANGUAGE_NAMES,
    "factor": LANGUAGE_NAMES,
    "reader": frozenset({"gz", "xz"}),
    "move": frozenset({"resample", "swap", "rewrite"}),
    "reduction": frozenset({"auto", "add_constraints", "add_variables", "pin", "anneal", "vary"}),
}


@dataclass(frozen=True)
class Plugin:
    name: str
    distribution: str = ""
    version: str = ""

    @property
    def shipped(self) -> bool:
        return self.distribution == hookspecs.PROJECT


@dataclass(frozen=True)
class Fault:
    plugin: str
    cause: str

    def __str__(self) -> str:
        return f"plugin {self.plugin!r} {self.cause}"


class Offer(NamedTuple):
    plugin: Plugin
    kind: str
    name: str
    value: Any


def survey(plugin: Plugin, load: Callable[[], object]) -> Iterator[Offer | str]:
    """Each sound offer of a plugin, and the cause of each fault."""
    # A manager for each plugin keeps a failure, or a hook wrapper, from touching the other plugins' results.
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    try:
        module = load()
        manager.register(module, plugin.name)
    except (Exception, SystemExit) as error:
        yield f"failed to load: {_describe(error)}"
        return
    hooks = {caller.name: caller for caller in manager.get_hookcallers(module) or ()}
    unmarked = [name for name in HOOKS if name not in hooks and name in dir(module)]
    yield from (f"has not marked {name} with @tallywalk.hookimpl" for name in unmarked)
    if not hooks and not unmarked:
        yield "has no hook marked with @tallywalk.hookimpl"
    for name, hook in hooks.items():
        if name in HOOKS:
            yield from _call_hook(plugin, hook)
        elif not all(implementation.optionalhook for implementation in hook.get_hookimpls()):
            nearest = difflib.get_close_matches(name, HOOKS, n=1, cutoff=0)[0]
            yield f"has an unknown hook {name}; did you mean {nearest}?"


def _call_hook(plugin: Plugin, hook: pluggy.HookCaller) -> Iterator[Offer | str]:
    kind = HOOKS[hook.name]
    try:
        results = list(hook()) or [None]
    except (Exception, SystemExit) as error:
        yield f"failed in {hook.name}: {_describe(error)}"
        return
    for result in results:
        if not isinstance(result, Mapping):
            yield f"returned {type(result).__name__} from {hook.name}, where a dict from name to {kind} belongs"
            continue
        for name, value in result.items():
            if flaw := _flaw_of_name(plugin, kind, name) or _flaw_of_value(kind, value):
                yield f"offers the {kind} {name!r}, but {flaw}"
            else:
                yield Offer(plugin, kind, name, Path(value).absolute() if kind == "problem" else value)


def _flaw_of_name(plugin: Plugin, kind: str, name: object) -> str | None:
    if not isinstance(name, str) or not name:
        return "a name must be text"
    if kind == "reader" and not re.fullmatch(r"[a-z0-9_+-]+", name):
        return "a reader's name is a lower-case extension without its dot"
    if kind in CALLED_KINDS and (not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_")):
        return "an expression could not call that name"
    if name in CORE_NAMES.get(kind, ()) or (kind in CALLED_KINDS and not plugin.shipped and _is_graph_generator(name)):
        return "that name is Tallywalk's own"
    return None


def _is_graph_generator(name: str) -> bool:
    """Asked of other plugins' names only, so that the built-ins alone never wait for NetworkX."""
    from networkx import generators

    homes = (generators, generators.harary_graph)
    kept_elsewhere = name in ("complete_bipartite_graph", "from_prufer_sequence")
    return kept_elsewhere or any(callable(getattr(home, name, None)) for home in homes)


def _flaw_of_value(kind: str, value: object) -> str | None:
    if kind == "problem":
        is_file = isinstance(value, str | os.PathLike) and os.path.isfile(value)
        return None if is_file else f"{str(value)[:200]!r} is not the path of a file"
    if kind not in RECORDS:
        return None if callable(value) else f"it is of type {type(value).__name__}, not a function"
    if not isinstance(value, RECORDS[kind]):
        return f"it is of type {type(value).__name__}, not tallywalk.{RECORDS[kind].__name__}"
    for part in ("prepare", "propose", "bind", "score", "stages", "start"):
        if hasattr(value, part) and not callable(getattr(value, part)):
            return f"its {part} is not a function"
    return None


def settle_clashes(offers: list[Offer]) -> tuple[list[Offer], list[Fault]]:
    """A contested name stays with the built-ins, or else goes to nobody: installing a plugin never changes a count."""
    claims = defaultdict(list)
    for offer in offers:
        claims["function" if offer.kind in CALLED_KINDS else offer.kind, offer.name].append(offer)
    kept, faults = [], []
    for rivals in claims.values():
        for offer in rivals:
            if len(rivals) == 1 or offer.plugin.shipped:
                kept.append(offer)
                continue
            others = ", ".join(repr(rival.plugin.name) for rival in rivals if rival is not offer)
            cause = f"offers the {offer.kind} {offer.name!r}, but plugin {others} uses that name too"
            faults.append(Fault(offer.plugin.name, cause))
    return kept, faults


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
