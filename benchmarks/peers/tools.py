"""One tool on one instance, in a process of its own: `python -m benchmarks.peers.tools TOOL INSTANCE LIMIT`.

It prints one JSON object. `seconds` is CPU time for the tool's own work, without imports or our encoding.
"""

import json
import math
import resource
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

from benchmarks.peers.encodings import cnf
from benchmarks.peers.instances import POTTS_BETA, as_spec, graph

SEED = 1
SWEEPS = 10_000
BUCKET_VARIABLES = 17

Outcome = dict[str, Any]


def tallywalk_run(command: str, instance: str) -> Outcome:
    """Loading and grounding are charged. A first run, with another seed, loads the kernels."""
    import tallywalk

    source, params = as_spec(instance)

    def run(seed: int) -> Any:
        problem = tallywalk.load(source, **params) if isinstance(source, Path) else tallywalk.problem(source, **params)
        return problem.exact() if command == "exact" else problem.count(epsilon=0.1, delta=0.05, seed=seed, jobs=1)

    if run(0).status != "ok":
        return {"kind": "refused"}
    start, result = process_time(), run(SEED)
    return {"log_z": result.log_z, "seconds": process_time() - start, "kind": result.guarantee}


def approxmc(epsilon: float, delta: float, instance: str) -> Outcome:
    import pyapproxmc

    clauses, support, weights = cnf(instance)
    if weights:
        return {"kind": "takes no weights"}
    start = process_time()
    counter = pyapproxmc.Counter(seed=SEED, epsilon=epsilon, delta=delta)
    for clause in clauses:
        counter.add_clause(clause)
    cells, hashes = counter.count(support)
    return {"log_z": math.log(cells << hashes), "seconds": process_time() - start, "kind": "certified"}


def ganak(instance: str) -> Outcome:
    import pyganak

    clauses, _, weights = cnf(instance)  # every auxiliary is defined, so no projection is needed
    start = process_time()
    counter = (pyganak.WeightedCounter if weights else pyganak.Counter)(seed=SEED)
    counter.add_clauses(clauses)
    for variable, weight in weights.items():
        counter.set_lit_weight(variable, weight)
        counter.set_lit_weight(-variable, 1.0)
    return {"log_z": math.log(counter.count()), "seconds": process_time() - start, "kind": "exact"}


def pygms(instance: str) -> Outcome:
    """Weighted mini-buckets: exact if no bucket is split, and otherwise an upper bound."""
    import pygms as gm
    from pygms.wmb import WMB

    bond = math.exp(POTTS_BETA)
    tables = {"ind": [[1, 1], [1, 1e-30]], "ising": [[bond, 1], [1, bond]]}  # not 0, as messages are logarithms
    if (table := tables.get(instance.split("-")[0])) is None:
        return {"kind": "not encoded"}
    network = graph(instance)
    start = process_time()
    x = [gm.Var(v, 2) for v in range(len(network))]
    model = gm.GraphModel([gm.Factor([x[u], x[v]], table) for u, v in network.edges])
    order = list(range(len(network))) if "-grid" in instance else None  # by rows, or else its min-fill
    buckets = WMB(model, elimOrder=order, iBound=BUCKET_VARIABLES)
    log_z = float(buckets.msgForward(0.5, 0.0))
    kind = "upper bound" if any(len(bucket) > 1 for bucket in buckets.buckets) else "exact"
    return {"log_z": log_z, "seconds": process_time() - start, "kind": kind}


def sampler_rate(tool: str, instance: str) -> Outcome:
    """Attempted single-spin updates a second, best of three. A call of one sweep measures the set-up."""
    from benchmarks import updates

    if tool == "tallywalk":
        return {"rate": updates.updates_per_second(updates.from_text(updates.ISING))}
    import dimod

    network = graph(instance)
    model = dimod.BQM.from_ising(dict.fromkeys(network, 0), dict.fromkeys(network.edges, -1))

    def timed(sweeps: int) -> float:
        if tool == "openjij":
            from openjij import SASampler as Sampler

            schedule: dict[str, Any] = {"schedule": [[updates.SPIN_BETA, sweeps]]}
        else:
            from dwave.samplers import SimulatedAnnealingSampler as Sampler

            schedule = {"beta_schedule_type": "custom", "beta_schedule": [updates.SPIN_BETA] * sweeps}
        start = process_time()
        Sampler().sample(model, num_reads=1, seed=SEED, **schedule)
        return process_time() - start

    setup = min(timed(1) for _ in range(3))
    return {"rate": SWEEPS * len(network) / (min(timed(SWEEPS + 1) for _ in range(3)) - setup)}


COUNTERS: dict[str, Callable[[str], Outcome]] = {
    "count": partial(tallywalk_run, "count"),
    "exact": partial(tallywalk_run, "exact"),
    "ApproxMC 80%": partial(approxmc, 0.8, 0.2),
    "ApproxMC 10%": partial(approxmc, 0.1, 0.05),
    "Ganak": ganak,
    "pyGMs": pygms,
}
SAMPLERS = {tool: partial(sampler_rate, tool) for tool in ("tallywalk", "dwave-samplers", "openjij")}

if __name__ == "__main__":
    tool, instance, limit = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (int(limit), int(limit) + 1))
    print("\n" + json.dumps({**COUNTERS, **SAMPLERS}[tool](instance)))
