"""The records that kernels read, and the columns of their integer tables."""

from typing import NamedTuple

from tallywalk.jit import inlined
from tallywalk.model.factors import Array

HARD = -(2.0**30)  # the log of zero weight; finite, so that differences are defined
FORBID = -1e30  # the penalty at which any violation at all reaches HARD

# A link joins a variable to one of its tables. OWN is its row of `scopes`, within FIRST to STOP.
# OWNER is the rank of a factor, or the Sum of a term. KEY is the value that an indicator picks out.
OWN, FIRST, STOP, OFFSET, KIND, OWNER, KEY = range(7)
ROW, STRIDE = range(2)

# Kinds of link. All but GATHER are read without a memory lookup for each lane.
GATHER = 0
BINARY = 1  # a pair whose other variable has two values
EQUAL = 2  # a pair that only asks whether the two values are equal
INDICATOR = 3  # a term that is 1 at one value and 0 elsewhere, in a Sum that is "at most one"

# A Sum. WEIGHTS is where its log weights start, or -1. A violation is measured in UNITs.
RANK, LOW, HIGH, WEIGHTS, UNIT = range(5)


class Links(NamedTuple):
    """Tables, listed by site: site s has `rows[starts[s] : starts[s + 1]]`.

    The integers are uint32, which spares every lookup Numba's check for a negative index.
    """

    starts: Array
    rows: Array
    scopes: Array  # [entry, (ROW of x, STRIDE)]
    entries: Array


class Sites(NamedTuple):
    """What the conditional law of each site needs. Its unary log weights are `unary[offsets[s] : offsets[s + 1]]`."""

    offsets: Array
    unary: Array
    tables: Links
    terms: Links


class Factors(NamedTuple):
    """A whole Model. Its sites are its variables."""

    sites: Sites
    precise_entries: Array  # the tables again, in float64
    sums: Array
    sum_weights: Array
    table_of_rank: Array  # a row of the table links, or -1 for another kind of factor
    sum_of_rank: Array


class Level(NamedTuple):
    """How far the factors are switched on. Unary tables always are.

    Ranks below `first` are on, and ranks from `stop` are off. Those between have their log weights times `beta`, and
    cost `penalty` for each violation.
    """

    first: int
    stop: int
    beta: float
    penalty: float


class Particles(NamedTuple):
    """A population, and the kernels' scratch space. The first axis is the tile, and the last is the lane."""

    x: Array
    totals: Array
    log_weights: Array
    scores: Array  # float32, a row for each value of a variable
    floats: Array
    doubles: Array
    position: Array


Tile = Particles  # one tile of a population: the same arrays, less their first axis


@inlined
def strength(level: Level, rank: int) -> tuple[float, float]:
    """The beta and the penalty of the factor with this rank."""
    if rank < level.first:
        return 1.0, FORBID
    if rank < level.stop:
        return level.beta, level.penalty
    return 0.0, 0.0
