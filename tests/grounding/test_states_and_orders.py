import json

import numpy as np
import pytest

from spec_files import grounded, load, refusal
from tallywalk import SpecError, limits
from tallywalk.compiler.grounding import ground, parse_state

SPEC = """
params: {G: "grid_2d_graph(1, 3)"}
weight: 2 ** k
state:
  variables:
    - x[v] in [5, 7] for v in G.nodes
    - k in range(3)
  constraints:
    apart: x[u] != x[v] for u, v in G.edges
    low: k < 2
"""


def test_the_initial_state():
    assert grounded(SPEC + "  initial: ['x[0, j] == 5 + 2 * (j % 2) for j in range(3)', 1 == k]").initial.tolist() == [
        0,
        1,
        0,
        1,
    ]
    assert grounded(SPEC).initial is None


@pytest.mark.parametrize(
    ("initial", "cause"),
    [
        ("k == 0", "no value to x[0, 0] and 2 more"),
        ("k == 4", "not in the domain of k"),
        ("k == 0 and k == 1", "two values"),
        ("k < 1", "equal to a value"),
        ("k == 0 and all(x[v] == 5 for v in G.nodes)", "breaks 'apart'"),
    ],
)
def test_a_bad_initial_state_is_refused(initial, cause):
    assert cause in refusal(f"{SPEC}  initial: {initial}").cause


def test_a_start_in_either_form():
    spec, state = load(SPEC), np.array([1, 0, 1, 0])
    assert parse_state(spec, json.dumps(ground(spec).model.describe(state))).tolist() == state.tolist()
    assert parse_state(spec, "k == 0 and all(x[0, j] == [7, 5, 7][j] for j in range(3))").tolist() == state.tolist()
    for bad in ("{", '{"x": 3}', '{"y": []}', '{"k": [[null, 0]]}'):
        with pytest.raises(SpecError):
            parse_state(spec, bad)


def test_each_factor_knows_its_source():
    result = grounded(SPEC)
    sources = [result.sources[number] for number in result.factor_sources]
    assert [(each.name, each.kind, each.place.line) for each in sources] == [
        ("apart", "constraint", 8),
        ("apart", "constraint", 8),
        ("low", "constraint", 9),
        ("weight", "weight", 2),
    ]


@pytest.mark.parametrize("order", ["'[k, x[0, 2]]'", "[k, [0, 2]]"])
def test_the_order_of_variables(order):
    assert grounded(f"{SPEC}reduction: {{kind: pin, order: {order}}}").variable_order.tolist() == [3, 2, 0, 1]


@pytest.mark.parametrize(
    ("order", "expected"),
    [("reversed(G.edges)", [1, 0, 2, 3]), ("'[((0, 2), (0, 1))]'", [1, 0, 2, 3]), ("[low, apart]", [2, 0, 1, 3])],
)
def test_the_order_of_constraints(order, expected):
    assert grounded(f"{SPEC}reduction: {{kind: add_constraints, order: {order}}}").factor_order.tolist() == expected


def test_an_order_lists_only_what_exists():
    assert "order lists 9" in refusal(SPEC + "reduction: {kind: add_constraints, order: [9]}").cause


def test_grounding_can_be_stopped():
    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ground(load("state:\n  variables: x[i] in [0, 1] for i in range(10 ** 6)"), stop)


def test_work_that_cannot_be_foreseen_is_counted_as_it_goes(monkeypatch):
    monkeypatch.setattr(limits, "WORK", 1_000_000)
    assert "steps of work" in refusal(SPEC + "    slow: k for i in range(9999) for j in range(i) if j < 0").cause
