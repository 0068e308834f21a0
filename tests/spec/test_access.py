"""Which files a spec may read."""

import pytest

from tallywalk import SpecError
from tallywalk.compiler.spec import load_spec

NAMINGS = {
    "param": "params: {graph: {file: PATH}, q: 2}",
    "sweep": "params: {graph: path_graph(2), q: 2}\nsweep: {graph: [{file: PATH}]}",
    "vary": "params: {graph: path_graph(2), q: 2}\n"
    "reduction: {kind: vary, param: graph, values: [{file: PATH}, graph]}",
}


@pytest.fixture
def write_spec(tmp_path, monkeypatch):
    """The spec is in `specs`, the working directory is `work`, and each folder has a graph."""
    for folder in ("specs/data", "specs/.hidden", "work", "private", "specs-too"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "g.col").write_text("p edge 2 1\ne 1 2\n")
    (tmp_path / "specs/.g.col").write_text("p edge 2 1\ne 1 2\n")
    (tmp_path / "specs/link.col").symlink_to(tmp_path / "private/g.col")
    (tmp_path / "specs/door").symlink_to(tmp_path / "private")
    monkeypatch.chdir(tmp_path / "work")

    def write_spec(file, naming="param"):
        (path := tmp_path / "specs/a.yaml").write_text(f"problem: colorings\n{NAMINGS[naming]}".replace("PATH", file))
        return path

    return write_spec


@pytest.mark.parametrize("file", ["data/g.col", "../work/g.col", "../specs/data/g.col"])
def test_its_own_folder_and_the_working_directory_are_open(write_spec, file):
    assert len(load_spec(write_spec(file)).params["graph"]) == 2


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize(
    "file", ["../private/g.col", "../specs-too/g.col", "link.col", "door/g.col", ".hidden/g.col", ".g.col"]
)
def test_anything_else_needs_leave(write_spec, file, naming):
    with pytest.raises(SpecError, match="a spec may not read") as caught:
        load_spec(path := write_spec(file, naming))
    assert caught.value.place.file == str(path)
    named = caught.value.hint.partition("--allow-files ")[2].partition(" (")[0]
    for allowed in (named, [named]):
        assert len(load_spec(path, {}, allowed).params["graph"]) == 2


def test_a_refusal_does_not_tell_whether_the_file_exists(write_spec):
    with pytest.raises(SpecError, match="a spec may not read"):
        load_spec(write_spec("../private/none.col"))


def test_a_path_from_the_user_is_always_allowed(write_spec, tmp_path):
    for given in (tmp_path / "private/g.col", {"file": "../specs/.g.col"}):
        assert len(load_spec(write_spec("../private/none.col"), {"graph": given}).params["graph"]) == 2
