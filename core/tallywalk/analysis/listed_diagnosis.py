"""The diagnosis of a chain whose states can be listed. Everything in it comes from the exact transition matrix."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from tallywalk.analysis import mixing
from tallywalk.analysis.diagnosis import Diagnosis, chain_text
from tallywalk.analysis.states import StateJson, json_states, state_text
from tallywalk.analysis.stationary import long_run_law
from tallywalk.analysis.transitions import transition_matrix
from tallywalk.clock import Clock
from tallywalk.model import Model, Proposal
from tallywalk.model.factors import Array
from tallywalk.wording import counted, table

MOST_SHOWN = 12  # states, in a printed matrix or law
MOST_LAW_ENTRIES = 500_000
LEAST_GAP = 1e-12  # below it an eigenvalue is lost in rounding

Bounds = tuple[int | None, int | None]


@dataclass(frozen=True, eq=False, repr=False)
class ListedDiagnosis(Diagnosis):
    """Times are in steps. A bound is None where its theorem does not apply."""

    states: list[StateJson]
    transition_matrix: Array
    stationary: Array  # the target law; or, if the chain is `plain`, its long-run law from the start or from all states
    irreducible: bool
    classes: Array  # each state's communicating class
    unreachable: tuple[StateJson, StateJson] | None  # two states that cannot reach each other
    transient: int  # how many states the chain leaves for good
    plain: bool
    period: int  # the least common multiple, if there are several classes
    reversible: bool
    spectral_gap: float
    absolute_gap: float
    conductance: float
    conductance_exact: bool  # otherwise it is an upper bound
    tv_curve: list[float]
    tv_doublings: list[tuple[int, float]]  # (t, distance) past the end of `tv_curve`
    tv_limit: float
    mixing_time: int | None
    spectral_bounds: Bounds
    cheeger_bounds: Bounds
    laws: Array | None  # [t, state], from the given start
    start_tv_curve: list[float] | None

    @property
    def verdict(self) -> str:
        within = f"within {self.tv:g} of {'its stationary law' if self.plain else 'the target'}"
        if self.unreachable and self.plain:
            return "The chain has several closed classes, so its long-run law depends on where it starts."
        if self.unreachable:
            return (
                f"The chain is not irreducible: its states fall into {self.classes.max() + 1:,} classes with no way "
                "between them, so it never reaches the target. Add a move that joins them."
            )
        if self.period > 1:
            return f"The chain has period {self.period}, so its law cycles and never settles. Add `lazy: 0.5`."
        if self.mixing_time is None:
            return f"The chain is correct but far too slow: it is not {within} after 2^{mixing.MOST_DOUBLINGS} steps."
        return f"The chain converges: from any start it is {within} after {counted(self.mixing_time, 'step')}."

    def details(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def blocks(self) -> list[list[str]]:
        never = "never" if self.tv_limit >= self.tv else f"over 2^{mixing.MOST_DOUBLINGS} steps"
        bound = "" if self.conductance_exact else " at most (only a bound: there are too many sets to try)"
        time = never if self.mixing_time is None else counted(self.mixing_time, "step")
        facts = [
            ("irreducible", "yes" if self.irreducible else "no"),
            *[("transient states", f"{self.transient:,}")] * bool(self.transient),
            ("period", str(self.period)),
            ("reversible", "yes" if self.reversible else "no"),
            ("spectral gap", f"{self.spectral_gap:.6g}"),
            ("conductance", f"{self.conductance:.6g}{bound}"),
            (f"mixing time to {self.tv:g}", time),
            *_bound_facts("  by the spectral gap", self.spectral_bounds),
            *_bound_facts("  by conductance (Cheeger)", self.cheeger_bounds),
        ]
        heading = f"Exact diagnosis of {self.chain}, on {counted(len(self.states), 'state')}."
        apart = ["These two states cannot reach each other:", *(f"  {state_text(s)}" for s in self.unreachable or ())]
        return [[heading, *table(facts)], self._matrix_lines(), self._law_lines(), apart if self.unreachable else []]

    def _matrix_lines(self) -> list[str]:
        if len(self.states) > MOST_SHOWN:
            likeliest = np.argsort(-self.stationary, kind="stable")[: MOST_SHOWN * self.plain]
            listed = [(state_text(self.states[k], 8), f"{self.stationary[k]:.4g}") for k in likeliest]
            return table([("the likeliest states", "stationary"), *listed]) if listed else []
        rows = [
            (str(number), state_text(state, 8), f"{chance:.4g}", *(f"{entry:.3g}" for entry in row))
            for number, (state, chance, row) in enumerate(zip(self.states, self.stationary, self.transition_matrix))
        ]
        return table(
            [
                (
                    "",
                    "state",
                    "stationary" if self.plain else "target",
                    *(f"to {number}" for number in range(len(rows))),
                ),
                *rows,
            ]
        )

    def _law_lines(self) -> list[str]:
        if self.laws is None or self.start_tv_curve is None:
            return []
        shown = range(len(self.states) if len(self.states) <= MOST_SHOWN else 0)
        times = [t for t in range(len(self.laws)) if t <= 8 or t.bit_count() == 1 or t == len(self.laws) - 1]
        rows = [(str(t), f"{self.start_tv_curve[t]:.4g}", *(f"{self.laws[t, s]:.4g}" for s in shown)) for t in times]
        return ["From the start:", *table([("step", "distance", *(f"at {s}" for s in shown)), *rows])]


def _bound_facts(label: str, bounds: Bounds) -> list[tuple[str, str]]:
    ends = [f"at {side} {end:,}" for side, end in zip(("least", "most"), bounds) if end is not None]
    return [(label, ", ".join(ends))] if ends else []


def diagnose_listed(
    model: Model, proposal: Proposal, states: Array, start: Array | None, tv: float, clock: Clock
) -> ListedDiagnosis:
    clock.report("building the transition matrix")
    log_weights = model.log_weights(states)
    matrix = transition_matrix(model, proposal, states, log_weights, clock)
    classes, log_law = mixing.classes_of(matrix), log_weights - np.logaddexp.reduce(log_weights)
    law, first = np.exp(log_law), None if start is None else (states == start).all(axis=1)
    if proposal.chain == "plain":
        law = long_run_law(matrix, classes, law if first is None else first, clock)
        log_law = np.log(np.maximum(law, np.finfo(float).tiny))
    lasts, periods = classes.is_closed[classes.labels], classes.periods[classes.is_closed]
    irreducible, limit = len(classes.periods) == 1, max(0.0, classes.limit(law))

    clock.report("finding the spectrum")
    recurrent = matrix[np.ix_(lasts, lasts)]
    reversible = mixing.is_reversible(recurrent, log_law[lasts])
    gap, absolute_gap, order = mixing.spectrum_of(recurrent, log_law[lasts], reversible)
    escape = 1 - float(abs(np.linalg.eigvals(matrix[np.ix_(~lasts, ~lasts)])).max(initial=-1.0))
    gap, absolute_gap = min(gap, escape) * (len(periods) == 1), min(absolute_gap, escape) * (periods.tolist() == [1])
    conductance = mixing.conductance(matrix, log_law, order) if irreducible else 0.0
    exact = len(law) <= mixing.MOST_EXACT or not irreducible

    clock.report("finding the mixing time")
    curve = mixing.distance_curve(matrix, law, tv, limit, absolute_gap, clock)
    time, later = next((t for t, d in enumerate(curve) if d <= tv + mixing.TIE), None), list[tuple[int, float]]()
    if time is None and limit < tv:
        time, later = mixing.search_mixing_time(matrix, law, tv, clock)
    least_log_chance, lazy = float(log_law.min()), matrix.diagonal().min() >= 0.5 - mixing.TIE
    laws = None if first is None else _laws(matrix, first, len(curve))
    roots = np.sort(np.unique(classes.labels, return_index=True)[1][classes.is_closed])
    shown = list(json_states(model, states))
    return ListedDiagnosis(
        chain=chain_text(proposal),
        tv=tv,
        states=shown,
        transition_matrix=matrix,
        stationary=law,
        irreducible=irreducible,
        classes=classes.labels,
        unreachable=(shown[roots[0]], shown[roots[1]]) if len(roots) > 1 else None,
        transient=int((~lasts).sum()),
        plain=proposal.chain == "plain",
        period=math.lcm(*periods.tolist()),
        reversible=reversible,
        spectral_gap=float(gap),
        absolute_gap=float(absolute_gap),
        conductance=conductance,
        conductance_exact=exact,
        tv_curve=curve,
        tv_doublings=[(t, d) for t, d in later if t >= len(curve)],
        tv_limit=limit,
        mixing_time=time,
        spectral_bounds=mixing.spectral_bounds(absolute_gap, least_log_chance, tv)
        if reversible and irreducible and absolute_gap > LEAST_GAP
        else (None, None),
        cheeger_bounds=mixing.cheeger_bounds(conductance, least_log_chance, tv, exact and reversible and lazy)
        if conductance > LEAST_GAP and len(law) > 1
        else (None, None),
        laws=laws,
        start_tv_curve=None if laws is None else [mixing.distance(row, law) for row in laws],
    )


def _laws(matrix: Array, start: Array, steps: int) -> Array:
    laws = np.zeros((min(steps, MOST_LAW_ENTRIES // len(matrix)), len(matrix)))
    laws[0] = start
    for step in range(1, len(laws)):
        laws[step] = laws[step - 1] @ matrix
    return laws
