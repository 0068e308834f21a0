"""All the families, and the model that a seed and a number stand for."""

import numpy as np

from benchmarks.honesty import assignments, graphs, lattices, logic, mean_field, tails
from benchmarks.honesty.drawing import Case, Draw

SUBJECTS = (lattices, graphs, logic, mean_field, tails, assignments)
FAMILIES = {family.__name__: family for subject in SUBJECTS for family in subject.FAMILIES}


def family_of(number: int) -> str:
    return list(FAMILIES)[number % len(FAMILIES)]


def model(seed: int, number: int) -> tuple[Case, int]:
    """The case, and the seed for the solver."""
    draw = Draw(np.random.default_rng([seed, number]))
    return FAMILIES[family_of(number)](draw), draw.seed()
