"""Compile each kernel for an H100 with NVIDIA's compiler, at the types of the real launches. It needs no GPU."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

from numba import cuda, typeof
from numba.cuda import dispatcher

from cuda_workout import WORKOUTS
from tallywalk.chains.cuda import device, translation
from tallywalk.chains.device import Device
from tallywalk.chains.kernels.join import join_steps

H100 = 9, 0
dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=H100)  # all that it asks of a GPU
launches = {}


class Recorder(Device):
    """The CPU does the work, and what the GPU would launch is noted."""

    def run(self, kernel, *arguments):
        launches[kernel, tuple(map(typeof, arguments))] = None
        if hasattr(kernel, "py_func"):
            kernel(*arguments)

    def add(self, array, values):
        self.run(device._add, array, values)
        super().add(array, values)

    def join(self, joining, particles, seed, *rest):
        self.run(join_steps, joining, particles, seed, 0, 1)
        self.run(device._survey_all, *rest[3:6])
        return super().join(joining, particles, seed, *rest)


for workout in WORKOUTS.values():
    workout(Recorder())
found = {}
for kernel, types in launches:
    function = translation.rebound(kernel)
    found[function.__name__], _ = cuda.compile_ptx(function, types, cc=H100, launch_bounds=translation.BOUNDS)
Path(sys.argv[1]).write_text(json.dumps(found))
