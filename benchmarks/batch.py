"""What `batch` adds to each of 1,000 small runs, and how its memory grows. Exits 1 if a target is missed.

A run's own work is the time inside `count`. All the rest is overhead: starting the worker, loading the spec, storing
the result, and writing the summaries. With one job, none of it can hide behind another run.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tallywalk.batch import run_batch

RUNS = 1000
EARLY = 200  # by this run, the worker has loaded all its code
MOST_OVERHEAD = 0.050
MOST_GROWTH = 10 * 2**20
SPEC = "problem: independent_sets\nparams:\n  graph: cycle_graph(8)\n  fugacity: {}\n"
LAYOUTS = {
    "one sweep": {"sweep.yaml": SPEC.format(1) + f'sweep:\n  fugacity: "[k / 100 for k in range(1, {RUNS + 1})]"\n'},
    "a file each": {f"{k}.yaml": SPEC.format(k / 100) for k in range(1, RUNS + 1)},
    "one sweep, sampled": {
        "sweep.yaml": SPEC.format(1)
        + f'reduction: {{kind: anneal}}\nsweep:\n  fugacity: "[k / 1000 for k in range(1, {RUNS + 1})]"\n'
    },
}


def measure(label: str, files: dict[str, str], folder: Path) -> bool:
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    me, memory = psutil.Process(), []

    def sample(activity: str, fraction: float | None) -> None:
        if fraction in (EARLY / RUNS, (RUNS - 10) / RUNS):  # the worker is gone by the last
            memory.append([process.memory_info().rss for process in (me, *me.children())])

    began = time.perf_counter()
    batch = run_batch(folder, folder / "out", seed=1, jobs=1, progress=sample)
    finished = time.perf_counter()
    again = run_batch(folder, folder / "out", jobs=1)
    resumed = time.perf_counter() - finished
    work = sum(row.seconds or 0.0 for row in batch.rows)
    overhead, (early, late) = (finished - began - work) / RUNS, memory
    print(f"{label}: {1000 * work / RUNS:.1f} ms of work and {1000 * overhead:.1f} ms of overhead a run")
    for name, before, after in zip(("parent", "worker"), early, late):
        print(f"  {name}: {before / 2**20:.1f} MiB early, {after / 2**20:.1f} MiB late")
    print(f"  run again, with nothing to do: {resumed:.1f} s", flush=True)
    complete = batch.statuses == {"ok": RUNS} and not again.ran
    return complete and overhead < MOST_OVERHEAD and sum(late) - sum(early) < MOST_GROWTH


def main() -> None:
    passed = []
    for label, files in LAYOUTS.items():
        with TemporaryDirectory() as folder:
            passed.append(measure(label, files, Path(folder)))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
