"""Weights whose numbers differ at every binding."""

import math

import numpy as np
import pytest

from spec_files import grounded, refusal
from tallywalk.compiler.grounding import assembly

COUNT = 60
RING = f"params: {{J: null}}\nstate:\n  variables: s[i] in [-1, 1] for i in range({COUNT})\nweight: "
LOOP = f" for i, j in zip(range({COUNT}), list(range(1, {COUNT})) + [{COUNT - 1}])"  # the last names one spin twice


@pytest.fixture
def recipes(monkeypatch):
    """The terms that were lowered."""
    lowered, lower = [], assembly.Assembly._recipe
    monkeypatch.setattr(assembly, "VARIED_SHAPES", 3)
    monkeypatch.setattr(assembly.Assembly, "_recipe", lambda *given: lowered.append(given) or lower(*given))
    return lowered


@pytest.mark.parametrize(
    "weight",
    [
        "exp(0.7 * J[i] * s[i] * s[j])",
        "exp(-(s[i] * J[i] * s[j] + J[j] * s[i] - 1) / 3)",
        "exp((J[i] + J[j]) * (s[i] == s[j]) / 2)",
        "abs(J[i]) ** (s[i] + 1) * 2",
        "J[i] ** 2 if s[i] > s[j] else 0.5",
    ],
)
def test_a_family_is_lowered_once_and_keeps_its_weights(weight, recipes):
    generator = np.random.default_rng(1)
    couplings = generator.normal(size=COUNT)
    couplings[[10, 11, 20]] = 0, 1, couplings[21]
    model = grounded(RING + weight + LOOP, J=couplings).model
    assert len(recipes) < 12
    states = generator.integers(2, size=(50, COUNT))
    states[:25, 10:12] = 0  # where a coupling of 0 does not make the weight 0
    names = {"exp": math.exp, "prod": math.prod, "J": couplings.tolist()}
    expected = [eval(f"prod(({weight}){LOOP})", {**names, "s": spins}) for spins in (2 * states - 1).tolist()]
    assert any(expected)
    np.testing.assert_allclose(np.exp(model.log_weights(states)), expected, 1e-9)


@pytest.mark.parametrize(
    ("weight", "odd", "cause"),
    [
        ("exp(J[i] * s[i] * s[j])", 1e7, "a weight must be"),
        ("exp(J[i] * s[i] * s[j])", "red", "expected a number"),
        ("exp(J[i] * s[i] * s[j])", math.nan, "a weight cannot be"),
        ("exp(s[i] / J[i])", 0, "division by zero"),
        ("J[i] ** s[i]", -2, "negative"),
    ],
)
def test_one_bad_number_is_still_refused(weight, odd, cause, recipes):
    error = refusal(RING + weight + LOOP, J=[odd if i == 40 else math.sqrt(i + 1) for i in range(COUNT)])
    assert cause in error.cause
    assert error.place.line == 4
