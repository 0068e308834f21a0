"""`--allow-files`, and the line that says what was read."""

import pytest

import tallywalk

COMMANDS = ["check", "explain", "count", "exact", "sample", "optimize", "diagnose"]


@pytest.fixture
def spec(write, tmp_path):
    (tmp_path / ".data").mkdir()
    write("p edge 3 2\ne 1 2\ne 2 3\n", ".data/roads.col")
    return write("problem: independent_sets\nparams: {graph: {file: .data/roads.col}}")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_reads_a_hidden_folder_only_with_leave(run, spec, command):
    refused = run(command, spec)
    assert refused.exit_code == 2 and "--allow-files" in refused.stderr
    done = run(command, spec, "--allow-files", "elsewhere", "--allow-files", ".data")
    assert done.exit_code == 0
    assert "roads.col: 3 vertices, 2 edges" in (done.stderr if command == "sample" else done.stdout)


def test_a_batch_and_python_take_the_same_leave(run, spec):
    assert [run("batch", spec, "--out", "out", *more).exit_code for more in ([], ["--allow-files", ".data"])] == [1, 0]
    assert tallywalk.load(spec, allow_files=".data").exact().z == "5"
