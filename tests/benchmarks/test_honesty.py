"""The truths of `benchmarks.honesty` are right, and its verdicts can fail."""

import math

import numpy as np
import pytest
from benchmarks.honesty.drawing import Draw
from benchmarks.honesty.families import FAMILIES, model
from benchmarks.honesty.questions import worst_error
from benchmarks.honesty.trial import Trial
from benchmarks.levels import true_levels

import tallywalk
from tallywalk.result import Level


@pytest.mark.parametrize("family", FAMILIES)
def test_the_truth_of_a_tiny_model_is_its_exact_count(family, tmp_path):
    case = FAMILIES[family](Draw(np.random.default_rng(1), tiny=True))
    result = tallywalk.load(case.write(tmp_path / "case.yaml")).exact()
    assert result.log_z == pytest.approx(case.log_z, abs=1e-7)


def test_the_levels_of_a_torus_are_its_exact_counts():
    spec = {
        "params": {"G": "grid_2d_graph(4, 4, periodic=True)"},
        "state": {"variables": "s[v] in [0, 1] for v in G.nodes"},
    }
    levels = tallywalk.load(spec | {"observables": {"cut": "sum(s[u] != s[v] for u, v in G.edges)"}}).exact(by="cut").by
    assert {level.value: int(level.z) for level in levels} == {k: z for k, z in enumerate(true_levels(4)) if z}


def test_a_missing_level_is_an_endless_error():
    truth = tallywalk.Result("ok", by=(Level(0, 1.0), Level(1, 2.0)))
    assert worst_error(tallywalk.Result("ok", by=(Level(0, 1.0), Level(1))), truth) == -math.inf


def test_a_model_depends_on_its_seed_and_number_alone():
    number = list(FAMILIES).index("p_spin")
    assert model(1, number) == model(1, number)
    assert model(2, number) != model(1, number) != model(1, number + len(FAMILIES))


@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        (tallywalk.Result("ok", log_z=0.04, log_bounds=(-1, 0)), "right"),
        (tallywalk.Result("ok", log_z=-0.1), "missed"),
        (tallywalk.Result("ok", log_z=0.2), "WRONG"),
        (tallywalk.Result("ok", log_z=-math.inf), "WRONG"),
        (tallywalk.Result("inconclusive", log_z=-5), "inconclusive"),
        (tallywalk.Result("inconclusive", log_bounds=(0.01, None)), "FALSE BOUND"),
        (tallywalk.Result("ok", log_z=0, log_bounds=(None, -0.01)), "FALSE BOUND"),
    ],
)
def test_verdicts(result, verdict):
    assert Trial(0, 0.0, result, 0.0).verdict == verdict
