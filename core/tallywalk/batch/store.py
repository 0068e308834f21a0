"""The output folder. One batch holds it at a time, every write is atomic, and only the batch's own files are replaced.

A result's name holds a digest of its inputs, so a result is never replaced by the answer to another question.
"""

import hashlib
import json
import math
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from tallywalk.batch.run import Outcome, Run, digest
from tallywalk.errors import SpecError
from tallywalk.options import chosen_seed

FORMAT_VERSION = 1
RESULT_FORMAT, MANIFEST_FORMAT = "tallywalk-result", "tallywalk-batch"
TABLE, REPORT, MANIFEST, LOCK = "results.csv", "report.html", "batch.manifest", "batch.lock"
AVERAGES = "averages.csv"
CURRENT, EARLIER = "runs", "earlier"
PARTIAL = ".tallywalk-partial"
RESULT_NAME = re.compile(r"[\w-]+\.[0-9a-f]{20}\.json")

Record = dict[str, Any]  # as in schemas/result.schema.json


class UnreadableError(SpecError):
    """The file is damaged, or a batch did not write it."""


def read_result(path: str | os.PathLike[str]) -> Record:
    """A stored result, from this version of Tallywalk or an earlier one."""
    return _read(Path(path), RESULT_FORMAT)


def record_of(run: Run, outcome: Outcome, batch_seed: int) -> Record:
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "batch_seed": batch_seed,
        "time_limit": run.time_limit if math.isfinite(run.time_limit) else None,
        "inputs": run.inputs,
        "spec_text": run.spec_text,
        **asdict(outcome),
    }


def result_name(run: Run) -> str:
    label = " ".join([PurePosixPath(run.spec.name).stem, *(f"{name} {run.written[name]}" for name in run.swept)])
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', label)[:60].strip('-') or 'spec'}.{digest(run.inputs)[:20]}.json"


@contextmanager
def open_store(folder: Path, seed: int | None) -> Iterator["Store"]:
    """Without `seed`, that of the last batch in this folder is used, or else a fresh one."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # SQLite's lock works on every system, ends with the process however that dies, and writes nothing.
        with closing(sqlite3.connect(folder.absolute() / LOCK, timeout=0, isolation_level=None)) as lock:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            yield Store(folder, seed)
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise SpecError(f"another batch is using {folder}", hint="Wait for it, or give another --out.") from None
        raise SpecError(f"cannot lock {folder / LOCK}: {error}") from None
    except OSError as error:
        raise SpecError(f"cannot write {error.filename or folder}: {error.strerror or error}") from None


class Store:
    def __init__(self, folder: Path, seed: int | None) -> None:
        self.folder = folder
        manifest = _read(folder / MANIFEST, MANIFEST_FORMAT) if os.path.lexists(folder / MANIFEST) else {}
        self.seed = chosen_seed(manifest.get("seed") if seed is None else seed)
        self._written: dict[str, list[str]] = manifest.get("written", {})
        for name in (TABLE, REPORT):
            self._require_own(name)

    def has_written(self, name: str) -> bool:
        return name in self._written and os.path.lexists(self.folder / name)

    def begin(self, names: set[str]) -> None:
        """Keep the seed, and leave only the results with these names in the current folder."""
        self._save_manifest()
        current, earlier = self.folder / CURRENT, self.folder / EARLIER
        current.mkdir(exist_ok=True)
        for name in set(os.listdir(current)) - names:
            if RESULT_NAME.fullmatch(name):
                self.set_aside(name)
        for name in names.intersection(os.listdir(earlier) if earlier.is_dir() else ()):
            if not os.path.lexists(current / name):
                (earlier / name).rename(current / name)

    def load(self, run: Run) -> Record | None:
        """A damaged file is set aside."""
        if not os.path.lexists(path := self.folder / CURRENT / result_name(run)):
            return None
        with suppress(UnreadableError):
            if (record := read_result(path))["inputs"] == run.inputs:
                return record
        self.set_aside(path.name, ".damaged")
        return None

    def save(self, name: str, record: Record) -> None:
        _write_json(self.folder / CURRENT / name, RESULT_FORMAT, record)

    def publish(self, name: str, pieces: Iterable[str]) -> None:
        """Write a summary. Its digest is noted first, so that it is known for ours wherever the batch is killed."""
        partial = _write_partial(self.folder / f"{PARTIAL}-summary", pieces)
        self._written[name] = [*self._require_own(name), _sha256(partial)]
        self._save_manifest()
        partial.replace(self.folder / name)

    def _require_own(self, name: str) -> list[str]:
        """The digest of the file, if there is one."""
        if not os.path.lexists(path := self.folder / name):
            return []
        if path.is_file() and not path.is_symlink() and (found := _sha256(path)) in self._written.get(name, ()):
            return [found]
        cause = f"{path} was not written by a batch in this folder, or has been edited since"
        raise SpecError(cause, hint="It is left as it is. Move it away, or give another --out.")

    def set_aside(self, name: str, suffix: str = "") -> None:
        """Move a result to the folder of earlier ones, replacing nothing there."""
        (earlier := self.folder / EARLIER).mkdir(exist_ok=True)
        targets = (earlier / f"{name}{suffix}{f'.{number}' if number else ''}" for number in count())
        with suppress(FileNotFoundError):
            (self.folder / CURRENT / name).rename(next(path for path in targets if not os.path.lexists(path)))

    def _save_manifest(self) -> None:
        _write_json(self.folder / MANIFEST, MANIFEST_FORMAT, {"seed": self.seed, "written": self._written})


def _read(path: Path, format: str) -> Record:
    try:
        record = json.loads(path.read_bytes()) if path.is_file() else None
    except (ValueError, RecursionError):
        record = None
    if not (isinstance(record, dict) and record.get("format") == format and type(record.get("format_version")) is int):
        raise UnreadableError(f"{path} is missing, is damaged, or was not written by a batch")
    if record["format_version"] > FORMAT_VERSION:
        cause = f"{path} has format version {record['format_version']}, and this Tallywalk reads up to {FORMAT_VERSION}"
        raise SpecError(cause, hint="Upgrade Tallywalk, or give another --out.")
    if record.get("checksum") != digest({key: value for key, value in record.items() if key != "checksum"}):
        raise UnreadableError(f"{path} has been damaged or edited")
    return record


def _write_json(path: Path, format: str, fields: Record) -> None:
    record = {"format": format, "format_version": FORMAT_VERSION, **fields}
    record["checksum"] = digest(record)
    _write_partial(path.with_name(PARTIAL), [json.dumps(record, indent=1, allow_nan=False), "\n"]).replace(path)


def _write_partial(path: Path, pieces: Iterable[str]) -> Path:
    path.unlink(missing_ok=True)
    with open(path, "x", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        stream.writelines(pieces)
        stream.flush()
        os.fsync(stream.fileno())
    return path


def _sha256(path: Path) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
