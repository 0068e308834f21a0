"""Run every tool on every instance, one thread each, and write peers.md and peers.png.

Exits 1 if `count` needs 10 s anywhere, if a peer that needs over a second is not beaten 10 times, or if the update
rate is under 10 times the better sampler's. With --folder, it runs the .uai and .cnf files there instead.
"""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks import report
from benchmarks.peers.folder import compare_folder
from benchmarks.peers.tools import COUNTERS, SAMPLERS, Outcome

# Easiest first. Once a tool runs out of time, it skips the rest of the row.
FAMILIES = [
    ["col5-grid4", "col5-grid6", "col5-grid10"],
    ["col9-rr4-100", "col9-rr4-1000"],
    ["ind-grid8", "ind-grid10", "ind-grid16", "ind-grid32"],
    ["ind-rr3-200", "ind-rr3-1000"],
    ["match-grid6", "match-grid8", "match-grid16"],
    ["knap-50", "knap-200"],
    ["queens-12", "queens-16"],
    ["latin-6", "latin-7"],
    ["ising-torus16-crit"],
]
OURS = ("count", "exact")
COMPILE_ALLOWANCE = 90  # seconds, for the first run that Tallywalk is not charged for
TIMED_OUT = "timed out"
Table = dict[str, dict[str, Outcome]]


def run(tool: str, instance: str, limit: int) -> Outcome:
    command = [sys.executable, "-m", "benchmarks.peers.tools", tool, instance, str(limit)]
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    child = subprocess.run(command, env=one_thread, capture_output=True, text=True)
    if child.returncode in (-signal.SIGXCPU, -signal.SIGKILL):
        return {"kind": TIMED_OUT}
    if child.returncode:
        sys.exit(f"{tool} failed on {instance}. Is the `peers` extra installed?\n{child.stderr}")
    return json.loads(child.stdout.splitlines()[-1])


def run_family(instances: list[str], limit: int) -> Table:
    table: Table = {instance: {} for instance in instances}
    for tool in COUNTERS:
        stuck = False
        for instance in instances:
            # The finer accuracy takes longer than the coarser.
            stuck |= tool == "ApproxMC 10%" and table[instance]["ApproxMC 80%"]["kind"] == TIMED_OUT
            outcome = {"kind": "skipped"} if stuck else run(tool, instance, limit + COMPILE_ALLOWANCE * (tool in OURS))
            table[instance][tool], stuck = outcome, stuck or outcome["kind"] == TIMED_OUT
            print(instance, tool, cell(outcome), file=sys.stderr)
    return table


def cell(outcome: Outcome) -> str:
    if "seconds" not in outcome:
        return outcome["kind"]
    return (
        f"{'≤ ' * (outcome['kind'] == 'upper bound')}{outcome['log_z']:.3f} ({report.figures(outcome['seconds'], 2)})"
    )


def lead(outcomes: dict[str, Outcome], limit: int) -> tuple[float, float]:
    """The quickest peer's seconds, at most `limit`, and how many times faster the better of ours is."""
    peer = min(outcome.get("seconds", limit) for tool, outcome in outcomes.items() if tool not in OURS)
    return peer, peer / min(outcomes[tool].get("seconds", math.inf) for tool in OURS)


def write_tables(table: Table, rates: dict[str, float], limit: int) -> None:
    report.header("ln Z (CPU seconds)", *COUNTERS, "Quickest peer / ours")
    for instance, outcomes in table.items():
        peer, ratio = lead(outcomes, limit)
        report.row([instance, *map(cell, outcomes.values()), "> " * (peer == limit) + report.figures(ratio, 2)])
    print()
    report.header("64 x 64 Ising torus", *rates)
    report.row(["million updates a second", *(report.figures(rate / 1e6) for rate in rates.values())])


def draw(table: Table, limit: int, path: Path) -> None:
    figure = Figure(figsize=(8, 6.5), layout="constrained")
    axes = figure.subplots()
    for tool, marker in zip(COUNTERS, "os^vDP"):
        times = [outcomes[tool].get("seconds", math.nan) for outcomes in table.values()]
        ours = tool in OURS
        axes.scatter(
            times,
            list(table),
            marker=marker,
            s=55 if ours else 32,
            label=f"tallywalk {tool}" if ours else tool,
            zorder=3,
        )
    axes.axvline(limit, color="grey", linestyle="--", label=f"limit, {limit} s")
    axes.set(xscale="log", xlabel="CPU seconds on one core (no mark: no answer)", ylim=(len(table) - 0.5, -0.5))
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=40, help="CPU seconds for each run")
    parser.add_argument("--out", type=Path, default=Path("build"), help="the folder to write to")
    parser.add_argument("--folder", type=Path, help="of .uai files, to set against pyGMs, or .cnf, against Ganak")
    options = parser.parse_args()
    if options.folder:
        return compare_folder(options.folder, options.limit)
    options.out.mkdir(parents=True, exist_ok=True)
    rates = {tool: run(tool, "ising-torus64", COMPILE_ALLOWANCE)["rate"] for tool in SAMPLERS}
    table = {name: row for family in FAMILIES for name, row in run_family(family, options.limit).items()}
    with (options.out / "peers.md").open("w", encoding="utf-8") as file, redirect_stdout(file):
        write_tables(table, rates, options.limit)
    write_tables(table, rates, options.limit)
    draw(table, options.limit, options.out / "peers.png")

    quick = all(outcomes["count"].get("seconds", math.inf) < 10 for outcomes in table.values())
    ahead = all(peer <= 1 or ratio >= 10 for peer, ratio in (lead(row, options.limit) for row in table.values()))
    return int(not (quick and ahead and rates.pop("tallywalk") >= 10 * max(rates.values())))


if __name__ == "__main__":
    sys.exit(main())
