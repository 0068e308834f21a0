"""Tallywalk against a peer on a folder of files: pyGMs on UAI models, and Ganak on formulas.

Each gets one thread and the same CPU seconds. An answer is right if it is within 0.3 in ln Z of `expect` in the spec of
the same name, where there is one. A time-out is charged twice the limit. Imports are free, and so is a peer's reading
of the file. Tallywalk pays for reading, for loading its kernels and for its child processes.

`python -m benchmarks.peers.folder TOOL FILE LIMIT` runs one, and prints JSON.
"""

import json
import math
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks import report

EPSILON, TOLERANCE = 0.1, 0.3
PEERS = {"uai": "pyGMs", "cnf": "Ganak"}
MOST_ENTRIES = 1e8  # of pyGMs's tables, for exact elimination
BUCKET_ENTRIES, FEWEST_DRAWS = 2**16, 100
Answer = tuple[float | None, str]  # ln Z, and the method


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def beside(path: Path, *endings: str) -> Path | None:
    stem = path.name.removesuffix(".gz").rpartition(".")[0]
    return next((own for ending in endings if (own := path.with_name(stem + ending)).exists()), None)


def loaded(path: Path) -> Any:
    import tallywalk

    evidence = beside(path, ".evid", ".evid.gz", ".uai.evid", ".uai.evid.gz")
    return tallywalk.load(path, **{"evidence": evidence} if evidence else {})


def tallywalk_count(path: Path, limit: int) -> Callable[[], Answer]:
    loaded(Path(__file__).with_name("queens.yaml")).count(epsilon=0.5, seed=0, jobs=1)  # the start-up

    def count() -> Answer:
        result = loaded(path).count(epsilon=EPSILON, seed=1, jobs=1, time_limit=limit)
        method = "Ganak" if "Ganak" in (result.basis or "") else result.guarantee
        return (result.log_z, method) if result.status == "ok" else (None, "timed out")

    return count


def ganak(path: Path, limit: int) -> Callable[[], Answer]:
    import pyganak

    formula = loaded(path).spec.params["formula"]
    if formula.parities:
        return lambda: (None, "takes no XOR clauses")

    def count() -> Answer:
        counter = (pyganak.WeightedCounter if formula.weights else pyganak.Counter)(seed=1)
        counter.new_vars(formula.variables)
        counter.add_clauses(formula.clauses)
        if formula.is_projected:
            counter.set_sampling_set(formula.shown)
        for variable, weights in formula.weights.items():
            for literal, weight in zip((-variable, variable), weights):
                counter.set_lit_weight(literal, weight)
        return math.log(z) if (z := counter.count() * formula.multiplier) else -math.inf, "exact"

    return count


def pygms(path: Path, limit: int) -> Callable[[], Answer]:
    """Elimination in its own order if that fits, and otherwise importance sampling from its weighted mini-buckets."""
    import pygms as gm
    from pygms.wmb import WMB

    params = loaded(path).spec.params
    network, evidence = params["model"], dict(params["evidence"])

    def count() -> Answer:
        free = [v for v, size in enumerate(network.sizes) if v not in evidence and size > 1]
        x = {v: gm.Var(number, network.sizes[v]) for number, v in enumerate(free)}
        factors, log_constant = [gm.Factor([own], 0.0) for own in x.values()], 0.0
        for scope, table in network.factors:
            own = [v for v in scope if v in x]
            log_table = np.maximum(
                np.log(table[tuple(slice(None) if v in x else evidence.get(v, 0) for v in scope)]), -1e3
            )
            if own:  # its messages cannot hold -inf
                factors.append(gm.Factor([x[v] for v in sorted(own)], np.transpose(log_table, np.argsort(own))))
            else:
                log_constant += float(log_table)
        model = gm.GraphModel(factors, isLog=True)
        order, entries = gm.eliminationOrder(model, "wtminfill")
        if entries <= MOST_ENTRIES:
            return log_constant + float(WMB(model, order, sBound=MOST_ENTRIES).msgForward(0.0, 0.0)), "exact"
        buckets, log_weights = WMB(model, order, sBound=BUCKET_ENTRIES), np.zeros(0)
        buckets.msgForward(0.5, 0.0)
        while True:
            draws = [buckets.sample() for _ in range(FEWEST_DRAWS)]
            log_weights = np.append(log_weights, [model.logValue(state) - log_chance for state, log_chance in draws])
            weights = np.exp(log_weights - log_weights.max())
            if 2 * weights.std() / weights.mean() <= EPSILON * math.sqrt(len(weights)):
                return log_constant + log_weights.max() + math.log(weights.mean()), "sampled"

    return count


TOOLS = {"Tallywalk": tallywalk_count, "Ganak": ganak, "pyGMs": pygms}


def run(tool: str, path: Path, limit: int) -> tuple[float | None, str, float]:
    command = [sys.executable, "-W", "ignore", "-m", "benchmarks.peers.folder", tool, str(path), str(limit)]
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    child = subprocess.run(command, env=one_thread, capture_output=True, text=True)
    if child.returncode in (-signal.SIGXCPU, -signal.SIGKILL):
        return None, "timed out", 2 * limit
    if child.returncode:
        sys.exit(f"{tool} failed on {path}. Is the `peers` extra installed?\n{child.stderr}")
    log_z, method, seconds = json.loads(child.stdout.splitlines()[-1])
    return (None, "timed out", 2 * limit) if method == "timed out" or seconds > limit else (log_z, method, seconds)


def is_right(log_z: float | None, path: Path) -> bool:
    spec = beside(path, ".yaml")
    if log_z is None or (expected := spec and yaml.safe_load(spec.read_text()).get("expect")) is None:
        return log_z is not None
    truth = expected["log_z"] if isinstance(expected, dict) else math.log(expected) if expected else -math.inf
    return log_z == truth or abs(log_z - truth) <= TOLERANCE


def compare_folder(folder: Path, limit: int) -> int:
    """1 unless Tallywalk is right wherever the peer is, and takes less time in all."""
    is_behind = False
    for kind, peer in PEERS.items():
        if not (paths := sorted([*folder.glob(f"*.{kind}"), *folder.glob(f"*.{kind}.gz")])):
            continue
        report.header("CPU seconds", "Tallywalk", peer)
        rights, seconds = np.zeros((2, len(paths), 2))
        for row, path in enumerate(paths):
            cells = []
            for column, tool in enumerate(("Tallywalk", peer)):
                log_z, method, seconds[row, column] = run(tool, path, limit)
                rights[row, column] = is_right(log_z, path)
                verdict = method if rights[row, column] or log_z is None else f"WRONG, {method}"
                cells.append(f"{report.figures(seconds[row, column], 2)} ({verdict})")
            report.row([path.name, *cells])
        report.row([f"right, of {len(paths)}", *rights.sum(axis=0).astype(int)])
        report.row(["in all", *map(report.figures, seconds.sum(axis=0))])
        report.row(["where both are right", *map(report.figures, seconds[rights.all(axis=1)].sum(axis=0))])
        is_behind |= bool((np.diff(rights) > 0).any() or np.diff(seconds).sum() < 0)
    return int(is_behind)


if __name__ == "__main__":
    count, limit = TOOLS[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3])), int(sys.argv[3])
    began = cpu_seconds()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(began) + limit, math.ceil(began) + limit + 1))
    print("\n" + json.dumps([*count(), cpu_seconds() - began]))
