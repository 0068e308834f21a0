"""The contract between Tallywalk and a plugin.

A plugin is a module or object, named in the entry point group `tallywalk`, whose hooks are marked with `hookimpl`.
Each hook takes no arguments, runs once in each process, and returns `{name: object}`. It should be quick, and leave
heavy imports to the objects that it returns.

No name is ever replaced. The language's own names and those of the built-ins stay theirs, and a name that two other
plugins claim belongs to neither. A clash, like any other fault of a plugin, is listed by `tallywalk plugins` and
stops only the specs that need what is missing.
"""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from tallywalk.contract.extension import Engine, Factor, Move, Reduction

PROJECT = "tallywalk"

hookimpl = pluggy.HookimplMarker(PROJECT)
hookspec = pluggy.HookspecMarker(PROJECT)


@hookspec
def tallywalk_problems() -> Mapping[str, str | PathLike[str]]:
    """Paths of YAML specs, which other specs name with `problem:` and may extend.

    A param whose value is null must be given by the user; any other value is its default.
    """
    raise NotImplementedError


@hookspec
def tallywalk_functions() -> Mapping[str, Callable[..., Any]]:
    """Plain functions for expressions, named by identifiers. Functions and factors share one set of names.

    A function gives the same result for the same arguments and changes none of them, since it may be called any
    number of times. Its arguments come from specs, so it must not run them as code or open them as files.
    """
    raise NotImplementedError


@hookspec
def tallywalk_readers() -> Mapping[str, Callable[..., Any]]:
    """Functions `read(path, **options)`, each named by a lower-case extension without its dot.

    `path` is a `pathlib.Path` to an uncompressed file, which may be gone once `read` returns. `options` are the keys
    beside `file:`; one that is a Python keyword, such as `as`, may be declared as `as_`. The result is a number, text,
    list, dict, NumPy array or NetworkX graph, or a frozen dataclass or NamedTuple of those, whose public fields
    become attributes in expressions. A bad file is refused with `tallywalk.SpecError`.
    """
    raise NotImplementedError


@hookspec
def tallywalk_moves() -> Mapping[str, "Move"]:
    """`tallywalk.Move` objects, which a spec lists by name under `proposal.moves`.

    A move must report its exact Hastings ratio, or the chain has the wrong stationary law.
    """
    raise NotImplementedError


@hookspec
def tallywalk_factors() -> Mapping[str, "Factor"]:
    """`tallywalk.Factor` objects, which a constraint or weight calls by name, as it calls a function.

    The score must depend only on the values of the variables that `bind` returned, and on its data.
    """
    raise NotImplementedError


@hookspec
def tallywalk_reductions() -> Mapping[str, "Reduction"]:
    """`tallywalk.Reduction` objects, which a spec names as `reduction.kind`.

    Z of the first stage must be computable exactly, and of two neighbouring stages one's support contains the other's.
    """
    raise NotImplementedError


@hookspec
def tallywalk_engines() -> Mapping[str, "Engine"]:
    """`tallywalk.Engine` objects. The solver gives each its turns on every model, beside Tallywalk's own.

    An engine's bounds and exact answers are taken on trust. Its estimates are held against the other engines' bounds.
    """
    raise NotImplementedError
