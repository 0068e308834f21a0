"""Reading files: compression, the size limit, text, and the choice of a reader."""

import bz2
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
from tallywalk.compiler.reading import Reading
from tallywalk.contract.registry import registry
from tallywalk.errors import Place, SpecError

DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}


def extension(path: str | Path) -> str:
    """The lower-case extension underneath any compression, without its dot: `gr` for `ex070.gr.xz`."""
    return Path(_plain_name(Path(path))).suffix[1:].lower()


def evidence_names(path: Path) -> list[str]:
    """Those that a model's evidence goes by: `a.uai.evid` and `a.evid`, compressed or not."""
    plain = Path(_plain_name(path))
    return [f"{stem}.evid{ending}" for stem in (plain.name, plain.stem) for ending in ("", *DECOMPRESSORS)]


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


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """The content, decompressed, with `\\n` for every line end. By default it is UTF-8, less any byte-order mark."""
    try:
        text = io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding=encoding or "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise _not_text(path, encoding, error.object.count(b"\n", 0, error.start), error.object[error.start]) from None
    except (LookupError, TypeError, ValueError) as error:
        raise SpecError(f"cannot read {path} with `encoding: {encoding}`: {error}") from None
    if "\0" in text:
        raise _not_text(path, encoding, text.count("\n", 0, text.index("\0")), 0)
    return text


def read_data(path: str | Path, /, format: str | None = None, encoding: str | None = None, **options: Any) -> Reading:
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
    with _plain_copy(path, encoding) as plain:
        try:
            found = read(plain, **arguments)
            return found if isinstance(found, Reading) else Reading(found)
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
def _plain_copy(path: Path, encoding: str | None) -> Iterator[Path]:
    """`path` itself, or a copy that lasts for the block: decompressed, and turned from `encoding` into UTF-8."""
    if _plain_name(path) == path.name and encoding is None:
        yield path
        return
    content = read_bytes(path) if encoding is None else read_text(path, encoding).encode(errors="surrogatepass")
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


def _not_text(path: str | Path, encoding: str | None, lines_before: int, byte: int) -> SpecError:
    place = Place(str(path), lines_before + 1)
    hint = "Save it as UTF-8. For a data file, `encoding:` beside `file:` can name another, such as cp1252 or utf-16."
    return SpecError(f"the file is not {encoding or 'UTF-8'} text (byte {byte:#04x})", place, hint)
