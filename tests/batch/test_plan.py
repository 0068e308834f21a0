"""Which runs a folder has, and their seeds."""

import os
import shlex
import shutil
from pathlib import Path

import networkx as nx
import pytest
from typer.testing import CliRunner

from tallywalk import SpecError, limits
from tallywalk.batch import read_result, run_batch
from tallywalk.batch.report import repeat_command
from tallywalk.batch.run import file_digest
from tallywalk.cli import app

pytestmark = pytest.mark.usefixtures("inline")
TRIANGLE = "p edge 3 3\ne 1 2\ne 2 3\ne 1 3\n"


def test_every_combination_runs_once(folder):
    text = "problem: colorings\nparams: {n: 2, graph: path_graph(n), q: 2}\nsweep: {n: [2, 3, 2], q: 'range(3, 5)'}"
    folder.write("deep/er/paths.YML", text)
    folder.colorings(".hidden/skipped.yaml")
    found = [(row.spec, row.setting, row.z) for row in folder.run().rows]
    assert found == [
        ("deep/er/paths.YML", f"n={n}, q={q}", str(q * (q - 1) ** (n - 1))) for n in (2, 3) for q in (3, 4)
    ]


def test_a_setting_applies_to_every_run_and_ends_its_sweep(folder):
    folder.colorings("a.yaml")
    folder.colorings("b.yaml", "sweep: {q: [2, 3]}")
    folder.write("c.yaml", "problem: matchings\nparams: {graph: path_graph(3)}")
    rows = folder.run(params={"q": 5}).rows
    assert [row.z for row in rows] == ["80", "80", None]
    assert "unknown param 'q'" in rows[2].reason


def test_settings_must_be_plain_data(folder):
    folder.colorings()
    assert folder.run(params={"graph": folder.write("t.col", TRIANGLE)}).rows[0].z == "6"
    with pytest.raises(SpecError, match="cannot store the param graph"):
        folder.run(params={"graph": nx.path_graph(3)})


def test_files_outside_the_folder_reach_no_output_without_leave(folder, tmp_path):
    secret = folder.write("../private/notes.col", "s3cret: [\n")
    folder.write("shared.col", TRIANGLE)
    folder.colorings("deep/beside.yaml", graph="{file: ../shared.col}")
    folder.colorings("param.yaml", graph="{file: ../private/notes.col}")
    folder.colorings("swept.yaml", "sweep: {graph: [{file: ../private/notes.col}]}")
    (folder.specs / "linked.yaml").symlink_to(secret)
    beside, *others = folder.run().rows
    assert (beside.z, ["may not read" in row.reason for row in others]) == ("6", [True] * 3)
    written = b"".join(path.read_bytes() for path in folder.out.rglob("*") if path.is_file())
    assert b"s3cret" not in written and file_digest(secret).encode() not in written
    assert ["s3cret" in row.reason for row in folder.run(allow_files=[secret.parent]).rows[1:]] == [True] * 3


def test_same_stems_and_odd_names_keep_apart(folder):
    names = ["a.yaml", "a.yml", "b/a.yaml", "A.yaml", "é ü\n'.yaml", "-x.yaml", "l" * 240 + ".yaml"]
    names.append(os.fsdecode(b"\xff.yaml"))
    for length, name in enumerate(names, 1):
        folder.colorings(name, graph=f"path_graph({length})")
    assert {row.spec: row.z for row in folder.run().rows} == {name: str(3 * 2**k) for k, name in enumerate(names)}
    assert len(folder.stored()) == len(names)
    assert folder.run().ran == 0


def test_problem_files_are_specs_only_where_there_is_no_yaml(folder):
    folder.write("f.cnf", "p cnf 2 1\n1 2 0\n")
    assert [(row.spec, row.z) for row in folder.run().rows] == [("f.cnf", "3")]
    path = folder.write("uses.yaml", "problem: cnf\nparams: {formula: {file: f.cnf}}")
    assert [(row.spec, row.z) for row in folder.run().rows] == [("uses.yaml", "3")]
    assert run_batch(path, folder.out).ran == 0


def test_bad_specs_and_huge_sweeps_are_rows(folder):
    folder.write("empty.yaml", "")
    folder.colorings("good.yaml")
    folder.colorings("huge.yaml", "sweep: {q: range(1000), graph: range(1000)}")
    folder.colorings("lost.yaml", graph="{file: nowhere.col}")
    folder.colorings("partly.yaml", "sweep: {q: [-1, 2]}")
    (folder.specs / "z.yaml").symlink_to("nothing")
    rows = folder.run().rows
    assert [row.status for row in rows] == ["invalid", "ok", "invalid", "invalid", "invalid", "ok", "invalid"]
    assert "1,000,000 combinations, and the limit is 10,000" in rows[2].reason
    assert "nowhere.col" in rows[3].reason


def test_refusals(folder, monkeypatch):
    with pytest.raises(SpecError, match="there is no folder"):
        folder.run()
    folder.write("notes.txt", "")
    with pytest.raises(SpecError, match="there is no spec under"):
        folder.run()
    folder.colorings(more="sweep: {q: [1, 2, 3]}")
    with pytest.raises(SpecError, match="unknown reduction"):
        folder.run(reduction="aneal")
    assert not folder.out.exists()
    monkeypatch.setattr(limits, "BATCH_RUNS", 2)
    with pytest.raises(SpecError, match="limit of 2 runs"):
        folder.run()


def test_a_result_depends_on_the_seed_and_its_own_identity_alone(folder, tmp_path, answers, monkeypatch):
    folder.sampled(values=[1.0, 2.0])
    folder.write("data/t.col", TRIANGLE)
    folder.colorings("t.yaml", "sweep: {graph: [{file: data/t.col}]}")
    first = answers(folder.run(seed=1))
    assert len({answer[2] for answer in first}) == 3
    assert answers(folder.run(seed=2))[0][5] != first[0][5]

    folder.sampled(values=[2.0, 0.5, 1.0])
    folder.colorings("0.yaml")
    shutil.copytree(folder.specs, tmp_path / "moved")
    monkeypatch.chdir(tmp_path / "moved")
    moved = answers(run_batch(Path(), "inside", seed=1))
    assert all(answer in moved for answer in first)
    assert run_batch(Path(), "inside").ran == 0


def test_the_stored_command_repeats_the_run(folder, monkeypatch):
    folder.write("t.col", TRIANGLE)
    folder.colorings("-a b.yaml", "sweep: {graph: [{file: t.col}, 'cycle_graph(5)']}")
    monkeypatch.chdir(folder.specs)
    for row in folder.run(reduction="anneal", epsilon=0.1, params={"q": 4}).rows:
        command = shlex.split(repeat_command(read_result(folder.out / "runs" / row.file)))
        assert row.guarantee == "empirical"
        assert f'"log_z": {row.log_z},' in CliRunner().invoke(app, [*command[1:], "--json"]).stdout
