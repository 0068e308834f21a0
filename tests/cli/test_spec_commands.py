"""`check`, `explain`, `new`, `schema`, `plugins` and `--version`."""

import json
import re
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

import tallywalk
from tallywalk.contract.registry import build_registry
from tallywalk.sampling.pilot import Pilot


def test_check_reports_on_every_spec(run, ring, write):
    bad = write("state: {variables: ['x in range(y)']}", "bad.yaml")
    done = run("check", bad, "missing.yaml", ring())
    assert done.exit_code == 2
    assert "bad.yaml:1:" in done.stderr and "missing.yaml" in done.stderr and "2 of 3" in done.stderr
    assert "ring.yaml: ok, 10 variables and 10 factors" in done.stdout
    assert run("check", ring(), ring(), "--set", "n=5").exit_code == 0


def test_new_writes_a_spec_that_counts_and_points_to_the_schema(run):
    assert run("new", "mine.yaml").exit_code == 0
    text = Path("mine.yaml").read_text(encoding="utf-8")
    assert run("new").stdout == text
    schema = Path(url2pathname(urlparse(re.search(r"\$schema=(\S+)", text)[1]).path))
    assert json.loads(schema.read_text(encoding="utf-8")) == json.loads(run("schema").stdout)
    assert run("exact", "mine.yaml").stdout.startswith("Z = 5598861\n")


def test_new_never_overwrites(run, write):
    mine = write("precious")
    done = run("new", mine)
    assert (done.exit_code, mine.read_text()) == (2, "precious")
    assert run("new", "no/such/folder.yaml").exit_code == 2


def test_plugins_lists_offers_and_faults(run, monkeypatch):
    extra = {
        "good": SimpleNamespace(tallywalk_functions=tallywalk.hookimpl(lambda: {"twice": abs})),
        "[bad]": SimpleNamespace(tallywalk_function=tallywalk.hookimpl(lambda: {})),
    }
    monkeypatch.setattr("tallywalk.contract.registry.registry", lambda: build_registry(extra))
    printed = run("plugins").stdout
    assert re.search(r"builtins \(tallywalk .*\n  problems +bif, cnf, colorings", printed)
    assert "good\n  functions  twice\n" in printed
    assert "FAULT  plugin '[bad]' has an unknown hook" in printed


def test_version(run):
    assert run("--version").stdout == f"tallywalk {tallywalk.__version__}\n"


def test_explain_lists_what_the_spec_became(run, ring):
    printed = run("explain", ring("  total: 2 ** (sum(x[i] for i in range(n)) ** 2)\n"), "--set=n=30", "--set=lam=2")
    for words in ("30 variables of 2 values", "apart +30 tables on 2", "total +1 sum on 30", "resample +30 bindings"):
        assert re.search(words, printed.stdout)


def test_explain_says_when_count_would_be_exact(run, ring):
    assert "would answer exactly" in run("explain", ring()).stdout
    assert "would answer exactly" not in run("explain", ring(), "--reduction=anneal").stdout
    assert "would answer exactly" in run("explain", ring("  never: x[0] > 1\n")).stdout


@pytest.mark.parametrize("options", [{"reduction": "anneal"}, {"chain": "metropolis"}])
def test_explain_chooses_the_route_that_count_takes(ring, options):
    problem = tallywalk.load(ring(), n=40)
    method = problem.explain(seed=3, **options).method
    (chosen,) = (trial for trial in method.trials if trial.verdict == "chosen")
    assert chosen.route in problem.count(seed=3, **options).basis
    assert method.stages


@pytest.mark.parametrize(
    ("reduction", "stages"), [("{kind: vary, param: lam, values: [0, 0.5, 1]}", 3), ("{kind: pin}", 11)]
)
def test_explain_lists_declared_stages_without_a_race(ring, reduction, stages):
    method = tallywalk.load(ring(f"reduction: {reduction}\n")).explain().method
    assert (len(method.stages), [trial.verdict for trial in method.trials]) == (stages, ["chosen"])


def test_explain_follows_the_estimator(ring):
    independent = tallywalk.load(ring("estimator: {kind: independent}\n")).explain()
    assert "independent samples, on add_constraints" in str(independent) and len(independent.method.stages) == 11
    assert "plain Monte Carlo" in tallywalk.load(ring("estimator: {kind: naive}\n")).explain().method.summary[0]


def test_explain_interrupted_in_a_pilot_prints_what_it_has(run, ring, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Pilot, "advance", interrupt)
    done = run("explain", ring(), "--reduction=anneal")
    assert done.exit_code == 3 and "10 variables" in done.stdout and "cut short (interrupted)" in done.stdout


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("expect: factorail(a)", "unknown function"),
        ("sweep: {a: [1, 2, sqr(4)]}", "in the run with a = 'sqr(4)'"),
        ("sweep: {a: [2, 1]}\nexpect: 1 / (a - 1)", "division by zero, in the run with a = 1"),
        ("sweep: {a: [4, 5], b: [6, 7]}\nrequire: {a is too large: a < b}\nexpect: 1 / (a - 2)", None),
    ],
)
def test_check_evaluates_expect_and_each_swept_value(run, write, more, words):
    done = run("check", write("params: {a: 2, b: 3}\nstate: {variables: x in range(2)}\n" + more))
    assert done.exit_code == (2 if words else 0) and (words or "") in done.stderr
