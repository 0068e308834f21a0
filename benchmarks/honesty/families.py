"""All the families, and the model that a seed and a number stand for."""

import numpy as np

from benchmarks.honesty import assignments, graphs, lattices, logic, mean_field, tails
from benchmarks.honesty.drawing import Case, Draw
from benchmarks.honesty.questions import QUESTIONS

SUBJECTS = (lattices, graphs, logic, mean_field, tails, assignments)
FAMILIES = {family.__name__: family for subject in SUBJECTS for family in subject.FAMILIES}


def family_of(number: int, asks: bool = False) -> str:
    """One of those that ask other questions, if it `asks`."""
    names = list(QUESTIONS if asks else FAMILIES)
    return names[number % len(names)]


def model(seed: int, number: int) -> tuple[Case, int]:
    """The case, and the seed for the solver."""
    draw = Draw(np.random.default_rng([seed, number]))
    return FAMILIES[family_of(number)](draw), draw.seed()
