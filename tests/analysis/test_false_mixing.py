"""Chains whose runs have equal averages, and yet have not mixed."""

import numpy as np
import pytest
from scipy.stats import binom

import tallywalk
from spec_files import load
from tallywalk.analysis import discrepancy as tests
from tallywalk.analysis import sampled_diagnosis
from tallywalk.analysis.discrepancy import discrepancy
from tallywalk.analysis.plots import picture
from tallywalk.analysis.series import convergence

NO_SAMPLES = np.zeros(0)


def diagnose(text, monkeypatch):
    monkeypatch.setattr(sampled_diagnosis, "MOST_SWEEPS", 1024)
    return tallywalk.Problem(load(text)).diagnose(seed=1)


def test_r_hat_sees_unequal_spreads_and_through_heavy_tails():
    rng, odd = np.random.default_rng(1), (np.arange(16) % 2)[:, None]
    assert convergence(rng.normal(size=(16, 500)) * (1 + 3 * odd)).r_hat > 1.1
    assert convergence(rng.standard_cauchy((16, 500)) + 4 * odd).r_hat > 1.1
    assert convergence(rng.standard_cauchy((16, 500))).r_hat < 1.01


def test_classes_with_equal_means(monkeypatch):
    text = """
        state:
          variables: x[i] in [-2, -1, 1, 2] for i in range(14)
          constraints: abs(x[i]) == abs(x[i + 1]) for i in range(13)
        """
    assert "fails to mix" in diagnose(text, monkeypatch).verdict


def test_one_variable_among_many_that_no_move_changes(monkeypatch):
    monkeypatch.setattr(sampled_diagnosis, "dispersed_states", lambda *_: np.zeros((16, 40), int))
    text = """
        state:
          variables: x[i] in [0, 1] for i in range(40)
        weight: 0.1 ** x[39]
        proposal:
          moves:
            - resample: x[i] for i in range(39)
        """
    found = diagnose(text, monkeypatch)
    assert not found.mixes and "samples give x[39] values that no run ever takes" in found.verdict


def test_a_slow_variable_comes_to_be_watched(monkeypatch):
    monkeypatch.setattr(sampled_diagnosis, "_quantities", lambda *_: {"x[0]": lambda states: states[:, 0]})
    found = diagnose(
        "state:\n  variables: x[i] in [0, 1] for i in range(30)\nweight: exp(4 * (x[5] == x[9]))", monkeypatch
    )
    assert found.worst in ("x[5]", "x[9]") and "mixes fast" not in found.verdict
    assert picture(found, "svg")


def test_a_conserved_parity():
    totals = np.random.default_rng(1).binomial(15, 0.5, (16, 200)) * 2 + (np.arange(16) % 2)[:, None]
    assert convergence(totals).r_hat < 1.05 and "never takes" in discrepancy(totals, 200, NO_SAMPLES, 50)


def test_runs_that_agree_on_the_wrong_law():
    rng = np.random.default_rng(1)
    assert "differ" in discrepancy(rng.binomial(1, 0.5, (16, 200)), 200, rng.binomial(1, 0.75, 1024), 50)


def test_true_samples_raise_no_more_alarms_than_stated(monkeypatch):
    monkeypatch.setattr(tests, "FALSE_ALARM", 0.05)
    monkeypatch.setattr(tests, "SAMPLE_ERROR", 0)
    rng, trials, alarms = np.random.default_rng(1), 600, 0
    for _ in range(trials):
        law = rng.dirichlet(np.full(rng.integers(2, 12), 0.2))
        runs = np.repeat(rng.choice(len(law), (16, 60), p=law), 3, axis=1)
        alarms += bool(discrepancy(runs, 60, rng.choice(len(law), 200, p=law), 1))
    assert alarms <= binom.isf(1e-3, trials, 0.05)


@pytest.mark.parametrize("weight", ["1e-4 ** x[i] for i in range(10)", "0 ** x[0]"])
def test_a_variable_that_seldom_moves_or_cannot_is_no_fault(weight, monkeypatch):
    found = diagnose(f"state:\n  variables: x[i] in [0, 1] for i in range(30)\nweight: {weight}", monkeypatch)
    assert "mixes fast" in found.verdict and found.samples == 1024
