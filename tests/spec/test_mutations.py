"""Whatever is done to a valid spec, the result is a Model or a SpecError that has a place."""

import random
import re

import numpy as np
import pytest

from spec_files import grounded
from tallywalk import SpecError, limits

SPECS = [
    """
name: Hard-core model
params:
  G: grid_2d_graph(2, 3, periodic=False)
  lam: 1.5
  cost: {data: [[1, 2], [3, 0.5]]}
require:
  lam is positive: lam > 0
state:
  variables:
    - x[v] in [0, 1] for v in G.nodes
    - k in range(2)
  constraints:
    independent: x[u] + x[v] <= 1 for u, v in G.edges
    few: >-
      0 <= size
      <= 3 + k
  initial: all(x[v] == 0 for v in G.nodes) and k == 1
let:
  size: sum(x[v] for v in G.nodes)
weight:
  - lam ** x[v] * cost[k][x[v]] for v in G.nodes if G.degree(v) > 2
  - exp(-size ** 2 / 9)
observables: {size: size / 2, top: "max(x) if k else 0"}
reduction: {kind: add_constraints, order: sorted(G.edges)}
accuracy: {epsilon: 0.1, delta: 1e-2}
expect: {log_z: log(7)}
""",
    """
params:
  n: 4
  R: range(n)
  names: "{i: 'ab'[i % 2] for i in R}"
state:
  variables: p[i] in R for i in R
  constraints:
    - all_different(p[i] for i in R)
    - p[p[i]] != i or names[p[i]] == 'a' for i in R
    - any(p[i] > j for i, j in zip(R, [2, 1, 3, 0])) and not p[0] in {1, 9}
proposal:
  chain: metropolis
  lazy: 0.25
  scan: systematic
  moves:
    - swap: (p[i], p[j]) for i, j in combinations(R, 2)
      rate: 1 + i
    - resample: p[i] for i in R
    - rewrite: (p[i], p[i - 1]) for i in R[1:]
      as: a, b
      to: (a + s, b - s) for s in [-1, 1] if a + s >= 0 and b != 9
reduction:
  kind: pin
  order: "[p[i] for i in reversed(R)]"
estimator: {kind: independent, samples: 100 * n}
sweep:
  n: [4, 5]
""",
    """
problem: matchings
params:
  pairs: [[0, 1, 2.5], [1, 2, 1], [2, 0, 4], [2, 3, 1]]
  graph: graph(pairs, nodes=range(4), directed=False)
  activity: 2
state:
  constraints:
    joined: connected(graph, [e for e in graph.edges if not x[e]])
weight: w ** x[v, u] for u, v, w in graph.edges(data="weight")
proposal:
  moves: [{move: swendsen_wang, rate: 2}]
reduction:
  kind: vary
  param: activity
  values: sorted([0] + list(accumulate([1, 1])))
  base: 2 ** 0
expect: 12
""",
]
TOKEN = re.compile(r"\d+\.\d+|\w+|\*\*|[<>=!]=|\s+|.")
STRANGE = [
    *"0 -1 0.5 1e308 1e-320 .inf .nan 10**30 exp(900) null None true [] {} () '' 'é' [[]] (0,1) {1:2} x k G".split(),
    *"* ! & # : , - % @ | > ' \" \\ ( ) [ ] { } . ... ~ ? lambda yield __class__ :=".split(),
    *("\t", "\n", "\x07", "\u2028", "\n---\n", "[::0]", "[1:]", "()", ".nodes", " for x in x", "*x"),
]
KINDS = [
    "len sum prod min max abs all any sorted zip enumerate list tuple set dict int product combinations permutations "
    "accumulate exp log sqrt comb factorial all_different connected graph range reversed line_graph".split(),
    "+ - * / // % ** << >> & | ^ < <= == != >= > and or in".split(),
    "x k p G R n i j u v e w a b s lam cost size names pairs graph 0 1 2 3 9 0.5 1e308 'a' None [] exp(900)".split(),
]


def mutated(seed):
    generator = random.Random(seed)
    tokens = TOKEN.findall(generator.choice(SPECS))
    for _ in range(generator.choice([1, 1, 2, 3])):
        at, action = generator.randrange(len(tokens)), generator.randrange(10)
        if action < 5:  # a like for a like, which gets past the parser
            kind = generator.choice(KINDS)
            tokens[generator.choice([k for k, token in enumerate(tokens) if token in kind])] = generator.choice(kind)
        elif action < 9:
            other = generator.choice(generator.choice([STRANGE, tokens]))
            tokens[at] = ("", other, other, tokens[at] + other)[action - 5]
        else:
            lines = "".join(tokens).split("\n")
            key, colon, _ = lines[at := generator.randrange(len(lines))].partition(": ")
            lines[at] = generator.choice(["", f"{key}{colon}{generator.choice(STRANGE)}", lines[at - 1], lines[at][2:]])
            tokens = TOKEN.findall("\n".join(lines))
    return "".join(tokens)


def survives(text):
    """Whether it is still a valid spec."""
    try:
        result = grounded(text)
        state = np.zeros((1, result.model.variable_count), np.int64)
        assert result.model.log_weights(state)[0] < np.inf
        for observable in result.observables.values():
            observable(state)
    except SpecError as error:
        assert error.place, text
        assert error.cause in str(error)
        return False
    return True


@pytest.mark.parametrize("text", SPECS)
def test_the_originals_are_valid(text):
    assert survives(text)


def test_no_mutation_gives_a_traceback(monkeypatch):
    monkeypatch.setattr(limits, "WORK", 2_000_000)
    survivors = sum(survives(mutated(seed)) for seed in range(1000))
    assert 50 < survivors < 600
