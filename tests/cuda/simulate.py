"""Run with NUMBA_ENABLE_CUDASIM=1: `simulate.py REQUEST ANSWER`, two pickles. See test_simulator.py."""

import pickle
import sys
from pathlib import Path

import numpy as np

from tallywalk import jit
from tallywalk.chains.kernels import lanes

lane_count, requests = pickle.loads(Path(sys.argv[1]).read_bytes())
if lane_count < lanes.LANES:
    sys.setswitchinterval(5e-5)  # the simulator polls its threads, and holds them up for this long each time

# The CPU's kernels stay uncompiled, so none can do the work unnoticed, or be cached with the wrong number of lanes.
lanes.LANES, compiling, jit.kernel = lane_count, jit.kernel, lambda function: function
from tallywalk.chains.cuda.device import CudaDevice  # noqa: E402
from tallywalk.chains.kernels import measure, scan  # noqa: E402, F401

jit.kernel = compiling
from cuda_workout import WORKOUTS  # noqa: E402
from spec_files import load  # noqa: E402
from tallywalk import Problem  # noqa: E402

place = CudaDevice._placed


def place_and_check(device, argument):
    placed = place(device, argument)
    if isinstance(argument, np.ndarray):
        assert np.array_equal(placed.copy_to_host(), argument), "a constant changed after it was uploaded"
    return placed


def answer(request):
    if isinstance(request, str):
        return WORKOUTS[request](CudaDevice())
    text, options = request
    return Problem(load(text)).count(device="cuda", **options)


CudaDevice._placed = place_and_check
Path(sys.argv[2]).write_bytes(pickle.dumps({name: answer(request) for name, request in requests.items()}))
