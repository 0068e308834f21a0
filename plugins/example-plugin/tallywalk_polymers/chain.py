"""The factor `self_avoiding(steps, sticky, beta)`: zero if two beads share a site, and else exp(beta * contacts).

A contact is a pair of sticky beads that are neighbours on the lattice but not along the chain. Every step moves all
the later beads, so no set of small tables could say this.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tallywalk import UNSET, Factor, KernelData, Model, SpecError, Unknown

HEADINGS = ["E", "N", "W", "S"]  # kernels see these as 0, 1, 2 and 3
MOST_BEADS = 1000


def bind(steps: Sequence[Any], sticky: Sequence[bool] | None = None, beta: float = 0) -> tuple[list[int], KernelData]:
    for step in steps:
        if not isinstance(step, Unknown) or len(step.variables) != 1 or step.values.tolist() != HEADINGS:
            raise SpecError(f"each step of self_avoiding must be a variable in {HEADINGS}")
    beads = len(steps) + 1
    flags = np.zeros(beads, np.int64) if sticky is None else np.array(sticky, np.int64)
    if flags.shape != (beads,) or not math.isfinite(beta):
        raise SpecError(f"self_avoiding needs {beads} sticky flags, one for each bead, and a finite beta")
    if beads > MOST_BEADS:
        raise SpecError(f"self_avoiding takes at most {MOST_BEADS} beads")
    width = 2 * beads + 1  # of a board whose edge no chain from its centre can reach
    ints = np.concatenate([[1, width, -1, -width], flags])
    return [step.variables[0] for step in steps], KernelData(ints, np.array([beta], float), scratch=beads + width**2)


def score(
    steps: NDArray[np.uint16], ints: NDArray[np.int64], reals: NDArray[np.float64], scratch: NDArray[np.int64]
) -> tuple[int, float]:
    """The beads that land on another, and beta times the contacts, as far as the first step that is not set."""
    strides, sticky = ints[:4], ints[4:]
    sites, board = scratch[: len(sticky)], scratch[len(sticky) :]
    site = sites[0] = (2 * len(sticky) + 1) ** 2 // 2
    board[site] = collisions = contacts = 0
    for bead in range(1, len(sticky)):
        if steps[bead - 1] == UNSET:
            break
        site += strides[steps[bead - 1]]
        # The board is never cleared. An entry counts only if it names an earlier bead that really is there.
        other = board[site]
        collisions += 0 <= other < bead and sites[other] == site
        sites[bead], board[site] = site, bead
        if sticky[bead]:
            for stride in strides:
                other = board[site + stride]
                contacts += 0 <= other < bead - 1 and sites[other] == site + stride and sticky[other] != 0
    return collisions, reals[0] * contacts


self_avoiding = Factor(bind, score, partial=True)


def steps_of(model: Model) -> NDArray[np.int64]:
    """The variables of the model's one chain, in order."""
    chains = [call for call in model.compiled if call.factor.score is score]
    if len(chains) != 1:
        raise SpecError(f"this needs exactly one call of self_avoiding, and the spec has {len(chains)}")
    return chains[0].variables
