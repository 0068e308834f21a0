"""Random specs ground to Models whose weights are what Python itself makes of the same text."""

import ast
import itertools
import json
import math
import random
from fractions import Fraction

import numpy as np
import pytest

from random_models import all_states
from spec_files import grounded
from tallywalk import SpecError
from tallywalk.compiler.grounding import assembly, forms

DOMAINS = [[0, 1], [0, 1], [-1, 1], [0, 1, 2], [0, 1, 2], [2, 0, 5], [0, 0.1, 0.3], [1]]
COUNT = 5
COMPARISONS = ["<", "<=", "==", "!=", ">=", ">"]


class Writer:
    """Writes random expressions in x[0] ... x[4], which have any domains, and p[0], p[1], which are indices."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, options, depth, loop):
        text = self.random.choice(options)
        while "$" in text:
            before, _, after = text.partition("$")
            text = before + self.part(after[0], depth - 1, loop) + after[1:]
        return text

    def part(self, kind, depth, loop):
        """Lower-case kinds are in the body of a comprehension over i."""
        loop = loop or kind.islower()
        choice = self.random.choice
        if kind in "Nn":
            return f"({self.number(depth, loop)})"
        if kind in "Bb":
            return f"({self.condition(depth, loop)})"
        if kind in "Ww":
            return f"({self.weight(depth, loop)})"
        if kind in "Vv":
            looped = ["x[i]", "x[i]", "x[(i + 1) % 5]", "p[i % 2]"] * 2 if loop else []
            return choice(
                [f"x[{self.random.randrange(COUNT)}]", f"x[{choice([0, 4])}]", choice(["p[0]", "p[1]"]), *looped]
            )
        return choice(
            {"C": COMPARISONS, "K": ["0", "1", "2", "3", "-1", "0.3", "1.5"], "R": ["range(5)", "range(1, 5)"]}[kind]
        )

    def number(self, depth, loop):
        leaves = [
            "$V",
            "$V",
            "$V",
            "$K",
            "x[p[0]]",
            "x[p[1] + 1]",
            "x[p[p[1]] + p[0]]",
            "[4, 0.2, 7][p[0]]",
            *(["i"] if loop else []),
        ]
        simple = [
            "$N + $N",
            "$N - $N",
            "$K * $N",
            "$N * $N",
            "-$N",
            "abs($N)",
            "$N / 3",
            "$N % 2",
            "$N // 2",
            "$N ** 2",
        ]
        simple += ["$N if $B else $N", "max($N, $N)", "$B", "$V and $N", "$N / $V", "[$V, $V, $V][p[1]]"]
        folds = ["sum($n for i in $R)", "sum((i + 1) * $v for i in $R)", "sum($n for i in $R if $b)", "total", "total"]
        folds += ["max($v for i in $R)", "min($n for i in $R)", "prod($v for i in $R)", "len([i for i in $R if $b])"]
        folds += ["len(set($v for i in $R))", "sum(x[j] for j in range(p[0] + 2))", "sorted([$V, $V, $V])[1]"]
        return self.pick(leaves if depth <= 0 else simple + leaves if loop else simple + folds * 2, depth, loop)

    def condition(self, depth, loop):
        leaves = ["$V $C $K", "$V $C $V", "$V in [0, 2]"]
        simple = [
            "$N $C $N",
            "$N $C $K",
            "$N $C $K",
            "$K <= $N <= $K + 3",
            "not $B",
            "$B and $B",
            "$B or $B",
            "$B ^ $B",
        ]
        simple += ["$B if $B else $B", "($V, $V) $C ($V, $V)", "$V not in [$V, $V, $K]", "$V == 0 or $N / $V > 0"]
        folds = ["all($b for i in $R)", "any($b for i in $R)", "not all($b for i in $R)", "any($b for i in $R if $b)"]
        folds += ["all_different($n + i for i in $R)", "all_different($v + i for i in $R if $b)", "$B ^ $B ^ $B ^ $B"]
        folds += ["all_different([x[p[0]], $V, $K])", "not {$V, $V, $V} <= {0, 1, $V}", "max($v for i in $R) $C $V"]
        folds += ["len(set($v for i in $R)) $C $K", "len({$n for i in $R if $b}) $C $K", "$N not in {$V, $V, $K, $V}"]
        folds += ["set($v for i in $R) $C {0, 1}", "{$V, $V, $V} $C set($v for i in $R if $b)"]
        folds += ["[$v for i in $R] $C [$v for i in $R]", "sorted($v for i in $R)[-2] $C $N", "($V, $V, $V) $C (1, 0)"]
        folds += ["sorted($v for i in $R) == [$v for i in $R]", "sorted([$V, $V]) != sorted($v for i in $R if $b)"]
        folds += ["max($v for i in $R) - min($v for i in $R) $C $K", "total / (4 + sum(abs($v) for i in $R)) $C $K"]
        folds += ["max([i for i in $R if $b], default=$K) $C 2", "min([$v for i in $R if $b] + [$V]) $C $K"]
        return self.pick(leaves if depth <= 0 else simple + leaves if loop else simple * 2 + folds, depth, loop)

    def weight(self, depth, loop):
        leaves = [
            "exp($N / 50)",
            "2 ** $V",
            "1 + abs($N)",
            "0 ** abs($N)",
            "0.5 ** ($V + $V)",
            "$N ** 2",
            "$B",
            "$V * $V",
        ]
        simple = ["$W * $W", "$W / (1 + $W)", "$W if $B else $W", "$W + $W", "sqrt($W)", "$W ** 2", "1 / exp($N / 50)"]
        simple += ["exp($V * $N / 50 - $N / 50)", "(1 + abs($V)) ** ($N / 50)"]
        folds = ["prod($w for i in $R)", "prod($w for i in $R if $b)", "exp(total ** 2 / 99)", "1.1 ** total"]
        folds += ["2 ** len(set($v for i in $R))", "0.5 ** max($v for i in $R)", "exp(-min($v for i in $R) * $K)"]
        simple += ["exp($K * $V * $K * $V - ($K + $V) / 3)", "abs($K) ** $V * 3", "abs($K) if $B else 0.3"]
        options = leaves if depth <= 0 else leaves + simple + ([] if loop else folds)
        return self.pick(options, max(depth, 1), loop)


class Exactly(ast.NodeTransformer):
    """Decimals and quotients as fractions."""

    def visit_Constant(self, node):
        return ast.parse(f"Fraction('{node.value}')", mode="eval").body if isinstance(node.value, float) else node

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if isinstance(node.op, ast.Div):
            node.left = ast.BinOp(node.left, ast.Mult(), ast.Name("ONE", ast.Load()))
        return node


def plain_values(text, domains):
    """The expression at every state, or None if Python fails at any."""
    code = compile(ast.fix_missing_locations(Exactly().visit(ast.parse(text, mode="eval"))), "spec", "eval")
    names = {"Fraction": Fraction, "ONE": Fraction(1), "exp": math.exp, "sqrt": math.sqrt, "prod": math.prod}
    names["all_different"] = lambda values: len(set(values := list(values))) == len(values)
    exact = [[Fraction(str(value)) if isinstance(value, float) else value for value in domain] for domain in domains]
    values = []
    for state in itertools.product(*exact):
        names.update(x=state[:COUNT], p=state[COUNT:], total=sum(state[:COUNT]))
        try:
            values.append(float(eval(code, names)))
        except (ArithmeticError, ValueError):
            return None
    return np.array(values)


def check(seed):
    """Whether the seed's expression has a value at every state; if so, the Model must agree with it."""
    writer = Writer(seed)
    domains = [writer.random.choice(DOMAINS) for _ in range(COUNT)] + [[0, 1, 2], [0, 1]]
    role = ("constraint", "weight", "constraint", "observable")[seed % 4]
    write = {"constraint": writer.condition, "weight": writer.weight, "observable": writer.number}[role]
    text = write(writer.random.choice([1, 2, 2, 3]), False)
    spec = {
        "params": {"domains": domains},
        "state": {"variables": ["x[i] in domains[i] for i in range(5)", "p[i] in domains[5 + i] for i in range(2)"]},
        "let": {"total": "sum(x[i] for i in range(5))"},
    }
    section = {"constraint": "constraints", "weight": "weight", "observable": "observables"}[role]
    (spec["state"] if role == "constraint" else spec)[section] = {"it": text}
    expected = plain_values(text, domains)
    if expected is None:
        return False
    if role == "weight" and (expected < 0).any():
        with pytest.raises(SpecError, match=r"negative|root"):
            grounded(json.dumps(spec))
        return False
    result = grounded(json.dumps(spec))
    states = all_states(result.model)
    if role == "observable":
        observable = result.observables["it"]
        np.testing.assert_allclose(observable(states), expected, 1e-9, 1e-9, err_msg=text)
        np.testing.assert_allclose(expected.clip(observable.least, observable.most), expected, 1e-9, 1e-9, err_msg=text)
    else:
        expected = expected if role == "weight" else expected != 0
        np.testing.assert_allclose(np.exp(result.model.log_weights(states)), expected, 1e-9, err_msg=text)
    return True


@pytest.mark.parametrize(
    ("seeds", "small", "varied"),
    [(range(300), forms.SMALL_TABLE, 1), (range(300, 700), 4, 1), (range(701, 1101, 4), forms.SMALL_TABLE, 0)],
)
def test_the_model_agrees_with_a_plain_reading(seeds, small, varied, monkeypatch):
    # With low bars, these few variables and single bindings take the routes that many do.
    monkeypatch.setattr(assembly, "VARIED_SHAPES", varied)
    monkeypatch.setattr(forms, "SMALL_TABLE", small)
    monkeypatch.setattr(forms, "MODEST_TABLE", small * 8)
    assert sum(map(check, seeds)) > len(seeds) / 2
