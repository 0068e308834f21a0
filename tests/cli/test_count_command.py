"""`count` and `exact`: what they print, where, and with which exit status."""

import json
import math
import re

import pytest

import tallywalk
from tallywalk import api


@pytest.mark.parametrize("command", ["count", "exact"])
def test_json_is_one_object_and_set_replaces_params(run, ring, command):
    done = run(command, ring(), "--json", "--set", "n=3", "--set", "n=4", "--set", "lam=1+1")
    answer = json.loads(done.stdout)
    assert (done.exit_code, answer["status"], answer["z"]) == (0, "ok", "17")


def test_the_options_reach_the_library(run, ring):
    options = {"epsilon": 0.2, "delta": 0.01, "seed": 7, "reduction": "add_constraints", "chain": "metropolis"}
    printed = json.loads(run("count", ring(), "--json", *(f"--{key}={value}" for key, value in options.items())).stdout)
    assert {key: printed[key] for key in options} == options
    assert printed["log_z"] == tallywalk.load(ring()).count(**options).log_z


def test_the_printed_seed_repeats_the_run(run, ring):
    first = run("count", ring(), "--reduction", "anneal").stdout
    again = run("count", ring(), "--reduction", "anneal", "--seed", re.search(r"seed (\d+)", first)[1]).stdout
    assert first.splitlines()[:2] == again.splitlines()[:2]


def test_a_cnf_file_stands_in_for_a_spec(run, write):
    assert run("count", write("p cnf 3 1\n1 2 0\n", "formula.cnf")).stdout.startswith("Z = 6\n")


@pytest.mark.parametrize(
    ("formula", "lines"),
    [
        (
            "p cnf 3 1\n1 2 0",
            ["s SATISFIABLE", "c s type mc", "c s log10-estimate 0.778151250384", "c s exact arb int 6"],
        ),
        ("p cnf 1 2\n1 0\n-1 0", ["s UNSATISFIABLE", "c s type mc", "c s log10-estimate -inf", "c s exact arb int 0"]),
        (
            "p cnf 2 1\nc p show 1 0\nc p weight 1 0.1 0\n1 0",
            ["s SATISFIABLE", "c s type pwmc", "c s log10-estimate -1", "c s exact double float 0.1"],
        ),
    ],
)
def test_the_format_of_the_counting_competition(run, write, formula, lines):
    assert run("count", write(formula, "formula.cnf"), "--format", "competition").stdout.splitlines() == lines


def test_evidence_is_used_only_when_named_and_the_output_says_so(run, write):
    model, evidence = write("MARKOV 1 2 1 1 0 2 900 100", "model.uai"), write("1 0 1", "model.uai.evid")
    alone = run("exact", model).stdout
    assert alone.startswith("Z = 1000\n") and "model.uai.evid was not used" in alone
    given = run("exact", model, "--evidence", evidence, "--format", "competition")
    assert given.stdout == "PR\n2\n" and "was not used" not in given.stderr


def test_a_spec_has_no_competition(run, ring):
    done = run("count", ring(), "--format", "competition")
    assert done.exit_code == 2 and ".cnf or .uai" in done.stderr


def test_a_count_too_costly_for_exact_exits_3(run, write):
    done = run("exact", write("problem: potts\nparams: {graph: 'gnp_random_graph(60, 0.9, seed=1)', q: 3, beta: 0.01}"))
    assert done.exit_code == 3 and "`count`" in done.stdout


@pytest.mark.parametrize("command", ["count", "exact"])
def test_a_run_out_of_time_still_prints_json(run, ring, command):
    done = run(command, ring(), "--time-limit=1e-9", "--json")
    answer = json.loads(done.stdout)
    assert (done.exit_code, answer["status"], answer["reason"]) == (3, "inconclusive", "time ran out")


def test_what_a_plugin_prints_stays_out_of_the_json(run, ring, monkeypatch):
    problem = api.Problem
    monkeypatch.setattr(api, "Problem", lambda spec: print("chatter") or problem(spec))
    done = run("count", ring(), "--json")
    assert json.loads(done.stdout)["log_z"] == pytest.approx(math.log(123))
    assert "chatter" in done.stderr


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--epsilon=0", "epsilon must be"),
        ("--delta=nan", "delta must be"),
        ("--seed=-1", "seed must be"),
        ("--jobs=0", "jobs must be"),
        ("--time-limit=0", "time limit must be"),
        ("--chain=gibs", "gibbs, metropolis"),
        ("--reduction=aneal", "Did you mean 'anneal'"),
        ("--set=n", "NAME=VALUE"),
        ("--set=m=3", "'m'"),
        ("--epsilon=small", "--epsilon"),
    ],
)
def test_a_bad_option_exits_2_and_prints_no_result(run, ring, option, words):
    done = run("count", ring(), "--json", option)
    assert (done.exit_code, done.stdout) == (2, "")
    assert words in done.stderr


@pytest.mark.parametrize("command", ["count", "exact", "sample", "optimize", "diagnose", "check", "explain"])
def test_a_bad_spec_is_quoted_as_written(run, ring, command):
    done = run(command, ring("  '[/bold]': x[0] + y[red]\n"))
    assert (done.exit_code, done.stdout) == (2, "")
    assert "ring.yaml:10:" in done.stderr and "'[/bold]': x[0] + y[red]" in done.stderr


def test_running_out_of_memory_exits_2(run, ring, monkeypatch):
    def exhaust(*_):
        raise MemoryError

    monkeypatch.setattr(api, "ground", exhaust)
    done = run("count", ring())
    assert done.exit_code == 2 and "out of memory" in done.stderr


def test_a_bug_is_not_passed_off_as_an_answer(run, ring, monkeypatch):
    monkeypatch.setattr(api, "ground", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run("count", ring())


@pytest.mark.parametrize("command", [["exact"], ["count", "--no-exact", "--seed", 1]], ids=lambda words: words[0])
def test_questions_in_words_and_pictures(run, ring, command):
    spec = ring("observables: {size: sum(x)}\nderived: {spread: variance(size)}\nprobabilities: {full: sum(x) == 5}")
    done = run(*command, spec, "--by", "size", "--marginals", "--given", "x[0]", "--plot", "levels.svg")
    assert done.exit_code == 0 and "ln Z at each value" in spec.with_name("levels.svg").read_text()
    assert all(words in done.output for words in ("spread ", "full ", "The marginals are", "x[9]  0: 1"))


def test_marginals_for_the_competition(run, write):
    model = write("MARKOV 2 2 3 1 2 0 1 6 1 1 1 2 2 3", "m.uai")
    assert run("exact", model, "--marginals", "--format", "competition").stdout == "MAR\n2 2 0.3 0.7 3 0.3 0.3 0.4\n"
