"""How often `ok` is wrong, on fresh models with known Z. Model k depends on the seed and on k alone.

The models are small, so that Z can be known. To make them as hard as large ones, the exact engines do not run, and
mini-buckets get too few entries to be exact on the lattices and the random graphs.

Exits 1 unless no answer is beyond 3 epsilon, no proved bound is false, at most 5% of the answers are beyond epsilon,
and at least 90% of the models are answered.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from fnmatch import fnmatch
from itertools import count, islice
from multiprocessing import get_context
from pathlib import Path

from benchmarks import report
from benchmarks.honesty.families import FAMILIES, family_of
from benchmarks.honesty.questions import QUESTIONS
from benchmarks.honesty.trial import EPSILON, MOST_ENTRIES, MOST_FOR_QUESTIONS, Trial, ask, run, weaken_look_ahead

MOST_MISSED, LEAST_ANSWERED = 0.05, 0.9


def tally(trials: list[Trial]) -> list[int]:
    marks = [(1, one.answered, one.beyond(EPSILON), one.beyond(3 * EPSILON), one.false_bound) for one in trials]
    return [sum(column) for column in zip(*marks)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.honesty", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--models", type=int, default=100, help="how many to run, going round the families")
    parser.add_argument("--time-limit", type=float, default=20, help="seconds for each model")
    parser.add_argument("--workers", type=int, help="processes; by default, one for each core")
    parser.add_argument("--family", action="append", metavar="PATTERN", help="only these, such as 'hard_*'; may repeat")
    parser.add_argument("--verbose", action="store_true", help="a line for each model, with its error in ln Z")
    parser.add_argument("--save", type=Path, metavar="DIR", help="write a spec for each model that was not right")
    parser.add_argument("--questions", action="store_true", help="marginals, levels, derived values and probabilities")
    options = parser.parse_args()
    asks, families = options.questions, QUESTIONS if options.questions else FAMILIES
    chosen = [name for name in families if any(fnmatch(name, f"*{part}*") for part in options.family or [""])]
    if not chosen:
        parser.error(f"no family matches; they are {', '.join(families)}")
    if options.models < 1:
        parser.error("--models must be at least 1")
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)

    numbers, trials = islice((k for k in count() if family_of(k, asks) in chosen), options.models), []
    entries = MOST_FOR_QUESTIONS if asks else MOST_ENTRIES
    pool = ProcessPoolExecutor(options.workers, get_context("spawn"), weaken_look_ahead, (entries,))
    try:
        runs = {
            pool.submit(ask if asks else run, k, options.seed, options.time_limit, options.save): k for k in numbers
        }
        for done in as_completed(runs):
            if error := done.exception():
                error.add_note(f"in model {runs[done]}, of the family {family_of(runs[done], asks)}")
            trials.append(done.result())
            if options.verbose:
                print(trials[-1], flush=True)
    finally:
        pool.shutdown(cancel_futures=True)

    report.header("Family", "Models", "Answered", "Beyond epsilon", "Beyond 3 epsilon", "False bounds")
    for name in chosen:
        if own := [trial for trial in trials if trial.family == name]:
            report.row([name, *tally(own)])
    report.row(["all", *tally(trials)])
    models, answered, missed, wrong, false_bounds = tally(trials)
    return int(wrong > 0 or false_bounds > 0 or missed > MOST_MISSED * answered or answered < LEAST_ANSWERED * models)


if __name__ == "__main__":
    sys.exit(main())
