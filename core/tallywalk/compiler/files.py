"""Reading files: compression, the size limit, text, and the choice of a reader."""

import gzip
import inspect
import io
import keyword
import lzma
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tallywalk import limits
from tallywalk.contract.registry import registry
from tallywalk.errors import Place, SpecError

DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}


def extension(path: str | Path) -> str:
    """The lower-case extension underneath any compression, without its dot: `gr` for `ex070.gr.xz`."""
    return Path(_plain_name(Path(path))).suffix[1:].lower()


def read_bytes(path: str | Path) -> bytes:
    """The content, decompressed. Past `limits.FILE_BYTES` it is refused without being read further."""
    path = Path(path)
    _check_file(path)
    try:
        with DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as stream:
            content: bytes = stream.read(limits.FILE_BYTES + 1)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise _unreadable(path, error) from None
    _check_size(path, len(content))
    return content


def read_text(path: str | Path) -> str:
    """The content of a UTF-8 file, decompressed, without a byte-order mark, and with `\\n` for every line end."""
    try:
        text = io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise _not_text(path, error.object.count(b"\n", 0, error.start), error.object[error.start]) from None
    if "\0" in text:
        raise _not_text(path, text.count("\n", 0, text.index("\0")), 0)
    return text


def read_data(path: str | Path, /, format: str | None = None, **options: Any) -> Any:
    """What the reader named by `format`, or else by the file's extension, makes of the file."""
    path = Path(path)
    _check_file(path)
    readers = registry().readers
    name = extension(path) if format is None else str(format).lower()
    try:
        read = readers.require(name)
    except SpecError as error:
        cause = error.cause if format else f"no reader for the extension of {path}; name one with `format:`"
        raise SpecError(cause, hint=error.hint) from None
    arguments = _arguments(name, read, options)
    with _uncompressed(path) as plain:
        try:
            return read(plain, **arguments)
        except SpecError as error:
            place = error.place or Place(str(plain))
            place = replace(place, file=str(path)) if place.file == str(plain) else place
            raise SpecError(error.cause, place, error.hint) from None
        except (Exception, SystemExit) as error:
            cause = f"the {name} reader of plugin {readers.owner(name)!r} failed: {type(error).__name__}: {error}"
            raise SpecError(cause, Place(str(path))) from error


def _arguments(name: str, read: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    """The options under the names that `read` declares."""
    try:
        parameters = list(inspect.signature(read).parameters.values())[1:]
    except ValueError:  # a function written in C may not say what it takes
        return options
    declared = {
        parameter.name[:-1] if keyword.iskeyword(parameter.name.removesuffix("_")) else parameter.name: parameter.name
        for parameter in parameters
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    for option in options:
        if option not in declared and not takes_any:
            hint = f"Its options are: {', '.join(declared)}" if declared else "It takes no options."
            raise SpecError(f"the {name} reader has no option {option!r}", hint=hint)
    return {declared.get(option, option): value for option, value in options.items()}


def _plain_name(path: Path) -> str:
    return path.stem if path.suffix.lower() in DECOMPRESSORS else path.name


@contextmanager
def _uncompressed(path: Path) -> Iterator[Path]:
    """`path` itself, or a decompressed copy that lasts for the block."""
    if _plain_name(path) == path.name:
        yield path
        return
    content = read_bytes(path)
    with TemporaryDirectory(prefix="tallywalk-") as folder:
        plain = Path(folder, _plain_name(path))
        plain.write_bytes(content)
        del content
        yield plain


def _check_file(path: Path) -> None:
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from None
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device might never end
        raise SpecError(f"cannot read {path}: it is not a regular file")
    _check_size(path, status.st_size)


def _check_size(path: Path, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise SpecError(f"{path} holds more than the limit of {limits.FILE_BYTES // 2**20} MiB")


def _unreadable(path: Path, error: Exception) -> SpecError:
    return SpecError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}")


def _not_text(path: str | Path, lines_before: int, byte: int) -> SpecError:
    place = Place(str(path), lines_before + 1)
    return SpecError(f"the file is not UTF-8 text (byte {byte:#04x})", place, "Save it as UTF-8 text.")
