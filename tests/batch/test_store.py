"""What is kept, what is done again, and what is never touched."""

import csv
import json
import os
import shutil
from pathlib import Path

import jsonschema
import networkx
import pytest

from tallywalk import SpecError
from tallywalk.batch import Row, plan, read_result, run, running
from tallywalk.batch.execution import execute
from tallywalk.batch.store import open_store
from tallywalk.compiler.spec import schema_text
from tallywalk.options import CountOptions

pytestmark = pytest.mark.usefixtures("inline")
VERSION_1 = Path(__file__).with_name("result-version-1.json")


def table(out):
    with open(out / "results.csv", encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_a_batch_without_a_seed_resumes(folder, answers):
    folder.sampled()
    first, stored = folder.run(), folder.stored()
    again = folder.run(jobs=3, time_limit=1000)
    assert (again.ran, again.seed, answers(again), folder.stored()) == (0, first.seed, answers(first), stored)


def test_only_what_is_stale_runs_again(folder, inline, monkeypatch):
    def rerun(**options):
        inline.clear()
        return [row.z for row in folder.run(**options).rows], sorted(inline)

    folder.colorings("a.yaml")
    folder.colorings("b.yaml", graph="{file: graph.col}")
    folder.write("graph.col", "p edge 2 1\ne 1 2\n")
    assert rerun() == (["12", "6"], ["a.yaml", "b.yaml"])
    folder.write("graph.col", "p edge 3 1\ne 1 2\n")
    assert rerun() == (["12", "18"], ["b.yaml"])
    folder.colorings("a.yaml", graph="path_graph(4)")
    assert rerun() == (["24", "18"], ["a.yaml"])
    assert rerun(epsilon=0.2)[1] == ["a.yaml", "b.yaml"]
    assert rerun()[1] == []
    monkeypatch.setattr(run, "__version__", "99")
    assert rerun()[1] == ["a.yaml", "b.yaml"]
    monkeypatch.setattr(networkx, "__version__", "99")
    assert rerun()[1] == ["a.yaml", "b.yaml"]


def test_a_worker_with_another_networkx_does_not_answer(folder, monkeypatch):
    (planned,) = plan.Planner({}, CountOptions(seed=1), [folder.specs]).plan({"path.yaml": folder.colorings()})
    monkeypatch.setattr(networkx, "__version__", "99")
    outcome = execute(planned, 1)
    assert outcome.status == "failed" and "the worker has networkx 99" in outcome.reason


def test_files_that_the_reduction_names_are_inputs(folder):
    path = folder.colorings(more="reduction: {kind: vary, param: graph, values: [{file: first.col}, graph]}")
    folder.write("first.col", "p edge 3 0\n")
    (planned,) = plan.Planner({}, CountOptions(seed=1), [folder.specs]).plan({"path.yaml": path})
    assert planned.inputs["data"] == {"first.col": run.file_digest(folder.specs / "first.col")}


def test_an_answer_is_not_filed_under_contents_that_did_not_give_it(folder):
    (planned,) = plan.Planner({}, CountOptions(seed=1), [folder.specs]).plan({"path.yaml": folder.colorings()})
    folder.colorings(graph="path_graph(4)")
    assert execute(planned, 1) == run.Outcome("failed", "path.yaml changed while the batch ran")


def test_what_leaves_the_batch_is_hidden_but_kept(folder):
    folder.colorings("a.yaml", "sweep: {q: [2, 3, 4]}")
    other = folder.colorings("b.yaml")
    folder.run()
    before = folder.stored()
    other.unlink()
    folder.colorings("a.yaml", "sweep: {q: [2]}")
    folder.run()
    assert [(row["spec"], row["param.q"]) for row in table(folder.out)] == [("a.yaml", "2")]
    assert "b.yaml" not in (folder.out / "report.html").read_text(encoding="utf-8")
    assert (len(folder.stored()), folder.stored("earlier")) == (1, before)
    folder.colorings("a.yaml", "sweep: {q: [2, 3, 4]}")
    folder.colorings("b.yaml")
    assert (folder.run().ran, folder.stored()) == (0, before)


def test_failures_are_retried_and_a_timeout_only_with_more_time(folder, inline):
    folder.colorings("bad.yaml", graph="nonsense")
    folder.sampled(values=[1.0])
    batch = folder.run(time_limit=1e-6)
    assert [row.status for row in batch.failures] == ["invalid", "inconclusive"]
    assert "time ran out" in batch.rows[1].reason
    inline.clear()
    folder.run(time_limit=1e-6)
    assert inline == ["bad.yaml"]
    assert folder.run(time_limit=float("inf")).rows[1].status == "ok"
    assert [json.loads(text)["status"] for text in folder.stored("earlier").values()] == ["inconclusive"]


def test_a_batch_resumes_from_the_folder_as_it_is_before_any_rename(folder, tmp_path, answers, monkeypatch):
    folder.colorings(more="sweep: {q: [2, 3]}")
    folder.run(seed=1)
    folder.colorings(more="sweep: {q: [4, 5]}")
    copies = []

    def copying(move):
        def moved(source, target):
            copies.append(shutil.copytree(folder.out, tmp_path / f"copy-{len(copies)}"))
            return move(source, target)

        return moved

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying(Path.replace))
        patch.setattr(Path, "rename", copying(Path.rename))
        whole = folder.run()
    assert len(copies) > 10
    for copy in copies:
        assert answers(folder.run(copy)) == answers(whole)
        assert [row["z"] for row in table(copy)] == ["36", "80"]


def test_no_stale_row_shows_while_a_batch_runs(folder, monkeypatch):
    folder.colorings()
    folder.run()
    folder.colorings(graph="path_graph(4)")
    seen = []
    monkeypatch.setattr(running, "run_locally", lambda *_: seen.extend(table(folder.out)))
    folder.run()
    assert [(row["status"], row["z"]) for row in seen] == [("missing", "")]


@pytest.mark.parametrize("name", ["results.csv", "report.html", "batch.manifest", "batch.lock", "runs"])
def test_a_foreign_file_is_refused_and_untouched(folder, inline, name):
    folder.colorings()
    folder.out.mkdir()
    (folder.out / name).write_text("mine\n" * 100)
    with pytest.raises(SpecError, match=name):
        folder.run()
    assert ((folder.out / name).read_text(), inline) == ("mine\n" * 100, [])


def test_an_edited_table_is_no_longer_the_batch_s_own(folder):
    folder.colorings()
    folder.run()
    with open(folder.out / "results.csv", "a") as stream:
        stream.write("my notes\n")
    with pytest.raises(SpecError, match="edited since"):
        folder.run()
    (folder.out / "results.csv").rename(folder.out / "runs" / "mine.json")
    assert folder.run().ran == 0
    assert (folder.out / "runs" / "mine.json").read_text().endswith("my notes\n")


@pytest.mark.parametrize("damage", [lambda text: text[:100], lambda text: text.replace('"12"', '"13"'), lambda _: "[]"])
def test_a_damaged_result_is_set_aside_and_done_again(folder, damage):
    folder.colorings()
    path = folder.out / "runs" / folder.run().rows[0].file
    path.write_text(damaged := damage(path.read_text()))
    assert [(row.z, folder.stored("earlier")) for row in folder.run().rows] == [
        ("12", {f"{path.name}.damaged": damaged.encode()})
    ]


@pytest.mark.parametrize("pattern", ["batch.manifest", "runs/*.json"])
def test_a_newer_format_is_refused_and_untouched(folder, pattern):
    folder.colorings()
    folder.run()
    (path,) = folder.out.glob(pattern)
    path.write_text(newer := json.dumps({**json.loads(path.read_text()), "format_version": 2}))
    with pytest.raises(SpecError, match="format version 2"):
        folder.run()
    assert path.read_text() == newer


def test_one_batch_at_a_time(folder):
    folder.colorings()
    with open_store(folder.out, 1), pytest.raises(SpecError, match="another batch is using"):
        folder.run()
    assert os.listdir(folder.out) == ["batch.lock"]
    assert folder.run().ran == 1


def test_results_meet_the_schema(folder):
    folder.write("bad.yaml", "[")
    folder.colorings("zero.yaml", "expect: 0", graph="complete_graph(4)")
    folder.colorings("seen.yaml", "observables: {first: 'x[0]'}\nreduction: {kind: anneal}\nexpect: 12.0")
    folder.run()
    folder.run(time_limit=1e-6, seed=1)
    validator = jsonschema.Draft202012Validator(json.loads(schema_text("result")))
    validator.check_schema(validator.schema)
    records = [json.loads(text) for text in {**folder.stored(), **folder.stored("earlier")}.values()]
    assert {record["status"] for record in records} == {"ok", "inconclusive", "invalid"}
    for record in records:
        validator.validate(record)
        assert set(record) == set(validator.schema["properties"])


def test_a_result_of_format_version_1_opens(folder):
    """The file is never to be made again: it stands for those that users already have."""
    record = read_result(VERSION_1)
    path = folder.write(record["inputs"]["spec"], record["spec_text"])
    (planned,) = plan.Planner({}, CountOptions(seed=record["batch_seed"]), [folder.specs]).plan({path.name: path})
    assert planned.options["seed"] == record["result"]["seed"]
    row = Row.of(planned, VERSION_1.name, record)
    assert (row.status, row.guarantee, list(row.observables)) == ("ok", "empirical", ["size"])
    assert row.log_z_low < row.expect.log_z < row.log_z_high
