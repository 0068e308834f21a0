"""The diagnosis of a chain with too many states to list: independent runs from starts far apart, compared.

Disagreement shows that the chain has not mixed. Agreement is evidence that it has, and no proof.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from tallywalk.analysis.diagnosis import Diagnosis, chain_text
from tallywalk.analysis.discrepancy import discrepancy
from tallywalk.analysis.series import Convergence, convergence
from tallywalk.analysis.starting import dispersed_states, first_lanes, moves_in_step, typical_states
from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.lanes import LANES
from tallywalk.chains.population import Population, Shape, population_at
from tallywalk.errors import Inconclusive
from tallywalk.model.factors import Array
from tallywalk.model.proposal import PluginMove
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.wording import counted, table, variable_text

CHAINS = 16  # the square root of LANES, so that one tile couples every pair of starts
WATCHED = 8  # single variables
FIRST_SWEEPS, MOST_SWEEPS = 128, 2**15
MOST_WORK = 6e9
MOST_BYTES = 2e9
VALUES_AT_ONCE = 2**20
SNAPSHOTS, SNAPSHOT_VALUES = 512, 2**26  # the most whole states kept of each run, and the most values in them all
SETTLED_R_HAT, SETTLED_SAMPLES = 1.01, 1000  # enough to stop early
AGREED_R_HAT, FAILED_R_HAT = 1.05, 1.1
FAST_SWEEPS = 20
HOLD_STEPS = 64
PERIODIC = "The chain never holds or swings back at every step, so it may be periodic. Add `lazy: 0.5`."

Quantities = dict[str, Callable[[Array], Array]]


@dataclass(frozen=True, eq=False, repr=False)
class SampledDiagnosis(Diagnosis):
    """Times are in steps. The statistics leave out the first half of each run, and are the worst over `quantities`."""

    why: str  # there is no exact diagnosis
    quantities: dict[str, Convergence]  # their times are in sweeps
    traces: dict[str, Array]  # [chain, sweep]; nan before a variable came to be watched
    samples: int  # of the solver's, with which the runs were compared
    discrepancy: str | None  # what shows that runs which agree by R-hat have not mixed
    sweeps: int
    sweep_steps: int
    brief: bool  # whether they ended before a plugin's move that changes few variables could be expected to mix
    coupling_time: int | None  # by which every pair of starts, driven by the same random numbers, had met
    cycles: bool  # whether it shows signs of a period
    seed: int

    @property
    def worst(self) -> str | None:
        """The quantity on which the runs agree least."""
        return min(self.quantities, key=lambda name: self.quantities[name].effective_samples, default=None)

    @property
    def r_hat(self) -> float | None:
        return max((each.r_hat for each in self.quantities.values()), default=None)

    @property
    def autocorrelation_time(self) -> float | None:
        return None if self.worst is None else self.quantities[self.worst].autocorrelation_time * self.sweep_steps

    @property
    def effective_samples(self) -> float | None:
        return None if self.worst is None else self.quantities[self.worst].effective_samples

    @property
    def mixes(self) -> bool:
        return self.r_hat is not None and self.r_hat <= AGREED_R_HAT and not self.cycles and not self.discrepancy

    @property
    def verdict(self) -> str:
        after = f"after {counted(self.sweeps, 'sweep')}"
        if self.worst is None or self.r_hat is None:
            return f"Nothing that was watched has changed {after}, so the chain shows no sign of mixing."
        if self.r_hat > AGREED_R_HAT:
            name = max(self.quantities, key=lambda name: self.quantities[name].r_hat)
            finding = "fails to mix" if self.r_hat > FAILED_R_HAT and not self.brief else "is too slow to judge"
            return (
                f"The chain {finding}: {after}, runs from different starts still disagree on {name} "
                f"(R-hat {self.r_hat:.3g}). Do not trust averages along it."
            ) + f" {PERIODIC}" * self.cycles
        if self.cycles:
            return PERIODIC
        if self.discrepancy:
            finding = "is too slow to judge" if self.brief else "fails to mix"
            return f"The chain {finding}: {after}, {self.discrepancy}. Do not trust averages along it."
        sweeps = self.quantities[self.worst].autocorrelation_time
        return (
            f"The chain mixes {'fast' if sweeps <= FAST_SWEEPS else 'slowly'}: runs from starts far apart agree, and "
            f"every {sweeps:.3g} sweeps give about one independent sample. This is evidence, not a proof."
        )

    def details(self) -> dict[str, Any]:
        names = "chain why autocorrelation_time r_hat effective_samples coupling_time mixes sweeps sweep_steps seed"
        names += " samples discrepancy"
        quantities = {
            name: {
                "r_hat": each.r_hat,
                "autocorrelation_time": each.autocorrelation_time * self.sweep_steps,
                "effective_samples": each.effective_samples,
            }
            for name, each in self.quantities.items()
        }
        return {**{name: getattr(self, name) for name in names.split()}, "runs": CHAINS, "quantities": quantities}

    def blocks(self) -> list[list[str]]:
        heading = [
            f"Sampled diagnosis of {self.chain}, as {self.why}.",
            f"{CHAINS} independent runs of {counted(self.sweeps, 'sweep')}; "
            f"a sweep is {counted(self.sweep_steps, 'step')}; seed {self.seed}.",
        ]
        rows = [
            (name, f"{each.r_hat:,.3f}", f"{each.autocorrelation_time:,.1f}", f"{each.effective_samples:,.0f}")
            for name, each in self.quantities.items()
        ]
        met = "did not all meet" if self.coupling_time is None else f"all met within {self.coupling_time:,} steps"
        others = f"{self.samples:,} of the solver's own samples" if self.samples else "no samples: none came cheaply"
        return [
            heading,
            table([("", "R-hat", "autocorrelation time, in sweeps", "effective samples"), *rows]) if rows else [],
            [f"Every variable and quantity was compared between the runs, and with {others}."] * self.mixes,
            [f"Coupling: driven by the same random numbers, runs from the different starts {met}."],
        ]


def diagnose_sampled(whole: Part, query: Query, chain: Chain, first: Array, tv: float, why: str) -> SampledDiagnosis:
    """The runs double in length until they plainly agree, or a limit on work is met."""
    if CHAINS * Shape.of(whole.model).tile_bytes > MOST_BYTES:
        raise Inconclusive(f"{CHAINS} runs on a model this large would pass the limit on memory")
    whole.clock.report("finding starts far apart")
    samples = np.zeros((0, len(first)), np.int64) if chain.name == "plain" else typical_states(whole, query)
    starts = dispersed_states(whole, first, samples, CHAINS)
    rng = whole.generator("diagnose")
    quantities = _quantities(whole, query, starts, rng)
    # The lanes of a tile share the choice of move, and no more. A plugin's move draws all else lane by lane.
    is_whole = all(isinstance(move, PluginMove) for move in chain.proposal.moves or ())
    lanes = np.tile(starts, (LANES // CHAINS, 1)) if is_whole else np.repeat(starts, LANES, axis=0)
    population = population_at(chain.target, lanes, len(lanes) // LANES, rng, whole.clock)
    sweep_work = population.size * max(1, chain.sweep) * chain.work
    sweeps, (traces, _) = FIRST_SWEEPS // 2, _record(population, chain, quantities, FIRST_SWEEPS // 2)
    while True:
        latest, snapshots = _record(population, chain, quantities, sweeps)
        unwatched, sweeps = np.full((CHAINS, sweeps), np.nan), 2 * sweeps
        traces = {name: np.hstack([traces.get(name, unwatched), own]) for name, own in latest.items()}
        found = {name: each for name, own in latest.items() if (each := convergence(own))}
        settled = all(one.r_hat < SETTLED_R_HAT and one.effective_samples > SETTLED_SAMPLES for one in found.values())
        spent, faults = sweeps >= MOST_SWEEPS or 2 * sweeps * sweep_work > MOST_WORK, []
        if found and (settled or spent) and all(one.r_hat <= AGREED_R_HAT for one in found.values()):
            worth = min(one.effective_samples for one in found.values()) / CHAINS
            faults = list(islice(_faults(whole, quantities, latest, snapshots, samples, worth), WATCHED))
        # A variable at fault may only be slower than those watched so far, so it joins them and the runs go on.
        fresh = {name: quantity for name, quantity, _ in faults if name not in quantities}
        if spent or (found and settled and not fresh):
            break
        quantities |= fresh
    swings = any(each.autocorrelations[1] < -0.9 for each in found.values())
    return SampledDiagnosis(
        chain=chain_text(chain.proposal),
        tv=tv,
        why=why,
        quantities=found,
        traces=traces,
        samples=len(samples),
        discrepancy=next((words.format(name) for name, _, words in faults), None),
        sweeps=sweeps,
        sweep_steps=max(1, chain.sweep) // moves_in_step(chain),
        brief=is_whole and sweeps < min(MOST_SWEEPS, FIRST_SWEEPS * whole.model.variable_count),
        coupling_time=_coupling_time(whole, chain, starts, sweeps // 4 if is_whole else sweeps),
        cycles=(swings and chain.proposal.scan == "systematic") or _never_holds(population, chain),
        seed=whole.seed,
    )


def _quantities(whole: Part, query: Query, starts: Array, rng: np.random.Generator) -> Quantities:
    """Single variables reveal modes that have equal averages. Those that differ between the starts come first."""
    model = whole.model
    quantities: Quantities = {"the log weight": model.log_weights}
    quantities |= {f"the observable {name}": evaluate for name, evaluate in query.observables.items()}
    watched = set(np.argsort(rng.random(model.variable_count) - starts.var(axis=0) / model.sizes**2 * 100)[:WATCHED])
    for family in model.families:
        if len(family.variables) > 1:
            quantities[f"the average of {family.name}"] = partial(_mean_position, family.variables)
        for member in np.flatnonzero(np.isin(family.variables, list(watched))).tolist():
            name = variable_text(family.name, family.indices[member])
            quantities[name] = partial(_mean_position, family.variables[member : member + 1])
    return quantities


def _faults(
    whole: Part, quantities: Quantities, series: dict[str, Array], snapshots: Array, samples: Array, worth: float
) -> Iterator[tuple[str, Callable[[Array], Array], str]]:
    """Each variable or quantity that refutes runs `worth` so many samples each: its name, its function, and why."""
    tested = whole.model.variable_count + len(quantities)
    for family in whole.model.families:
        for variable, index in zip(family.variables.tolist(), family.indices):
            whole.clock.check()
            if words := discrepancy(snapshots[..., variable].T, worth, samples[:, variable], tested):
                yield variable_text(family.name, index), partial(_mean_position, np.array([variable])), words
    for name, quantity in quantities.items():
        if words := discrepancy(series[name], worth, quantity(samples) if len(samples) else np.zeros(0), tested):
            yield name, quantity, words


def _mean_position(variables: Array, states: Array) -> Array:
    return states[:, variables].mean(axis=1)


def _record(
    population: Population, chain: Chain, quantities: Quantities, sweeps: int
) -> tuple[dict[str, Array], Array]:
    """Each quantity as [chain, sweep] for that many further sweeps, and some states as [time, chain, variable]."""
    model, parts, snapshots = chain.target.model, [], []
    stride = max(1, sweeps // SNAPSHOTS, sweeps * CHAINS * model.variable_count // SNAPSHOT_VALUES)
    at_once = max(1, VALUES_AT_ONCE // (CHAINS * (model.variable_count + model.factor_count)))
    for first in range(0, sweeps, at_once):
        population.clock.report(f"running {CHAINS} chains for {sweeps:,} sweeps", first / sweeps)
        visited = []
        for _ in range(min(at_once, sweeps - first)):
            population.move(chain, chain.target.full, chain.sweep)
            visited.append(_runs(population))
        snapshots += visited[-first % stride :: stride]
        states = np.concatenate(visited)
        parts.append([quantity(states).reshape(-1, CHAINS).T for quantity in quantities.values()])
    return dict(zip(quantities, np.concatenate(parts, axis=2))), np.array(snapshots)


def _runs(population: Population) -> Array:
    """[chain, variable]: the first lane of each tile, or the first lanes of the only one."""
    if population.size > LANES:
        return first_lanes(population)
    return population.particles.x[0, : population.shape.rows, :CHAINS].T.copy()


def _coupling_time(whole: Part, chain: Chain, starts: Array, sweeps: int) -> int | None:
    """Two populations with one seed draw the same random numbers, lane by lane."""
    one, other = (
        population_at(chain.target, starts[order], 1, whole.generator("coupling"), whole.clock)
        for order in np.divmod(np.arange(LANES), CHAINS)
    )
    if np.array_equal(one.particles.x, other.particles.x):
        return None
    whole.clock.report("coupling")
    for sweep in range(1, sweeps + 1):
        for population in (one, other):
            population.move(chain, chain.target.full, chain.sweep)
        if np.array_equal(one.particles.x, other.particles.x):
            return sweep * chain.sweep // moves_in_step(chain)
    return None


def _never_holds(population: Population, chain: Chain) -> bool:
    """Under random scan, a chain that holds anywhere has no period."""
    if chain.proposal.scan == "systematic" or chain.proposal.lazy:
        return False
    for _ in range(HOLD_STEPS):
        before = population.particles.x.copy()
        population.move(chain, chain.target.full, 1)
        if (before == population.particles.x).all(axis=1).any():
            return False
    return True
