"""From a path, or the name of a built-in, to a Spec."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tallywalk.compiler.files import extension
from tallywalk.compiler.spec.access import Folders, as_folders, check_files
from tallywalk.compiler.spec.outline import Outline, builtin_outline, extend, read_outline
from tallywalk.compiler.spec.spec import Spec, sweep_of
from tallywalk.contract.registry import registry

NO_PARAMS: Mapping[str, Any] = MappingProxyType({})


def load_spec(path: str | Path, params: Mapping[str, Any] = NO_PARAMS, allow_files: Folders = ()) -> Spec:
    """In `params`, text is an expression, a Path or {"file": ...} is a data file, and anything else is literal."""
    return _checked(Spec.of(Path(path), _outline(Path(path), params, allow_files), {}))


def builtin_spec(name: str, params: Mapping[str, Any] = NO_PARAMS) -> Spec:
    return _checked(Spec.of(registry().problems.require(name), _builtin(name).with_params(params), {}))


def read_sweep(
    path: str | Path, params: Mapping[str, Any] = NO_PARAMS, allow_files: Folders = ()
) -> dict[str, list[Any]]:
    """The sweep, evaluating only the params that it reads. A param given in `params` is no longer swept."""
    return sweep_of(Path(path), _outline(Path(path), params, allow_files), {})


def _builtin(name: str) -> Outline:
    return extend(builtin_outline(registry().problems.require(name), (name,)), Outline(), None)


def _outline(path: Path, params: Mapping[str, Any], allow_files: Folders) -> Outline:
    kind = extension(path)
    if kind not in ("yaml", "yml") and kind in registry().readers and kind in registry().problems:
        builtin = _builtin(kind)
        required = [name for name, param in builtin.params.items() if param.source is None]
        return builtin.with_params({**dict.fromkeys(required[:1], path), **params})
    outline = read_outline(path).with_params(params)
    if sweep := outline.sections.get("sweep"):
        unset = {name: node for name, node in sweep.parts.items() if name not in params}
        outline = replace(outline, sections={**outline.sections, "sweep": replace(sweep, parts=unset)})
    check_files(outline, path.parent, as_folders(allow_files))
    return outline


def _checked(spec: Spec) -> Spec:
    """Evaluate the options now, so that their errors are not put off until they are used."""
    _ = spec.epsilon, spec.delta, spec.estimator, spec.reduction, spec.sweep
    return spec
