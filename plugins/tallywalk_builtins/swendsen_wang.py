"""The cluster move of Swendsen and Wang, as a Metropolis-Hastings proposal.

A bond is a pairwise table that gives equal ends a bonus J > 0, and a field is a table on one variable. Each bond with
equal ends opens with chance 1 - exp(-beta J), and each cluster then takes a colour in proportion to the product of
its fields. That is reversible for rho(s) = fields(s) exp(beta * the sum of J over bonds with equal ends), so
K(u, s) / K(s, u) = rho(s) / rho(u). Where rho is the target every proposal is accepted.

`ints` holds the numbers of variables, bonds and fields, the domain sizes, each bond's two ends, and each field's
variable and start in `reals`. `reals` holds each bond's J, and then the fields' log weights.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tallywalk import KernelData, Model, Move, SpecError, uniform

ROUNDING = 1e-12
MOST_PARTITIONS = 25_000


def prepare(model: Model) -> KernelData:
    tables = model.tables
    firsts = tables.starts[:-1]
    bonuses = np.array([_bonus(array) for array in tables.arrays], np.float64)[tables.ids]
    bonds = np.flatnonzero(bonuses)
    if not len(bonds):
        hint = "It suits a weight such as exp(beta * (x[u] == x[v])) with beta above 0."
        raise SpecError("swendsen_wang needs weights on pairs of variables that favour equal values", hint=hint)
    ends = tables.variables[firsts[bonds, None] + [0, 1]]

    # A field that is the same for every value changes nothing.
    field_arrays = [array if array.ndim == 1 and (array != array[0]).any() else np.zeros(0) for array in tables.arrays]
    lengths = np.array([len(array) for array in field_arrays])
    array_starts = len(bonds) + np.cumsum(lengths) - lengths
    fields = np.flatnonzero(lengths[tables.ids])
    field_records = np.column_stack([tables.variables[firsts[fields]], array_starts[tables.ids[fields]]])

    counts = [model.variable_count, len(bonds), len(fields)]
    return KernelData(
        np.concatenate([counts, model.sizes, ends.ravel(), field_records.ravel()], dtype=np.int64),
        np.concatenate([bonuses[bonds], *field_arrays]),
        scratch=2 * model.variable_count + len(fields),
    )


def _bonus(array: NDArray[np.float64]) -> float:
    """J if the table is a bond, or else 0."""
    if array.ndim != 2 or array.shape[0] != array.shape[1] or len(array) < 2 or not np.isfinite(array).all():
        return 0.0
    bonus = float(array[0, 0] - array[0, 1])
    if bonus <= 0:
        return 0.0
    return bonus if np.ptp(array - bonus * np.eye(len(array))) <= ROUNDING * bonus else 0.0


def propose(
    state: NDArray[np.uint16],
    ints: NDArray[np.int64],
    reals: NDArray[np.float64],
    scratch: NDArray[np.int64],
    beta: float,
    rng: NDArray[np.uint64],
) -> float:
    """Recolour `state` in place. `scratch` holds each variable's parent, and a linked list of each cluster's fields."""
    size, bond_count, field_count = ints[0], ints[1], ints[2]
    sizes, ends, fields = 3, 3 + size, 3 + size + 2 * bond_count  # where each part of `ints` starts
    first_field, next_field = size, 2 * size  # and of `scratch`

    log_ratio = 0.0
    for field in range(field_count):
        log_ratio += reals[ints[fields + 2 * field + 1] + state[ints[fields + 2 * field]]]
    if log_ratio == -math.inf:  # no proposal leads to such a state, so none may leave it
        return 0.0

    for variable in range(size):
        scratch[variable] = variable
        scratch[first_field + variable] = -1
    bonus, chance, agreement = 0.0, 0.0, 0.0
    for bond in range(bond_count):
        u, v = ints[ends + 2 * bond], ints[ends + 2 * bond + 1]
        if state[u] != state[v]:
            continue
        if reals[bond] != bonus:
            bonus = reals[bond]
            chance = -math.expm1(-beta * bonus)
        agreement += bonus
        if uniform(rng) < chance:
            while scratch[u] != scratch[v]:  # Rem's union-find, in which a parent is never above its child
                if scratch[u] < scratch[v]:
                    u, v = v, u
                above = scratch[u]
                scratch[u] = scratch[v]
                u = above if above != u else v
    for variable in range(size):
        scratch[variable] = scratch[scratch[variable]]  # in this order, the parent already points at the root
    for field in range(field_count):
        head = first_field + scratch[ints[fields + 2 * field]]
        scratch[next_field + field] = scratch[head]
        scratch[head] = field

    for variable in range(size):
        colours = ints[sizes + variable]
        if scratch[variable] != variable:
            state[variable] = state[scratch[variable]]
        elif scratch[first_field + variable] < 0:
            state[variable] = min(int(uniform(rng) * colours), colours - 1)
        else:
            # One pass: each colour displaces the choice so far with its share of the total so far.
            log_top, total, log_chosen = -math.inf, 0.0, 0.0
            for colour in range(colours):
                log_weight, link = 0.0, scratch[first_field + variable]
                while link >= 0:
                    log_weight += reals[ints[fields + 2 * link + 1] + colour]
                    link = scratch[next_field + link]
                if log_weight == -math.inf:
                    continue
                if log_weight > log_top:
                    weight, total, log_top = 1.0, total * math.exp(log_top - log_weight), log_weight
                else:
                    weight = math.exp(log_weight - log_top)
                total += weight
                if total == weight or uniform(rng) * total < weight:
                    state[variable], log_chosen = colour, log_weight
            log_ratio -= log_chosen

    for bond in range(bond_count):
        if state[ints[ends + 2 * bond]] == state[ints[ends + 2 * bond + 1]]:
            agreement -= reals[bond]
    return log_ratio + max(beta, 0.0) * agreement


def law(
    states: NDArray[np.int64], ints: NDArray[np.int64], reals: NDArray[np.float64], beta: float
) -> NDArray[np.float64] | None:
    """K(s, u) is the sum, over partitions into clusters, of Pr[partition | s] Pr[u | partition]."""
    size, bond_count = ints[:2]
    sizes, ends, fields = np.split(ints[3:], [size, size + 2 * bond_count])
    ends, bonuses = ends.reshape(-1, 2), max(beta, 0.0) * reals[:bond_count]
    partitions = _partitions(size, ends, bonuses)
    if partitions is None:
        return None
    log_fields = np.where(np.arange(sizes.max()) < sizes[:, None], 0.0, -np.inf)  # [variable, colour]
    for variable, start in fields.reshape(-1, 2):
        log_fields[variable, : sizes[variable]] += reals[start : start + sizes[variable]]
    state_fields = log_fields[np.arange(size), states].sum(axis=1)
    agreement = (states[:, ends[:, 0]] == states[:, ends[:, 1]]) @ bonuses
    chances = np.zeros((len(states), len(states)))
    for roots, log_odds in partitions.items():
        fitting = np.flatnonzero((states == states[:, roots]).all(axis=1))
        cluster_fields = np.zeros_like(log_fields)
        np.add.at(cluster_fields, list(roots), log_fields)
        log_total = np.logaddexp.reduce(cluster_fields[np.unique(roots)], axis=1).sum()
        chances[np.ix_(fitting, fitting)] += np.outer(
            np.exp(log_odds - agreement[fitting]), np.exp(state_fields[fitting] - log_total)
        )
    return chances


def _partitions(
    size: int, ends: NDArray[np.int64], bonuses: NDArray[np.float64]
) -> dict[tuple[int, ...], float] | None:
    """Each variable's root, and the log of the total odds of the sets of open bonds that give those clusters."""
    partitions = {tuple(range(size)): 0.0}
    for (u, v), bonus in zip(ends[bonuses > 0].tolist(), bonuses[bonuses > 0].tolist()):
        log_open = bonus + math.log(-math.expm1(-bonus))
        for roots, log_odds in list(partitions.items()):
            low, high = sorted((roots[u], roots[v]))
            merged = tuple(low if root == high else root for root in roots)
            partitions[merged] = float(np.logaddexp(partitions.get(merged, -math.inf), log_odds + log_open))
        if len(partitions) > MOST_PARTITIONS:
            return None
    return partitions


swendsen_wang = Move(prepare, propose, automatic=True, law=law)
