"""From a folder to its runs: one for each spec, or for each combination of its sweep."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from tallywalk import limits
from tallywalk.batch.run import File, Run, digest, file_digest, installed_versions
from tallywalk.compiler.files import extension, read_text
from tallywalk.compiler.spec import parse_setting, read_sweep
from tallywalk.compiler.spec.access import Folders, check_path, files_in
from tallywalk.compiler.spec.outline import Outline, read_outline
from tallywalk.compiler.spec.params import DataFile, given_param
from tallywalk.contract.registry import registry
from tallywalk.errors import Place, SpecError
from tallywalk.options import CountOptions

YAML = ("yaml", "yml")
PLACEMENT = ("jobs", "scheduler", "time_limit")  # an answer is as good whatever these were
OPTIONAL = ("no_exact", "curve_from", "marginals", "by", "given")  # a stored result lacks them unless they were set


def find_specs(folder: Path) -> dict[str, Path]:
    """By their paths within the folder. A .cnf or .uai file is taken for data wherever there is a YAML spec."""
    if not os.path.exists(folder):
        raise SpecError(f"there is no folder {folder}")
    if folder.is_file():
        return {folder.name: folder}
    paths = list(_visible_files(folder))
    problem_files = registry().readers.keys() & registry().problems.keys()
    specs = [path for path in paths if extension(path) in YAML]
    specs = specs or [path for path in paths if extension(path) in problem_files]
    if not specs:
        raise SpecError(f"there is no spec under {folder}", hint="A spec's name ends in .yaml or .yml.")
    return {path.relative_to(folder).as_posix(): path for path in sorted(specs)}


def _visible_files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise SpecError(f"cannot list {error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


class Planner:
    """`options.seed` is the batch's seed. `settings` replace params in every run. `allowed` may hold their files."""

    def __init__(self, settings: Mapping[str, Any], options: CountOptions, allowed: Folders) -> None:
        self.allowed = allowed
        self.settings = {name: _plain_setting(name, value) for name, value in settings.items()}
        left_out = {*PLACEMENT, *(name for name in OPTIONAL if getattr(options, name) == getattr(CountOptions(), name))}
        listed = asdict(options) | {"given": list(options.given)}
        self.options = {name: value for name, value in listed.items() if name not in left_out}
        self.time_limit, self.versions = float(options.time_limit), installed_versions()
        self.file_digest = cache(file_digest)

    def plan(self, specs: Mapping[str, Path]) -> list[Run]:
        runs: list[Run] = []
        for name, path in specs.items():
            runs += self._runs_of(File(path, name, None))
            if len(runs) > limits.BATCH_RUNS:
                raise SpecError(f"this batch passes the limit of {limits.BATCH_RUNS:,} runs", hint="Split the folder.")
        if not runs:
            raise SpecError("there is nothing to count: a plain chain declares no target")
        return runs

    def _runs_of(self, spec: File) -> list[Run]:
        text, is_yaml = None, extension(spec.path) in YAML
        try:
            check_path(spec.path, self.allowed)  # it may be a link
            spec = replace(spec, sha256=self.file_digest(spec.path))
            text, outline = (read_text(spec.path), read_outline(spec.path)) if is_yaml else (None, Outline())
            if outline.is_plain:  # it has no Z
                return []
            sweep = read_sweep(spec.path, self.settings, self.allowed)
            if (count := math.prod(map(len, sweep.values()))) > limits.SWEEP_RUNS:
                cause = f"this sweep has {count:,} combinations, and the limit is {limits.SWEEP_RUNS:,}"
                raise SpecError(cause, Place(str(spec.path)))
            runs = (self._run(spec, text, outline, dict(zip(sweep, values))) for values in product(*sweep.values()))
            return list({digest(run.written): run for run in runs}.values())  # a repeated value is one run
        except Exception as error:  # whatever is wrong with one spec, the rest go on
            fault = str(error) if isinstance(error, SpecError) else f"{type(error).__name__}: {error}"
            return [replace(self._run(spec, text, Outline(), {}), fault=fault)]

    def _run(self, spec: File, text: str | None, outline: Outline, swept: dict[str, Any]) -> Run:
        folder, params = spec.path.parent, {**swept, **self.settings}
        written = {name: _written(value, folder if name in swept else Path()) for name, value in params.items()}
        options = {**self.options, "seed": int(digest([self.options["seed"], spec.name, written])[:12], 16)}
        data = []
        for name, param in {**outline.params, **{name: given_param(name, params[name]) for name in params}}.items():
            if isinstance(source := param.source, DataFile):
                shown = _within(source.path, Path() if name in self.settings else folder)
                data.append(File(source.path, shown, self.file_digest(source.path), name, source.options))
        for name in (node.value for node in files_in(outline.sections.get("reduction"))):
            data.append(File(folder / name, name, self.file_digest(folder / name)))
        return Run(spec, text, tuple(data), params, written, tuple(swept), options, self.time_limit, self.versions)


def _within(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _written(value: Any, folder: Path) -> str:
    if isinstance(value, dict) and isinstance(value.get("file"), str):
        value = {**value, "file": _within(Path(value["file"]), folder)}
    if not isinstance(value, str):
        return repr(value)
    return value if value.strip() and parse_setting(f"param={value}")[1] == value else json.dumps(value)


def _plain_setting(name: str, value: Any) -> Any:
    """A stored result is recognised by the text of its params, so that text must say all that there is."""
    if isinstance(value, os.PathLike):
        return {"file": os.fspath(value)}
    if type(value) is dict:
        return {key: str(part) if key == "file" else _plain_setting(name, part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_plain_setting(name, part) for part in value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    hint = "Give Python's own numbers, lists and dicts, an expression as text, or the Path of a data file."
    raise SpecError(f"a batch cannot store the param {name}, which holds a {type(value).__name__}", hint=hint)
