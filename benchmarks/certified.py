"""How often `count --certify` misses an exact answer by more than epsilon, and how long a large count takes."""

import argparse
import math
import time

import tallywalk

EPSILON, DELTA = 0.1, 0.05
PROBLEMS = {
    "Dobrushin: 9-colourings of the 20 x 5 grid": ("colorings", {"graph": "grid_2d_graph(20, 5)", "q": 9}),
    "Dobrushin: 7-colourings, 3-regular, 30 vertices": (
        "colorings",
        {"graph": "random_regular_graph(3, 30, seed=1)", "q": 7},
    ),
    "bounding chain: independent sets of the 14 x 14 grid": ("independent_sets", {"graph": "grid_2d_graph(14, 14)"}),
    "bounding chain: independent sets, 4-regular, 80 vertices": (
        "independent_sets",
        {"graph": "random_regular_graph(4, 80, seed=1)", "fugacity": 0.8},
    ),
    "vertex blocks: matchings of the 12 x 12 grid": ("matchings", {"graph": "grid_2d_graph(12, 12)"}),
    "random clusters: critical Ising on the 9 x 9 torus": (
        "potts",
        {"graph": "grid_2d_graph(9, 9, periodic=True)", "q": 2, "beta": 0.88},
    ),
    "random clusters: cold 3-state Potts on the 10 x 10 grid": (
        "potts",
        {"graph": "grid_2d_graph(10, 10)", "q": 3, "beta": 1.3, "field": 0.01},
    ),
    "tilting: a knapsack of 200 items": (
        "knapsack",
        {"weights": "[37 * i % 101 + 1 for i in range(200)]", "capacity": "sum(weights) // 3"},
    ),
}


def coverage(runs_each: int) -> bool:
    """Whether every run was certified, and at most a fraction delta of them missed."""
    print(f"| Method and problem | Runs | Certified | Beyond epsilon = {EPSILON} | Interval misses Z | CPU s a run |")
    print("|---|---|---|---|---|---|")
    certified = beyond = 0
    for number, (title, (name, params)) in enumerate(PROBLEMS.items()):
        problem = tallywalk.problem(name, **params)
        log_z, began = problem.exact().log_z, time.process_time()
        assert log_z is not None
        seeds = range(number * runs_each, (number + 1) * runs_each)
        results = [
            problem.count(certify=True, no_exact=True, epsilon=EPSILON, delta=DELTA, seed=seed, jobs=1)
            for seed in seeds
        ]
        answers = [result for result in results if result.guarantee == "certified"]
        wrong = sum(abs(math.expm1(answer.log_z - log_z)) > EPSILON for answer in answers)
        outside = sum(not answer.log_z_low <= log_z <= answer.log_z_high for answer in answers)
        seconds = (time.process_time() - began) / runs_each
        print(f"| {title} | {runs_each} | {len(answers)} | {wrong} | {outside} | {seconds:.2f} |", flush=True)
        certified, beyond = certified + len(answers), beyond + wrong
    runs = runs_each * len(PROBLEMS)
    print(f"\n{certified} of {runs} runs were certified; {beyond} ({beyond / runs:.2%}) erred beyond epsilon.")
    return certified == runs and beyond <= DELTA * runs


def large_colouring() -> bool:
    began, wall = time.process_time(), time.perf_counter()
    problem = tallywalk.problem("colorings", graph="random_regular_graph(4, 1000, seed=1)", q=9)
    result = problem.count(certify=True, no_exact=True, epsilon=EPSILON, delta=DELTA, seed=1, jobs=1)
    print(
        f"9-colourings of a 4-regular graph on 1000 vertices: {result.z} ({result.guarantee or result.reason}) in "
        f"{time.process_time() - began:.2f} s of CPU, {time.perf_counter() - wall:.2f} s by the clock."
    )
    return result.guarantee == "certified"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=150, help="for each problem")
    passed = [coverage(parser.parse_args().runs), large_colouring()]
    raise SystemExit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
