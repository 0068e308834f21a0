"""The truths of `benchmarks.honesty` are right, and its verdicts can fail."""

import math

import numpy as np
import pytest
from benchmarks.honesty.drawing import Draw
from benchmarks.honesty.families import FAMILIES, model
from benchmarks.honesty.trial import Trial

import tallywalk


@pytest.mark.parametrize("family", FAMILIES)
def test_the_truth_of_a_tiny_model_is_its_exact_count(family, tmp_path):
    case = FAMILIES[family](Draw(np.random.default_rng(1), tiny=True))
    result = tallywalk.load(case.write(tmp_path / "case.yaml")).exact()
    assert result.log_z == pytest.approx(case.log_z, abs=1e-7)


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
