"""The pivot move: turn or mirror the chain beyond a random bead. A few accepted pivots give it a whole new shape.

Symmetry s of the square, from 1 to 7, takes heading h to h + s, or to s - h from 4 on, modulo 4. The inverse of each
is among the seven, so the proposal is symmetric and its Hastings ratio is 1.
"""

import numpy as np
from numpy.typing import NDArray

from tallywalk import KernelData, Model, Move, uniform
from tallywalk_polymers.chain import steps_of


def prepare(model: Model) -> KernelData:
    return KernelData(steps_of(model))


def propose(
    state: NDArray[np.uint16],
    steps: NDArray[np.int64],
    reals: NDArray[np.float64],
    scratch: NDArray[np.int64],
    beta: float,
    rng: NDArray[np.uint64],
) -> float:
    first, symmetry = int(uniform(rng) * len(steps)), 1 + int(uniform(rng) * 7)
    sign = 1 if symmetry < 4 else -1
    for variable in steps[first:]:
        state[variable] = (symmetry + sign * np.int64(state[variable])) % 4
    return 0.0


pivot = Move(prepare, propose, automatic=True)
