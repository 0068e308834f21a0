"""The CUDA device in Numba's simulator, which has a Python thread for each lane and must be chosen before import."""

import math
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cuda_workout import WORKOUTS
from random_models import all_states
from spec_files import grounded, z_of
from tallywalk.chains.device import CPU
from tallywalk.chains.kernels.lanes import LANES

HERE = Path(__file__).parent
FEW_LANES = 4  # a whole count with 256 would take minutes
DELTA = 0.001  # the chance that a right count fails its test
TABLES = """
state:
  variables: x[k] in range(3) for k in range(3)
  constraints: x[0] != x[1]
weight: 1 + x[k] * x[(k + 1) % 3] / 2 for k in range(3)
observables:
  first: x[0]
"""
SUMS = """
state:
  variables: x[k] in range(3) for k in range(4)
  constraints: sum((k + 1) * x[k] for k in range(4)) <= 11
"""
SPINS = """
state:
  variables: s[k] in [0, 1] for k in range(2)
weight: 1 + 2 * s[0] * s[1]
"""
COUNTS = {
    "tables": (TABLES, {"reduction": "add_variables"}),
    "sums": (SUMS, {"reduction": "add_variables"}),
    "Gibbs": (SPINS, {"reduction": "anneal", "chain": "gibbs"}),
    "Metropolis": (SPINS, {"reduction": "anneal", "chain": "metropolis"}),
}


def simulate(folder, lanes, requests):
    request, answer = folder / "request", folder / "answer"
    request.write_bytes(pickle.dumps((lanes, requests)))
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": str(HERE.parent)}
    subprocess.run([sys.executable, HERE / "simulate.py", request, answer], env=environment, check=True, timeout=280)
    return pickle.loads(answer.read_bytes())


def test_every_kernel_does_what_it_does_on_the_cpu(tmp_path):
    """With all 256 lanes and the same seed. Rounding differs, which these seeds do not turn into another draw."""
    for name, found in simulate(tmp_path, LANES, {name: name for name in WORKOUTS}).items():
        np.testing.assert_allclose(found, WORKOUTS[name](CPU), rtol=0, atol=1e-4, err_msg=name)


def test_counts_agree_with_exact_answers(tmp_path):
    assert grounded(SUMS).model.sums
    common = {"epsilon": 0.3, "delta": DELTA, "seed": 1}
    requests = {name: (text, options | common) for name, (text, options) in COUNTS.items()}
    results = simulate(tmp_path, FEW_LANES, requests)
    for name, result in results.items():
        text, options = COUNTS[name]
        assert (result.status, result.guarantee, result.reduction) == ("ok", "empirical", options["reduction"]), name
        assert result.chain == options.get("chain"), name
        assert result.log_z_low <= math.log(z_of(grounded(text).model)) <= result.log_z_high, name
        assert any(check.side == "lower" for check in result.checks), name  # a rival on the CPU, or a close bound
    assert results["tables"].log_bounds == pytest.approx((results["tables"].log_z,) * 2, abs=1e-3)
    # With full look-ahead every weight is Z, so it takes an average to show that the states have the right law.
    model, first = grounded(TABLES).model, results["tables"].observables["first"]
    states = all_states(model)
    assert first.low <= np.average(states[:, 0], weights=np.exp(model.log_weights(states))) <= first.high
