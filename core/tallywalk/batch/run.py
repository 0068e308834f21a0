"""One run of a batch, and what comes of it. Both are plain data, so that they can be sent to another machine."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tallywalk.compiler.files import read_bytes
from tallywalk.contract.registry import registry
from tallywalk.errors import SpecError
from tallywalk.version import __version__

Status = Literal["ok", "inconclusive", "invalid", "failed", "missing"]


@dataclass(frozen=True)
class File:
    """A file that a run reads. `name` is its path as the user wrote it, and `param` the param that names it."""

    path: Path
    name: str
    sha256: str | None  # None if it cannot be read
    param: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # for the reader


@dataclass(frozen=True)
class Run:
    spec: File
    spec_text: str | None
    data: tuple[File, ...]
    params: Mapping[str, Any]  # as `load` takes them
    written: Mapping[str, str]  # the same, as `--set` takes them
    swept: tuple[str, ...]
    options: Mapping[str, Any]  # of `count`: those that a stored answer must share
    time_limit: float
    versions: Mapping[str, str]
    fault: str | None = None  # why it cannot be run

    @property
    def files(self) -> tuple[File, ...]:
        return (self.spec, *self.data)

    @property
    def inputs(self) -> dict[str, Any]:
        """Everything that decides the answer, and nothing that depends on where the folder is."""
        return {
            "spec": self.spec.name,
            "spec_sha256": self.spec.sha256,
            "data": {file.name: file.sha256 for file in self.data},
            "params": dict(self.written),
            "options": dict(self.options),
            "versions": dict(self.versions),
        }


@dataclass(frozen=True)
class Expectation:
    """A spec's `expect`. `log_z` is None for Z = 0, and `log_rounding` allows for the digits that were not written."""

    status: Literal["ok", "inconclusive"]
    log_z: float | None = None
    log_rounding: float = 0.0


@dataclass(frozen=True)
class Outcome:
    """`result` is what `count --json` prints."""

    status: Status
    reason: str | None = None
    result: dict[str, Any] | None = None
    expect: Expectation | None = None
    name: str | None = None
    description: str = ""


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str | None:
    try:
        return hashlib.sha256(read_bytes(path)).hexdigest()
    except SpecError:
        return None


def installed_versions() -> dict[str, str]:
    """Of Tallywalk, of each plugin's distribution, and of NetworkX, whose seeded graphs differ between releases."""
    import networkx

    plugins = {plugin.distribution: plugin.version for plugin in registry().plugins}
    return {**plugins, "networkx": networkx.__version__, "tallywalk": __version__}
