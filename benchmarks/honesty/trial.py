"""One run of the samplers on one model, and the verdict on it."""

import math
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import tallywalk
from benchmarks.honesty.drawing import Case, Draw
from benchmarks.honesty.families import family_of, model
from benchmarks.honesty.questions import QUESTIONS, worst_error
from tallywalk.tuning import TUNING

EPSILON = 0.05
ROUNDING = 1e-6  # in ln Z: how far a truth may be out, and so how far a bound may pass it
FIRST_I_BOUND = 32
MOST_ENTRIES, MOST_FOR_QUESTIONS = 160_000, 12_000  # questions are put to smaller models, since their truth costs more


def weaken_look_ahead(most_entries: int = MOST_ENTRIES) -> None:
    """Make these small models look to the samplers as large ones do. Some defaults are read when the solver is
    imported, so this must come first in a new process."""
    object.__setattr__(TUNING, "first_i_bound", FIRST_I_BOUND)
    object.__setattr__(TUNING, "most_entries", most_entries)


@dataclass(frozen=True)
class Trial:
    number: int
    log_truth: float
    result: tallywalk.Result
    cpu_seconds: float
    worst_reading: float | None = None  # the error of what was asked besides Z, scaled as that of ln Z is

    @property
    def family(self) -> str:
        return family_of(self.number, self.worst_reading is not None)

    @property
    def answered(self) -> bool:
        return self.result.status == "ok"

    @property
    def log_error(self) -> float:
        if self.result.log_z is None:
            return math.nan
        return max(self.result.log_z - self.log_truth, self.worst_reading or 0.0, key=abs)

    def beyond(self, relative_error: float) -> bool:
        return self.answered and not math.log1p(-relative_error) <= self.log_error <= math.log1p(relative_error)

    @property
    def false_bound(self) -> bool:
        low, high = self.result.log_bounds
        too_high = low is not None and low > self.log_truth + ROUNDING
        return too_high or (high is not None and high < self.log_truth - ROUNDING)

    @property
    def verdict(self) -> str:
        if self.false_bound:
            return "FALSE BOUND"
        if not self.answered:
            return "inconclusive"
        return "WRONG" if self.beyond(3 * EPSILON) else "missed" if self.beyond(EPSILON) else "right"

    def __str__(self) -> str:
        words = self.result.basis if self.answered else self.result.reason
        figures = f"{self.log_error:+9.3f} {self.cpu_seconds:5.1f} s"
        return f"{self.family:24} {self.number:4} {self.verdict:12} {figures}  {words}"


def run(number: int, seed: int, time_limit: float, save: Path | None) -> Trial:
    case, solver_seed = model(seed, number)
    name = f"{family_of(number)}_{seed}_{number}.yaml"
    with tempfile.TemporaryDirectory() as folder:
        problem = tallywalk.load(case.write(Path(folder, name)))
    trial = Trial(number, float(case.log_z), *_sampled(problem, seed=solver_seed, time_limit=time_limit))
    if save and trial.verdict != "right":
        case.write(save / name, f"{trial.verdict} with the solver's seed {solver_seed}, and weakened look-ahead")
    return trial


def ask(number: int, seed: int, time_limit: float, save: Path | None) -> Trial:
    draw, family = Draw(np.random.default_rng([seed, number])), family_of(number, asks=True)
    spec, options = QUESTIONS[family](draw)
    truth = (problem := tallywalk.load(spec)).exact(**options)
    if truth.status != "ok":
        raise RuntimeError(f"there is no truth: {truth.reason}")
    result, seconds = _sampled(problem, seed=(solver_seed := draw.seed()), time_limit=time_limit, **options)
    trial = Trial(number, truth.log_z, result, seconds, worst_error(result, truth))
    if save and trial.verdict != "right":
        description = f"{trial.verdict} with {options}, the solver's seed {solver_seed}, and weakened look-ahead"
        Case(spec, truth.log_z).write(save / f"{family}_{seed}_{number}.yaml", description)
    return trial


def _sampled(problem: tallywalk.Problem, **options: Any) -> tuple[tallywalk.Result, float]:
    start = time.process_time()
    return problem.count(epsilon=EPSILON, no_exact=True, jobs=1, **options), time.process_time() - start
