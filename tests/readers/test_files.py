"""Compression, text, the choice of a reader, and what a plugin's reader gets."""

import bz2
import gzip
import lzma
from types import SimpleNamespace

import pytest

from tallywalk import SpecError, hookimpl
from tallywalk.compiler import files
from tallywalk.contract.registry import build_registry

LOOPED = b"p edge 2 2\ne 1 2\ne 2 2\n"


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("XZ", lzma.compress), ("bz2", bz2.compress)])
def test_compressed_files(read, refusal, suffix, compress):
    assert list(read(f"COL.{suffix}", compress(LOOPED), {"loops": "drop"}).edges) == [(1, 2)]
    assert f"data.col.{suffix}:3: vertex 2 has a self-loop" in refusal(f"col.{suffix}", compress(LOOPED))[1]
    assert "cannot read" in refusal(f"col.{suffix}", compress(LOOPED)[:-9])[1]
    assert "cannot read" in refusal(f"col.{suffix}", LOOPED)[1]


def test_text_loses_its_mark_and_gets_one_line_end(tmp_path):
    (tmp_path / "a").write_bytes("\ufeffé\r\nb\rc\n".encode())
    assert files.read_text(tmp_path / "a") == "é\nb\nc\n"


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_another_encoding_must_be_named(read, refusal, encoding, line):
    content = "a b\nb é\n" if encoding == "latin-1" else "a b\n"
    found, message = refusal("edgelist", content.encode(encoding))
    assert found == line and "`encoding:`" in message
    graph = read("edgelist.gz", gzip.compress(content.encode(encoding)), {"encoding": encoding})
    assert list(graph) == list(dict.fromkeys(content.split()))


@pytest.mark.parametrize("encoding", ["klingon", "zip", "utf-16", "ascii", 8, ["utf-8"]])
def test_an_encoding_that_does_not_serve(refusal, encoding):
    assert str(encoding) in refusal("edgelist", "é b".encode() + b"\n", {"encoding": encoding})[1]


@pytest.mark.parametrize(
    ("name", "content", "options", "line"),
    [
        (
            "a.col",
            "p edge 3 3\ne 1 2\ne 2 1\ne 3 3",
            {"loops": "drop"},
            "3 vertices, 1 edge, 1 repeated edge merged, 1 self-loop dropped",
        ),
        (
            "a.csv",
            "Items\nname,kg\na,1\n,\nb,2",
            {},
            "2 rows, 2 columns, header 'name, kg', 1 title left out, 1 empty row left out",
        ),
        ("a.json", "[1, 2]", {}, "2 items"),
        ("a.kp", "1 9\n4 5", {}, "1 item, capacity 9"),
    ],
)
def test_a_line_says_what_was_read(tmp_path, name, content, options, line):
    (tmp_path / name).write_text(content)
    assert str(files.read_data(tmp_path / name, **options)) == line


def test_what_is_not_a_file(tmp_path):
    with pytest.raises(SpecError, match=r"missing\.col: No such file"):
        files.read_data(tmp_path / "missing.col")
    with pytest.raises(SpecError, match="not a regular file"):
        files.read_text(tmp_path)


def test_format_and_options(read, refusal):
    assert list(read("txt", "1 2\n", {"format": "edgelist"}).edges) == [(1, 2)]
    assert "name one with `format:`" in refusal("txt", "1 2\n")[1]
    assert "Did you mean 'edgelist'?" in refusal("txt", "1 2\n", {"format": "edgelst"})[1]
    assert "no option 'loop'\nIts options are: loops" in refusal("col", LOOPED, {"loop": "drop"})[1]
    assert "`loops` must be 'refuse' or 'drop'" in refusal("col", LOOPED, {"loops": "keep"})[1]
    assert "no option 'path'" in refusal("col", LOOPED, {"path": "other"})[1]


def test_a_plugins_reader(read, refusal, monkeypatch):
    def read_number(path, **options):
        return int(path.read_text()), path.name, options

    built = build_registry({"mine": SimpleNamespace(tallywalk_readers=hookimpl(lambda: {"num": read_number}))})
    monkeypatch.setattr(files, "registry", lambda: built)
    assert read("num.gz", gzip.compress(b"12"), {"as": "x"}) == (12, "data.num", {"as": "x"})
    assert "data.num: the num reader of plugin 'mine' failed: ValueError" in refusal("num", "twelve")[1]
