"""The theorem that certifies independent samples, and the sizes that it asks for.

If each ratio is a mean of scores in [0, 1] and is at least rho_i, then with t exact samples each the product has
relative variance at most exp(S / t) - 1, where S = sum(1 / rho_i - 1) (Dyer and Frieze 1991). Chebyshev's inequality
bounds the chance that one run misses by epsilon, and the binomial tail that the median of k runs does. Dobrushin's
condition bounds the chance that any chain differs from an exact sample. That coupling holds given the scan, so the
samples are independent even where chains share one.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tallywalk.chains.chain import Chain
from tallywalk.chains.target import Target
from tallywalk.errors import Inconclusive
from tallywalk.model import Resample
from tallywalk.model.dobrushin import influence_bound
from tallywalk.model.factors import Array
from tallywalk.model.simplify import unary_log_weights

MIXING_SHARE = 0.1  # of delta
FEWEST_SAMPLES = 8192  # fewer would save no time
RUN_COUNTS = range(1, 200, 2)


@dataclass(frozen=True)
class Sizes:
    """The median of `runs` products, with `samples` for each ratio, each the end of a chain of `steps` steps."""

    runs: int
    samples: int
    steps: int


@dataclass(frozen=True)
class Theorem:
    """`spread` is S. After s steps a chain's total variation distance is at most `variables` * `contraction` ** s."""

    ratios: int
    spread: float
    variables: int
    influence: float
    contraction: float
    fpras_for: str | None

    def sizes(self, epsilon: float, delta: float, given: Mapping[str, int]) -> Sizes:
        """The cheapest that earn the certificate, keeping those `given`. Raises Inconclusive if they are too small."""

        def needed(runs: int) -> int:
            return math.ceil(self.spread / math.log1p(_allowed_miss(runs, (1 - MIXING_SHARE) * delta) * epsilon**2))

        runs = given.get("median_of", 1 if "samples" in given else min(RUN_COUNTS, key=lambda k: k * needed(k)))
        samples = given.get("samples", max(needed(runs), FEWEST_SAMPLES))
        if samples < needed(runs):
            raise Inconclusive(f"the theorem needs {needed(runs):,} samples a ratio, with median_of {runs}")
        distance = MIXING_SHARE * delta / (runs * max(1, self.ratios) * samples)
        steps = math.ceil(math.log(distance / self.variables) / math.log(max(self.contraction, 1e-300)))
        if given.get("steps", steps) < steps:
            raise Inconclusive(f"the theorem needs {steps:,} steps a sample")
        return Sizes(runs, samples, given.get("steps", steps))

    def __str__(self) -> str:
        fpras = f"the FPRAS for {self.fpras_for}: " if self.fpras_for else ""
        return (
            f"{fpras}Chebyshev's inequality with proved ratios (S = {self.spread:.4g}),"
            f" and Dobrushin's condition (influence {self.influence:.4g} < 1)"
        )


def theorem_for(chain: Chain) -> Theorem:
    """For switching on the factors of the chain's target one by one. Raises Inconclusive with the unmet condition."""
    target, proposal, model = chain.target, chain.proposal, chain.target.model
    moves = [move for move in proposal.moves or () if move.rate > 0]
    singles = [move for move in moves if isinstance(move, Resample) and move.variables.shape[1] == 1]
    influence = influence_bound(model)
    if influence is None:
        raise Inconclusive("Dobrushin's condition needs small factors only, which always leave each variable a value")
    if influence >= 1:
        raise Inconclusive(f"Dobrushin's condition is not proved: the influence bound is {influence:.4g}, not below 1")
    rates = sum(np.bincount(move.variables[:, 0], minlength=model.variable_count) * move.rate for move in singles)
    if proposal.chain != "gibbs" or len(singles) < len(moves) or not np.min(rates) > 0:
        raise Inconclusive("the mixing time is proved only for single-site Gibbs")
    # A step shrinks the largest chance that a variable differs from an exact sample's.
    share = float(np.min(rates) / np.sum(rates)) if proposal.scan == "random" else 1.0
    contraction = 1 - (1 - proposal.lazy) * share * (1 - influence)
    floors = ratio_floors(target)
    if min(floors, default=1) <= 0:
        raise Inconclusive("a ratio has no proved lower bound")
    spread = sum(1 / floor - 1 for floor in floors)
    return Theorem(len(floors), spread, model.variable_count, influence, contraction, _known_problem(target))


def ratio_floors(target: Target) -> list[float]:
    """For each ranked table, scaled to a peak of 1: a lower bound on its mean under the tables ranked before it.

    Whatever the others hold, v takes the value a with chance at most w_a over a lower bound on the conditional's
    normaliser. Each earlier table takes at most `lost` from that, and leaves each value at least its `floor`.
    """
    weights = np.split(np.exp(target.unary), target.factors.sites.offsets[1:-1])
    lost, kept, floors = np.zeros(len(weights)), [own.copy() for own in weights], []
    for scope, array in target.model.tables.select(target.ranked):
        table = np.exp(array - array.max())
        joint, losses = 1 - table, [float((1 - table).max())]
        for axis, variable in enumerate(scope):
            own = weights[variable]
            normaliser = np.maximum(own.sum() - lost[variable], own + kept[variable].sum() - kept[variable])
            chances = np.divide(own, normaliser, out=np.zeros(len(own)), where=own > 0)
            rows = np.moveaxis(table, axis, -1).reshape(-1, len(own))
            losses.append(float(((1 - rows) @ chances).max()))
            joint = np.tensordot(chances, joint, (0, 0))
            lost[variable] += ((1 - rows) @ own).max()
            kept[variable] *= rows.min(axis=0)
        floors.append(1 - min(*losses, float(joint)))
    return floors


def _allowed_miss(runs: int, delta: float) -> float:
    """The largest chance of a miss in one run at which half of the runs miss with chance at most delta."""
    from scipy.special import betaincinv

    half = (runs + 1) // 2
    return float(betaincinv(half, runs - half + 1, delta))


def _known_problem(target: Target) -> str | None:
    """The two families whose ratios and mixing times are both explicitly polynomial."""
    model = target.model
    wide = model.tables.wide
    size, degree = int(model.sizes[0]), int(np.bincount(wide.variables).max(initial=0))
    if not len(wide) or (model.sizes != size).any():
        return None
    unary = unary_log_weights(model).reshape(-1, size)

    def all_tables_forbid(zeros: Array) -> bool:
        return all(np.array_equal(array, np.where(zeros, -np.inf, 0.0)) for array in wide.arrays)

    if (unary != unary[0]).any():
        return None
    if all_tables_forbid(np.eye(size, dtype=bool)) and (unary == unary[0, 0]).all() and size > 2 * degree:
        return f"colourings with q = {size} > 2D = {2 * degree}"
    if all_tables_forbid(np.array([[False, False], [False, True]])):
        log_fugacity = float(unary[0, 1] - unary[0, 0])
        if log_fugacity + math.log(max(degree - 1, 1e-300)) < 0:
            return (
                f"the hard-core model with fugacity {math.exp(min(log_fugacity, 700)):.4g} < 1 / (D - 1), D = {degree}"
            )
    return None
