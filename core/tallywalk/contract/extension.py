"""The objects that plugins supply for moves, factors, reductions and engines.

A kernel (`Factor.score`, `Move.propose`) is a plain module-level function in the subset of Python that Numba
compiles. Tallywalk compiles it once and caches it on disk. It sees a variable's value as its position in the domain.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from tallywalk.model import Model
    from tallywalk.result import Guarantee
    from tallywalk.solver.evidence import Evidence
    from tallywalk.solver.part import Part
    from tallywalk.solver.query import Query

UNSET = 65_535


def uniform(rng: NDArray[np.uint64]) -> float:
    """A uniform number in (0, 1), advancing `rng[0]`. Compiled kernels get a faster generator under this name."""
    bits = int.from_bytes(blake2b(rng.tobytes(), digest_size=8).digest())
    rng[0] = bits
    return ((bits >> 12) + 0.5) * 2.0**-52


@dataclass(frozen=True, eq=False)
class KernelData:
    """What a kernel reads besides the state, and how many int64 cells of working space it needs."""

    ints: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    reals: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    scratch: int = 0

    def __post_init__(self) -> None:
        """Lists will do for the constants, but a fraction among the `ints` is an error."""
        ints = np.asarray(self.ints)
        whole = ints.astype(np.int64, casting="same_kind" if ints.size else "unsafe", copy=False)
        object.__setattr__(self, "ints", whole)
        object.__setattr__(self, "reals", np.asarray(self.reals, float))


@dataclass(frozen=True, eq=False)
class Unknown:
    """An argument that depends on a few variables: `values[a, b]` when they take their a-th and b-th values."""

    variables: tuple[int, ...]
    values: NDArray[Any]


@dataclass(frozen=True)
class Maybe:
    """An item of a comprehension whose `if` depends on variables. It is in the list where `present` is true."""

    item: Any
    present: Unknown


@dataclass(frozen=True)
class Diagram:
    """A constraint as an automaton that reads its variables one by one, so that it can be counted exactly.

    `ties(ints, reals, sizes)` lists groups of its variables that are best read close together, or is None if this call
    has no diagram. `layers(ints, reals, sizes, order)` then yields an array for each variable in `order`: the next
    state at [state, value], or -1 to reject. It starts and ends in state 0. It may give up by ending early.
    """

    ties: Callable[..., Sequence[Sequence[int]] | None]
    layers: Callable[..., Iterator[NDArray[np.int64]]]


@dataclass(frozen=True)
class Factor:
    """A constraint or weight over many variables, called by name in a spec.

    `bind(*arguments)` runs once for each call in the spec. Parts of the arguments that depend on variables arrive
    as `Unknown` or `Maybe`. It returns the variables that the factor reads, each once, and its `KernelData`.

    `score(values, ints, reals, scratch)` gets those variables' values and returns `(violations, log_weight)`.
    The factor is exp(log_weight) when `violations` is 0, and zero otherwise. Annealing works best when
    `violations` counts how far the state is from valid. `log_weight` is always finite.

    With `partial`, `score` also accepts `UNSET` values, and reports a violation only if no completion is valid.
    With `is_constraint`, `log_weight` is always 0, so that as an observable it lies between 0 and 1.
    With `is_chance`, it is never above 0. Either lets the solver bound Z from above.

    `negation` is the factor for `not`, on the same variables and data. Without it, one is made from `score`.

    `cases(ints, reals, sizes)` is for a factor that particles would seldom meet by luck. It gives Models whose first
    variables are the factor's own, of these `sizes`. Their weights, summed over any further variables, add up to it.
    """

    bind: Callable[..., tuple[Sequence[int], KernelData]]
    score: Callable[..., tuple[int, float]]
    partial: bool = False
    is_constraint: bool = False
    is_chance: bool = False
    negation: "Factor | None" = None
    cases: Callable[..., Iterable["Model"]] | None = None
    diagram: Diagram | None = None


@dataclass(frozen=True)
class Move:
    """A proposal over the whole state. Tallywalk accepts or rejects it by Metropolis-Hastings.

    `prepare(model)` returns the `KernelData`, or raises `SpecError` if the move does not suit the model.

    `propose(state, ints, reals, scratch, beta, rng)` changes `state` in place from s to u, and returns
    ln K(u, s) - ln K(s, u). It draws with `tallywalk.uniform(rng)`. `beta` is the power to which the stage raises
    weights on two or more variables; a move may use it to propose well, and is correct if it ignores it.

    With `automatic`, the compiler may use the move on any model that `prepare` accepts.

    `law(states, ints, reals, beta)` is optional, and plain Python. It returns the matrix K between the rows of
    `states`, or None if that would cost too much. With it, `diagnose` can give the exact transition matrix.
    """

    prepare: Callable[["Model"], KernelData]
    propose: Callable[..., float]
    automatic: bool = False
    law: Callable[..., NDArray[np.float64] | None] | None = None


@dataclass(frozen=True)
class Reduction:
    """A path of models from an easy one to the real one.

    `stages(model, options)` gets the spec's other `reduction` keys, and returns the models before `model`, first to
    last, all on its variables. Z of the first must be computable exactly. Of two neighbours, one's support contains
    the other's.
    """

    stages: Callable[["Model", Mapping[str, Any]], Sequence["Model"]]


@dataclass(frozen=True)
class Engine:
    """A method that spends work on one part of a model, and gives evidence about it.

    `start(part, query)` is a generator. Each turn that the solver grants runs it to its next `Evidence`. Where it
    does not apply, it returns, or raises `Inconclusive` with the reason. If it is resumed after an answer, that
    answer was refuted.

    `guarantee` is that of its answers, or None if it gives only bounds. It sees only the questions that it `answers`:
    "z", "samples", "observables", "marginals", "by" or "curve". When the user names a method, only engines of that
    `estimator` answer for Z.
    It sees a model with hidden variables only if it `projects`. An exact method that could fail by chance, as one that
    trusts hashes can, labels its answers "certified".
    """

    start: Callable[["Part", "Query"], Iterator["Evidence"]]
    guarantee: "Guarantee | None" = None
    answers: tuple[str, ...] = ("z",)
    estimator: str | None = None
    projects: bool = False

    @property
    def checks(self) -> bool:
        """Whether what it says of Z is proved, and so of use even where it may not answer."""
        return self.guarantee in (None, "exact") and "z" in self.answers
