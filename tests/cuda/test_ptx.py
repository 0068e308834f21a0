"""NVIDIA's compiler accepts every kernel. This needs the `cuda` extra, but no GPU."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tallywalk.chains.kernels import join, measure, resample, scan

HERE = Path(__file__).parent
CPU_ONLY = {"measure_compiled", "join_until_uneven"}  # one calls plugins; the host runs the other's loop


@pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the cuda extra, which brings NVVM")
def test_every_kernel_compiles_for_an_h100(tmp_path):
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", "PYTHONPATH": str(HERE.parent)}
    subprocess.run([sys.executable, HERE / "compile_ptx.py", tmp_path / "ptx"], env=environment, check=True)
    compiled = json.loads((tmp_path / "ptx").read_text())
    modules = join, measure, resample, scan
    kernels = {name for module in modules for name, value in vars(module).items() if hasattr(value, "py_func")}
    assert set(compiled) >= kernels - CPU_ONLY | {"join_steps"}
    for name, ptx in compiled.items():
        assert ".target sm_90" in ptx and ".entry" in ptx and "st.global" in ptx, name
