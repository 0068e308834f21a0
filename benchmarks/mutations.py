"""Whether the tests can fail: each rule of the solver is switched off in a copy of the core, and a test must notice.

Exits 1 if one goes unnoticed. Run it where the tests pass, so that the kernels are already compiled.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import report

ROOT = Path(__file__).parent.parent
TURNS, RACE = "tests/solver", "tests/sampling/test_race.py"
EARNING = "tests/sampling/test_earning.py"
INTERVALS, QUESTIONS = "tests/sampling/test_intervals.py", "tests/sampling/test_questions.py"
CHOICES, PARTICLES = "tests/paths/test_choices.py", "tests/sampling/test_particles.py"

# For each file: a rule, the text that holds it, what to put in its place, and the tests to run.
MUTATIONS = {
    "paths/replicas.py": [
        ("the width of intervals for Z", "errors * reach(", "errors / 2 * reach(", RACE),
        ("no interval from a few heavy replicas", "self.variances.max() <= 1", "True", RACE),
    ],
    "sampling/averages.py": [
        ("the width of intervals for observables", "errors * reach(", "errors / 2 * reach(", INTERVALS),
        ("a witness reads too", "> allowed).any()", "> math.inf).any()", QUESTIONS),
    ],
    "sampling/refining.py": [
        ("a variance allows for what is unseen", "reaches = self.tails.reaches(moments)", "reaches = None", QUESTIONS),
    ],
    "sampling/cases.py": [
        ("sums that make phases are cut", "(numbers := sums_to_cut(part))", "(numbers := [])", EARNING),
        ("an `any` is split by its first way", "if len(numbers) == 1", "if False", EARNING),
        ("a factor that is seldom met has cases", "not (pilot.settled and", "(False and", QUESTIONS),
        ("so have many that each lose a little", " and pilot.covers(_bound(part)[0])", "", EARNING),
    ],
    "solver/turns.py": [
        ("a cheap exact count goes first", "forecast <= TUNING.cheap_work", "False", TURNS),
        ("exact engines' head start", "max(spent, forecast) <= TUNING.head_start", "False", TURNS),
        ("the share of a known exact count", "if decides or self.seeks_state", "if self.seeks_state", TURNS),
        ("the share of a search for a state", "if decides or self.seeks_state", "if decides", TURNS),
        ("the share of the other engines", "else self.latest.share", "else 1", TURNS),
        ("a named method answers", "return not query.names_method or", "return True or", TURNS),
        ("hopeless turns are dropped", "forecast > budget.left", "False", TURNS),
        ("a lower bound refutes", "(bound.log_bound > high)", "False", TURNS),
        ("an upper bound refutes", "(bound.log_bound < low)", "False", TURNS),
        ("an answer waits for the checks", "elif self.answers:", "elif self.answers and self.latest.guarantee:\n"
         "            return 0, 0\n        elif self.answers:", TURNS),
        ("an empty part ends the run", "if task.is_empty:", "if False:", TURNS),
        ("a stuck run ends at a first bound", "stuck and (run.turns or run.answers)", "False", TURNS),
        ("a search for a state ends at one", "run.seeks_state or", "", TURNS),
        ("unaccounted work is charged", "forecast * (not run.ended)", "0", TURNS),
        ("parts share the accuracy", "task.size / self._sampled_size", "1.0", TURNS),
    ],
    "solver/answer.py": [
        ("an estimate keeps to its bounds", "min(max(estimate.log_z or 0.0, low), high)", "estimate.log_z", TURNS),
        ("certified errors add", "if in_squares else", "if True else", TURNS),
    ],
    "sampling/race.py": [
        ("the first candidates always run", "self.pilots[: self._first]", "self.pilots[:1]", RACE),
        ("pilots have a share of the main run", "TUNING.pilot_share * self.cost(leader)", "math.inf", RACE),
        ("work before there was a leader is sunk", "spent + sunk", "spent", RACE),
        ("successive halving", "* 2 ** places", "* 1 ** places", RACE),
        ("neighbours join", "pilot not in self._followed", "False", RACE),
        ("a low path is set aside", "reaches[pilot] < floor", "reaches[pilot] < -math.inf", RACE),
        ("a wild path is ranked by its shortfall", "2 * shortfall", "0", RACE),
        ("a wild path is ranked down", "variance**1.5", "0", RACE),
        ("an incomplete mixture never leads", "self.tried if pilot.candidate.may_answer", "self.tried", RACE),
        ("paths behind the leader rest", "pilot not in behind and", "", RACE),
    ],
    "sampling/pilot.py": [
        ("uneven weights set a floor on variance", ", replicas.weight_variance)", ")", RACE),
        ("half the replicas must live", "max(2, len(log_zs) / 2)", "2", RACE),
        ("a surprise is not calm", "if unseen > TUNING.witness_error", "if False", RACE),
        ("a refuted path is retried", "self.refutations > TUNING.retries", "True", RACE),
    ],
    "sampling/particles.py": [
        ("Bethe's estimate comes first", "log_z if log_z > -math.inf else None", "None", TURNS),
        ("a lucky winner gives way", "TUNING.growth * min(others", "math.inf * min(others", RACE),
        ("a main run forgets its start", "isinstance(candidate, Descents) and", "False and", "tests/paths/test_pin.py"),
    ],
    "sampling/rivals.py": [
        ("epsilon must exceed rounding", "part.rounding > 0.7", "0 > 0.7", RACE),
        ("a rival that disagrees runs on", "(seems and rival", "(False and rival", RACE),
        ("a path that flares runs on", "len(pilot.calm_log_zs) and", "False and", EARNING),
        ("rivals bound a two-sided answer above", "math.inf if forward else", "math.inf if True else", RACE),
        ("a named method has a second opinion", "() if self.race or", "() if True or", PARTICLES),
    ],
    "sampling/witnesses.py": [
        ("annealing alone needs even weights", "self.trusts_annealing and", "", EARNING),
        ("a winner needs witnesses", "and not self.is_confirmed", "and False", EARNING),
        ("guided paths are no witnesses", "(path.exponent or not path.tree.splits)", "True", EARNING),
        ("a stratum's witness looks ahead by its slope", "float(not by_slopes)", "1.0", EARNING),
        ("a close bound needs no second witness", "any(map(_sees_all, self.witnesses))", "False", EARNING),
        ("one witness covers mass", "path.exponent == 1 or", "True or", EARNING),
        ("a witness backs a stratum's winner", "- doubt else highest", "else winner", EARNING),
        ("decaying correlations need no witness", "0 if has_one_phase(part.model)", "0 if False", EARNING),
        ("an order and its reverse agree", "return not read_apart(", "return True or read_apart(", EARNING),
    ],
    "solver/part.py": [
        ("like parts are counted once", "if len(pieces) > 2", "if False", TURNS),
        ("a coarse sum is blurred", "and bool(windows[:, SHIFT].any())", "and False", EARNING),
    ],
    "sampling/starved.py": [
        ("starved values are tried", "if race.is_proved:\n", "if True:\n", EARNING),
        ("a cold start", "yield from _cold_start(race, states, log_z, work)", "pass", EARNING),
        ("a trial is itself tried", "depth + tried < 2", "False", EARNING),
    ],
    "sampling/contexts.py": [
        ("joint values of hubs are tried", "(hubs > 1)", "(hubs > 99)", EARNING),
        ("mean field's optimum is tried", "if differing and", "if False and", EARNING),
    ],
    "paths/add_variables.py": [
        ("sums share their evidence", "None if self.believes or", "None if True or", EARNING),
        ("margins look ahead by entropy", "self.part.convex_beliefs", "self.part.fixed_points.central", EARNING),
    ],
    "lookahead/beliefs.py": [("beliefs lift forced tiny weights", "climb * (start is None)", "0", EARNING)],
    "paths/choices.py": [
        ("guidance by beliefs", "if splits and weighted.may_be_guided", "if False", CHOICES),
        ("a sweep order on rugged models", "if splits and found.rugged", "if False and found.rugged", CHOICES),
        ("a mixture over modes", "len(found.modes) > 1", "False", PARTICLES),
        ("no look-ahead on overlapping sums", "if part.sums_overlap", "if False", CHOICES),
        ("cluster moves", "if clusters else", "if False else", CHOICES),
    ],
    "paths/mixture.py": [
        ("tiles for light branches", "max(effort, min(affordable, TUNING.roomy_tiles / 2))", "effort", CHOICES),
    ],
}  # fmt: skip


def first_failure(core: Path, tests: str) -> str | None:
    environment = os.environ | {"PYTHONPATH": str(core)}
    command = [sys.executable, "-m", "pytest", "-xq", "--tb=no", tests]
    try:
        output = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=200).stdout
    except subprocess.TimeoutExpired:
        return "(the tests never end)"
    return failure[1] if (failure := re.search(r"^FAILED \S+::(\w+)", output, re.MULTILINE)) else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="?", default="", help="a pattern for the files and rules to try")
    words, unnoticed = parser.parse_args().words, 0
    chosen = {name: [one for one in rules if re.search(words, f"{name} {one[0]}")] for name, rules in MUTATIONS.items()}
    report.header("Rule switched off", "Test that fails")
    with tempfile.TemporaryDirectory() as folder:
        core = shutil.copytree(ROOT / "core", Path(folder, "core"))
        shutil.copytree(ROOT / "schemas", Path(folder, "schemas"))
        for tests in sorted({each[-1] for mutations in chosen.values() for each in mutations}):
            assert first_failure(core, tests) is None, f"{tests} fails with no rule switched off"
        for name, mutations in chosen.items():
            source = (path := core / "tallywalk" / name).read_text(encoding="utf-8")
            for rule, old, new, tests in mutations:
                assert source.count(old) == 1, f"{name} no longer holds {old!r} once"
                path.write_text(source.replace(old, new), encoding="utf-8")
                unnoticed += (failure := first_failure(core, tests)) is None
                report.row([rule, failure or "NONE"])
            path.write_text(source, encoding="utf-8")
    return int(unnoticed > 0)


if __name__ == "__main__":
    sys.exit(main())
