"""`sample`, `optimize`, `diagnose` and `--plot`: the options reach the library, and the output has its form."""

import json
from pathlib import Path

import pytest

import tallywalk

SIZE = "observables:\n  size: sum(x[i] for i in range(n))\n"


@pytest.mark.parametrize("flag", [None, "trajectory"])
def test_sample_prints_the_librarys_rows_and_nothing_else(run, ring, flag):
    done = run("sample", ring(), "-n", 7, "--seed=2", "--set=n=5", *[f"--{flag}"] * bool(flag))
    samples = tallywalk.load(ring(), n=5).sample(7, seed=2, trajectory=bool(flag))
    assert [json.loads(line) for line in done.stdout.splitlines()] == json.loads(json.dumps(list(samples.rows())))
    assert done.exit_code == 0 and samples.basis in done.stderr


@pytest.mark.parametrize(("option", "value"), [("--maximize", 5), ("--minimize", 0)])
def test_optimize_takes_its_direction(run, ring, option, value):
    assert json.loads(run("optimize", ring(SIZE), option, "size", "--json").stdout)["value"] == value


def test_cooling_is_parsed(run, ring):
    done = run("optimize", ring(SIZE), "--maximize=size", "--cooling=2:0.5:1e1", "--seed=1", "--json")
    assert json.loads(done.stdout)["cooling"] == [2, 0.5, 10]


@pytest.mark.parametrize("cooling", ["", "1:2", "2:1:0.5", "2:1:inf", "hot:cold:9", "2:1:3:4"])
def test_bad_cooling_exits_2(run, ring, cooling):
    done = run("optimize", ring(), f"--cooling={cooling}")
    assert done.exit_code == 2 and "START:END:STEPS" in done.stderr


def test_diagnose_starts_from_a_line_of_sample(run, ring):
    start = run("sample", ring(), "--set=n=4", "--seed=1").stdout
    answer = json.loads(run("diagnose", ring(), "--set=n=4", "--start", start, "--tv=0.1", "--json").stdout)
    assert len(answer["states"]) == 7
    assert answer["tv_curve"][answer["mixing_time"]] <= 0.1 < answer["tv_curve"][answer["mixing_time"] - 1]


def test_with_no_valid_state_they_exit_3(run, ring):
    empty = ring("  never: x[0] > 1\n")
    done = run("sample", empty)
    assert (done.exit_code, done.stdout) == (3, "") and "Z = 0" in done.stderr
    for command in ("optimize", "diagnose"):
        done = run(command, empty, "--json")
        assert (done.exit_code, json.loads(done.stdout)["status"]) == (3, "inconclusive")


@pytest.mark.parametrize("command", ["count", "diagnose"])
def test_plot_is_checked_before_the_run_and_written_after(run, ring, command):
    refused = run(command, ring(), "--plot=picture.bmp")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert run(command, ring(), "--set=n=3", "--plot=picture.svg").exit_code == 0
    assert "<svg" in Path("picture.svg").read_text(encoding="utf-8")


def test_a_count_with_nothing_to_draw_still_exits_3(run, ring):
    done = run("count", ring(), "--plot=picture.svg", "--time-limit=1e-9")
    assert done.exit_code == 3 and not Path("picture.svg").exists()
