"""What cannot run on a GPU is refused, never run on the CPU instead."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import networkx as nx
import pytest

import tallywalk
from spec_files import load
from tallywalk import SpecError

SPINS = "state:\n  variables: s[k] in [0, 1] for k in range(3)\nweight: exp(s[k] == s[k + 1]) for k in range(2)\n"


@pytest.mark.parametrize(("option", "value"), [("certify", True), ("scheduler", "local")])
def test_options_for_the_cpu(option, value):
    with pytest.raises(SpecError, match=f"--{option}"):
        tallywalk.problem("colorings", graph=nx.path_graph(3), q=3).count(device="cuda", **{option: value})


def test_a_plugins_move():
    with pytest.raises(SpecError, match=r"(?s)spec.yaml:\d.*the move 'swendsen_wang' .* --device cuda"):
        tallywalk.Problem(load(SPINS + "proposal:\n  moves: [swendsen_wang]\n")).count(device="cuda")


def test_a_plugins_factor():
    with pytest.raises(SpecError, match=r"the factor 'connected' .* --device cuda"):
        tallywalk.load(Path(__file__).parents[2] / "specs" / "spanning_trees.yaml").count(device="cuda")


def test_without_a_gpu_or_without_the_extra(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text(SPINS, encoding="utf-8")
    command = [sys.executable, "-m", "tallywalk", "count", spec, "--device", "cuda"]
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert ("found no usable GPU" if find_spec("numba_cuda") else "needs numba-cuda") in done.stderr
    assert "Traceback" not in done.stderr
