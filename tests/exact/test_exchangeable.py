"""Counting by the sizes of classes, and declining whatever is not quite alike."""

import pytest

from random_models import brute_force_log_z
from solver_parts import part_of, query_of
from spec_files import grounded
from tallywalk.exact import exchangeable

PAIRS = "exp(0.4 * (x[i] == x[j])) for i, j in combinations(range(7), 2)"
CLASSES, FIELD = "exp(0.2 * sum(v == c for v in x) ** 2) for c in range(2)", "exp(0.3 * x[i]) for i in range(7)"


def answers(*weights):
    model = grounded(f"state: {{variables: 'x[i] in range(3) for i in range(7)'}}\nweight: {list(weights)}").model
    return model, [turn.log_z for turn in exchangeable.start(part_of(model), query_of()) if turn.guarantee]


@pytest.mark.parametrize("weights", [[PAIRS], [CLASSES], [PAIRS, CLASSES, FIELD, "sum(v == 1 for v in x) <= 2"]])
def test_it_agrees_with_brute_force(weights):
    model, found = answers(*weights)
    assert found == [pytest.approx(brute_force_log_z(model))]


@pytest.mark.parametrize(
    "weights",
    [
        [PAIRS, "exp(x[0])"],
        [PAIRS.replace("0.4", "0.1 * j")],
        [PAIRS.replace("x[i] == x[j]", "x[i] < x[j]")],
        [PAIRS.replace("x[j]", "x[max(j, 2)]")],
        [PAIRS, "exp(0.1 * sum(x) ** 2)"],
    ],
)
def test_it_declines_what_is_not_alike(weights):
    assert answers(*weights)[1] == []
