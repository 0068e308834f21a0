import pytest
import yaml

import tallywalk
from sandbox import ROOT
from tallywalk.batch import run_batch
from tallywalk.contract.registry import registry

GALLERY = ROOT / "specs"
SPECS = sorted(GALLERY.glob("*.yaml"))


def load(name, **params):
    return tallywalk.load(GALLERY / f"{name}.yaml", **params)


def test_every_spec_meets_its_expect(tmp_path):
    batch = run_batch(GALLERY, tmp_path, seed=1)
    assert [(row.spec, row.reason) for row in batch.failures] == []
    assert {row.spec for row in batch.rows if row.verdict} == {
        spec.name for spec in SPECS if "chain: plain" not in spec.read_text()
    }
    rows = {row.spec: row for row in batch.rows}
    assert rows["colorings.yaml"].guarantee == "empirical"
    assert rows["rare_by_guessing.yaml"].z is None


def test_every_built_in_is_shown():
    problems = registry().problems
    shown = {yaml.safe_load(spec.read_text(encoding="utf-8")).get("problem") for spec in SPECS}
    assert shown >= {name for name in problems if problems.owner(name) == "builtins"}


def test_the_graph_walk_is_the_lazy_simple_random_walk():
    found = load("graph_walk", G="path_graph(3)").diagnose().to_json()
    assert found["transition_matrix"] == [
        pytest.approx(row) for row in ([0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0.5, 0.5])
    ]


def test_the_shuffle_mixes_only_if_it_rests():
    assert load("card_shuffle", cards=4).diagnose().to_json()["mixing_time"] > 0
    assert load("card_shuffle", cards=4, rest=0).diagnose().to_json()["period"] == 2
