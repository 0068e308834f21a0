"""From a path, or the name of a built-in, to a Spec."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from types import MappingProxyType
from typing import Any

import numpy as np
import yaml

from tallywalk.compiler.expressions.source import show
from tallywalk.compiler.files import extension
from tallywalk.compiler.spec.access import Folders, as_folders, check_files
from tallywalk.compiler.spec.outline import Outline, builtin_outline, extend, parse_outline, read_outline
from tallywalk.compiler.spec.spec import Spec, sweep_of
from tallywalk.contract.registry import registry
from tallywalk.errors import Place, SpecError

NO_PARAMS: Mapping[str, Any] = MappingProxyType({})
UNFILED = Path("spec")  # what a spec that is in no file is called


def load_spec(path: str | Path, params: Mapping[str, Any] = NO_PARAMS, allow_files: Folders = ()) -> Spec:
    """In `params`, text is an expression, a Path or {"file": ...} is a data file, and anything else is literal."""
    return _checked(Spec.of(Path(path), _outline(Path(path), params, allow_files), {}))


def dict_spec(written: Mapping[str, Any], params: Mapping[str, Any] = NO_PARAMS, allow_files: Folders = ()) -> Spec:
    """What a YAML file would hold, but with any values as params. Files are found from the working directory."""
    own = written.get("params")
    values = {name: value for name, value in own.items() if not _is_source(value)} if isinstance(own, dict) else {}
    if values and isinstance(own, dict):
        written = {**written, "params": {**own, **dict.fromkeys(values)}}
    try:
        text = yaml.dump(dict(written), Dumper=_Dumper, sort_keys=False, width=2**20, allow_unicode=True)
    except yaml.representer.RepresenterError as error:
        hint = "Outside `params`, give text, numbers, lists and dicts."
        raise SpecError(f"a spec cannot hold {show(error.args[-1])}", Place(str(UNFILED)), hint) from None
    outline = parse_outline(text, UNFILED).with_params({**values, **params})
    check_files(outline, UNFILED.parent, as_folders(allow_files))
    return _checked(Spec.of(UNFILED, outline, {}))


def _is_source(value: Any) -> bool:
    """An expression or a file stays in the spec, so that it has a place and the rules on files apply."""
    return isinstance(value, str) or (isinstance(value, dict) and "file" in value)


class _Dumper(yaml.SafeDumper):
    """All text is quoted, since PyYAML would leave bare some that is a number in YAML 1.2."""


_Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))
_Dumper.add_representer(range, lambda dumper, values: dumper.represent_list(values))
_Dumper.add_multi_representer(PurePath, lambda dumper, path: dumper.represent_data(str(path)))
for _kind in (np.ndarray, np.generic):
    _Dumper.add_multi_representer(_kind, lambda dumper, array: dumper.represent_data(array.tolist()))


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
