"""Which files a spec may name. Their lines reach errors and reports, so a stranger's spec must not roam the disk."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tallywalk.compiler.spec.document import Node
from tallywalk.compiler.spec.outline import Outline
from tallywalk.compiler.spec.params import DataFile
from tallywalk.errors import Place, SpecError

Folders = Sequence[str | os.PathLike[str]]


def as_folders(allow_files: Folders | os.PathLike[str]) -> Folders:
    """A caller may give one path. Taken for a list, its first character could be the root of the disk."""
    return [allow_files] if isinstance(allow_files, str | os.PathLike) else allow_files


def check_files(outline: Outline, folder: Path, allowed: Folders) -> None:
    """Refuse a spec in `folder` that names a file out of bounds. What the user gave as a param is not checked."""
    for param in outline.params.values():
        if isinstance(param.source, DataFile) and param.source.spec_folder:
            check_path(param.source.path, [param.source.spec_folder, *allowed], param.place)
    for section in ("reduction", "sweep"):
        for node in files_in(outline.sections.get(section)):
            check_path(folder / node.value, [folder, *allowed], node.place)


def files_in(node: Node | None) -> Iterator[Node]:
    """The path of each {file: PATH} at or below this node."""
    if node and (file := node.get("file")) and isinstance(file.value, str):
        yield file
    elif node and node.parts:
        for part in node.parts.values() if isinstance(node.value, dict) else node.parts:
            yield from files_in(part)


def check_path(path: Path, allowed: Folders, place: Place | None = None) -> None:
    """After following links it must lie under one of `allowed` or the working directory, and not be hidden there."""
    try:
        real, *roots = (Path(os.path.realpath(each)) for each in (path, os.curdir, *allowed))
    except (OSError, ValueError) as error:
        raise SpecError(f"cannot read {path}: {error}", place) from None
    within = [real.relative_to(root).parts for root in roots if real.is_relative_to(root)]
    if all(any(part.startswith(".") for part in parts) for parts in within):
        fault = "is hidden, or in a hidden folder" if within else "is outside its folder and the working directory"
        hint = f"If you trust the spec, add --allow-files {real if real.name.startswith('.') else real.parent}"
        raise SpecError(f"a spec may not read {path}, which {fault}", place, f"{hint} (from Python, allow_files=).")
