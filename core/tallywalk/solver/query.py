"""What is asked of the solver, how well, by which methods, and with what to work on."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tallywalk.budget import Budget
from tallywalk.chains.device import CPU, Device
from tallywalk.compiler.grounding import Formula, Observable, Tally
from tallywalk.compiler.spec import Spec
from tallywalk.contract.extension import Engine
from tallywalk.model import Proposal
from tallywalk.model.factors import Array
from tallywalk.options import DELTA, EPSILON
from tallywalk.result import Guarantee
from tallywalk.solver.runner import Runner

Observables = Mapping[str, Observable]
UNASKED: dict[str, Any] = {"samples": 0, "observables": {}, "marginals": False, "by": None, "curve": None}
READINGS = {"observables", "marginals", "by"}  # the questions about the spec's own variables


@dataclass(frozen=True, eq=False)
class Query:
    """An engine's copy has its part's share of the accuracy, and a `budget` of its own to charge work to."""

    engines: Mapping[str, Engine]
    budget: Budget
    runner: Runner
    seed: int = 0
    device: Device = CPU

    epsilon: float = EPSILON
    delta: float = DELTA
    tv: float = 1e-6  # of each certified sample
    guarantee: Guarantee = "empirical"  # the weakest that will do

    no_exact: bool = False  # the samplers are being measured, so nothing may be summed for them

    samples: int = 0  # asked for in place of Z
    observables: Observables = field(default_factory=dict)
    derived: Mapping[str, Formula] = field(default_factory=dict)  # they come with the observables
    marginals: bool = False
    by: Tally | None = None
    curve: str | None = None
    curve_from: float | None = None

    spec: Spec | None = None  # for the options of the methods that it names
    reduction: str = "auto"
    estimator: str | None = None
    proposal: Proposal = field(default_factory=Proposal)
    initial: Array | None = None
    variable_order: Array | None = None
    factor_order: Array | None = None

    log_bounds: Callable[[], tuple[float, float]] = lambda: (-math.inf, math.inf)  # proved so far, by any engine

    @property
    def is_pinned(self) -> bool:
        """Whether proved bounds alone would expose an estimate that is far out."""
        low, high = self.log_bounds()
        return high - low <= self.epsilon

    @property
    def questions(self) -> set[str]:
        return {question for question in UNASKED if getattr(self, question)} | ({"z"} if not self.samples else set())

    @property
    def derived_from(self) -> frozenset[str]:
        names = list(self.observables)
        return frozenset(names[moment // 2] for formula in self.derived.values() for moment in formula.reads)

    @property
    def names_chain(self) -> bool:
        return any((self.proposal.chain, self.proposal.moves, self.proposal.scan, self.proposal.lazy))

    @property
    def names_method(self) -> bool:
        """Whether the user asked for a particular way of sampling, which must then be what answers."""
        named = self.reduction != "auto" or self.estimator is not None or self.names_chain or self.device.name != "cpu"
        return named and not self.samples  # a spec's methods are for counting

    @property
    def reads_states(self) -> bool:
        """Whether a path must end with whole states, and not just with weights."""
        return bool(self.samples or self.questions & READINGS)

    def narrowed(self, questions: Collection[str]) -> "Query":
        query = replace(self, **{name: value for name, value in UNASKED.items() if name not in questions})
        return query if query.observables else replace(query, derived={})

    def unconstrained(self, reduction: str) -> "Query":
        """Z alone by that reduction, with every other choice left to the compiler."""
        free = replace(self, reduction=reduction, estimator=None, proposal=Proposal(), initial=None)
        return replace(free, variable_order=None, factor_order=None).narrowed(())

    def options_of(self, estimator: str) -> Mapping[str, int]:
        return self.spec.estimator.options if self.spec and self.spec.estimator.kind == estimator else {}
