"""Input past a limit is refused, by name, within 2 GB and 10 s."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tallywalk import limits

pytest.importorskip("resource")

STATE = "state: {variables: 'x in [0, 1]'}\n"
WORK, BITS, GRAPH = "steps of work", "bits", "vertices and edges"
EXPRESSIONS = {
    "range(10 ** 12)": "range is too large",
    "9 ** 9 ** 9": BITS,
    "1 << 10 ** 12": BITS,
    "factorial(10 ** 9)": BITS,
    "comb(10 ** 9, 10 ** 8)": BITS,
    "prod([10 ** 1000] * 10 ** 6)": BITS,
    "[0] * 10 ** 12": WORK,
    "[[0] * 10 ** 6] * 10 ** 6": WORK,
    "{((0,) * 10 ** 6,) * 10 ** 6}": WORK,
    "'a' * 10 ** 12": "text is longer",
    "list(range(10 ** 8))": WORK,
    "sum(i for i in range(10 ** 8))": WORK,
    "[0 for i in range(10 ** 6) for j in range(10 ** 6)]": WORK,
    "[[i for j in range(10 ** 6)] for i in range(10 ** 6)]": WORK,
    "[10 ** 100000 + i for i in range(10 ** 6)]": WORK,
    "product(range(100), repeat=100)": WORK,
    "product([0], repeat=10 ** 12)": WORK,
    "permutations(range(100))": WORK,
    "combinations(range(1000), 500)": WORK,
    "complete_graph(10 ** 6)": GRAPH,
    "complete_bipartite_graph(10 ** 5, 10 ** 5)": GRAPH,
    "hypercube_graph(60)": GRAPH,
    "grid_graph([100] * 100)": GRAPH,
    "balanced_tree(10, 10 ** 9)": GRAPH,
    "gnp_random_graph(10 ** 6, 0, seed=1)": GRAPH,
    "line_graph(star_graph(10 ** 4))": GRAPH,
    "graph([], nodes=range(10 ** 8))": WORK,
    "-" * 100_000 + "1": "nested deeper",
    "(" * 100_000 + "1" + ")" * 100_000: "nested deeper",
    "1" + " + 1" * 100_000: "nested deeper",
    "[" + "1, " * 200_000 + "]": "longer than the limit",
}
SPECS = {
    **{text[:60]: (f"params: {{a: {json.dumps(text)}}}\n{STATE}", cause) for text, cause in EXPRESSIONS.items()},
    "nesting": ("params: {a: " + "[" * 100_000 + "]" * 100_000 + "}", "nest"),
    "modest nesting": ("params: {a: " + "[" * 60 + "]" * 60 + "}", "nested deeper"),
    "aliases": (
        "params:\n  a0: &a0 [0]\n" + "".join(f"  a{k + 1}: &a{k + 1} [*a{k}, *a{k}, *a{k}]\n" for k in range(40)),
        "aliases",
    ),
    "an alias of itself": ("params: &a {b: *a}", "alias"),
    "digits": ("params: {a: " + "9" * 100_000 + "}", "digits"),
    "doubling params": (
        "params:\n  a0: '[0]'\n" + "".join(f"  a{k + 1}: '[a{k}] * 1000'\n" for k in range(60)) + STATE,
        WORK,
    ),
    "doubling lets": (STATE + "let:\n  a0: x\n" + "".join(f"  a{k + 1}: a{k} * a{k}\n" for k in range(99)), WORK),
    "variables": ("state:\n  variables: x[i] in [0, 1] for i in range(3 * 10 ** 6)", "more variables"),
    "a grid of variables": ("state:\n  variables: x[i, j] in [0, 1] for i in range(9999) for j in range(9999)", WORK),
    "a domain": ("state:\n  variables: x in range(10 ** 6)", "domain has"),
    "a table": (
        "state:\n  variables: x[i] in range(9) for i in range(40)\n  constraints: sum(sorted(x)[:20]) == 4",
        "table of more than",
    ),
    "a sum": (
        "state:\n  variables: x[i] in [0, 1] for i in range(99)\n"
        "  constraints: sum(2 ** i * x[i] for i in range(99)) <= 3 ** 60",
        "this sum passes",
    ),
    "all_different": (
        "state:\n  variables: x[i] in range(6000) for i in range(300)\n  constraints: all_different(x)",
        "this all_different needs more",
    ),
    "a weight": (STATE + "weight: exp(1e7 * x)", "a weight must be"),
    "a block": (
        "state:\n  variables: x[i] in [0, 1] for i in range(40)\nproposal:\n  moves:\n    - resample: tuple(x)",
        "joint values",
    ),
    "a rule": (
        "state:\n  variables: x[i] in range(9999) for i in range(2)\n"
        "proposal:\n  moves:\n    - {rewrite: tuple(x), as: 'a, b', to: '(b, a)'}",
        "joint values",
    ),
    "a sweep": ("params: {a: 1}\nsweep: {a: range(10 ** 8)}\n" + STATE, WORK),
}
# One process imports everything, and forks a capped child for each spec.
RUNNER = """
import json, os, resource, sys
import networkx
from spec_files import grounded
from tallywalk import SpecError
grounded("state: {variables: x in range(2)}")
for name, text in json.load(sys.stdin).items():
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        try:
            grounded(text)
        except SpecError as error:
            print(json.dumps([name, error.cause, bool(error.place)]), flush=True)
        os._exit(0)
    os.waitpid(child, 0)
"""


@pytest.fixture(scope="module")
def refusals():
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": str(Path(__file__).parents[1])}
    texts = json.dumps({name: text for name, (text, _) in SPECS.items()})
    done = subprocess.run([sys.executable, "-c", RUNNER], input=texts, env=environment, capture_output=True, text=True)
    assert not done.stderr
    return {name: rest for name, *rest in map(json.loads, done.stdout.splitlines())}


@pytest.mark.parametrize("name", SPECS)
def test_is_refused(name, refusals):
    assert name in refusals, "it was accepted, or ran out of time"
    cause, has_place = refusals[name]
    assert SPECS[name][1] in cause
    assert has_place


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    stated = {}
    for name, text in re.findall(r"^\| `([A-Z_]+)` \| ([^|]+) \|", page, re.MULTILINE):
        base, exponent, unit = re.fullmatch(r"([\d,]+)(?:\^(-?\d+))?( MiB)?", text).groups()
        stated[name] = int(base.replace(",", "")) ** int(exponent or 1) * (2**20 if unit else 1)
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}
