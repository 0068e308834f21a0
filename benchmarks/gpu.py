"""A GPU against one core, in the same run: Ising updates a second, and a long `count`. Exits 1 below a target."""

import math
import sys
import time

import numpy as np

import tallywalk
from benchmarks import report, updates
from tallywalk.chains.chain import Chain
from tallywalk.chains.cuda import open_gpu
from tallywalk.chains.device import Device
from tallywalk.chains.moves import for_counting
from tallywalk.chains.population import Population, Shape
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.options import CountOptions

LEAST_RATE = 30e9
LEAST_SPEEDUP = 30
MOST_TILES = 2112  # four rounds of four blocks on each of an H100's 132 multiprocessors
SWEEPS = 10
SIDE, EPSILON = 12, 0.002
SINGLE_SITES = "proposal:\n  moves:\n    - resample: s[v] for v in G.nodes\n"  # or the CPU would take cluster moves


def updates_per_second(problem: tallywalk.Problem, device: Device) -> float:
    """By the wall clock, until the device has finished; the best of three, after one that compiles."""
    grounded = problem.ground()
    target, shape = Target(grounded.model), Shape.of(grounded.model)
    chain = Chain(target, for_counting(grounded.model, grounded.proposal))
    tiles = max(1, min(MOST_TILES, int(device.batch_bytes / shape.tile_bytes)))
    population, seconds = Population(shape, tiles, np.random.default_rng(1), Clock(), 1, device), []
    for _ in range(4):
        began = time.perf_counter()
        population.move(chain, target.full, SWEEPS * chain.sweep)
        population.log_z()  # reading anything waits for every launch
        seconds.append(time.perf_counter() - began)
    return SWEEPS * chain.sweep * population.size / min(seconds[1:])


def long_count(problem: tallywalk.Problem, device: str) -> tallywalk.Result:
    options = {"reduction": "anneal", "device": device, "jobs": 1, "seed": 1, "time_limit": 3600}
    problem.count(epsilon=0.2, **options)  # compiles
    return problem.count(epsilon=EPSILON, **options)


def main() -> int:
    ising = updates.from_text(updates.ISING)
    try:
        gpu = open_gpu(CountOptions(), ising.model, ising.ground().proposal)
    except tallywalk.SpecError as error:
        print(error, file=sys.stderr)
        return 2
    report.header("Measure", "GPU", "One core", "GPU's advantage")
    rates = updates_per_second(ising, gpu), updates.updates_per_second(ising)
    figures = [report.figures(value) for value in (rates[0] / 1e9, rates[1] / 1e9, rates[0] / rates[1])]
    report.row(["Ising, 64 x 64 torus: billion updates a second", *figures])

    small = updates.from_text(updates.ISING.replace("64, 64", f"{SIDE}, {SIDE}") + SINGLE_SITES)
    results = long_count(small, "cuda"), long_count(small, "cpu")
    speedup, exact = results[1].seconds / results[0].seconds, small.exact().log_z
    figures = [report.figures(value) for value in (results[0].seconds, results[1].seconds, speedup)]
    report.row([f"Ising, {SIDE} x {SIDE} torus, annealed to {EPSILON:.1%}: seconds", *figures])
    errors = [result.log_z - exact if result.status == "ok" else math.inf for result in results]
    report.row(["Its error in ln Z", *(f"{error:+.5f}" for error in errors), ""])
    right = max(map(abs, errors)) <= 2 * EPSILON  # at least four standard errors
    return int(rates[0] < LEAST_RATE or speedup < LEAST_SPEEDUP or not right)


if __name__ == "__main__":
    sys.exit(main())
