"""Which factors an expression becomes, at sizes where a table of the whole is out of the question."""

import math

import numpy as np
import pytest

from random_models import all_states
from spec_files import grounded, load, refusal, z_of
from tallywalk.compiler.grounding import ground_objective

BITS = "state:\n  variables: x[i] in [0, 1] for i in range(100)\n"
INDICES = "state:\n  variables: x[i] in range(12) for i in range(12)\n"


def random_states(model):
    """Dense and sparse ones, so that both sides of a bound are met."""
    generator = np.random.default_rng(1)
    states = generator.integers(model.sizes, size=(400, len(model.sizes)))
    return states * (generator.random(states.shape) < np.linspace(0, 1, 400)[:, None] ** 3)


@pytest.mark.parametrize(
    ("text", "tables", "sums"),
    [
        ("all(x[i] <= x[i + 1] for i in range(99)) and x[0] == 0", 100, 0),
        ("max(x[i] + x[i + 1] for i in range(99)) <= 1", 99, 0),
        ("min(x[i] for i in range(100)) <= 0", 0, 1),
        ("3 <= sum(x[i] for i in range(100)) < 40", 0, 1),
        ("sum(x[i] for i in range(100)) <= 100", 0, 0),
        ("sum(x[i] * x[i + 1] for i in range(99)) >= x[0] + 4", 0, 1),
        ("not all(x[i] == 0 for i in range(100))", 0, 1),
        ("sum(i ** 5 * x[i] for i in range(100)) % 7 != 5", 0, 1),
        ("abs(sum(i ** 5 * x[i] for i in range(100)) - 10 ** 10) <= 10 ** 10 // 2", 0, 1),
        ("x[0] == 1 or sum(i ** 4 * x[i] for i in range(100)) <= 10 ** 8", 0, 1),
        ("x[0] == 1 or sum(i ** 4 * x[i] for i in range(100)) > 10 ** 8", 0, 1),
        ("sum(x[i] for i in range(50)) > 9 or sum(x[i] for i in range(50, 100)) > 9", 0, 1),
        ("sum(sqrt(i) * x[i] for i in range(100)) <= 50.5", 0, 1),
        ("len([i for i in range(100) if x[i]]) != 1", 0, 1),
    ],
)
def test_a_constraint_on_many_variables(text, tables, sums):
    model = grounded(f"{BITS}  constraints: {text}").model
    assert (len(model.tables), len(model.sums)) == (tables, sums)
    states = random_states(model)
    expected = [bool(eval(text, {"x": state, "sqrt": math.sqrt})) for state in states.tolist()]
    assert (model.log_weights(states) == 0).tolist() == expected


@pytest.mark.parametrize(
    ("text", "tables", "sums"),
    [
        ("exp(0.3 * sum(x[i] * x[i + 1] for i in range(99)) - sum(x[i] for i in range(100)))", 199, 0),
        ("2 ** sum(x[i] for i in range(100)) / prod(1 + x[i] * x[i + 1] for i in range(99))", 199, 0),
        ("exp(sum(x[i] for i in range(100)) ** 2 / 200)", 0, 1),
        ("exp(sum(sqrt(i) * x[i] for i in range(1, 31)) ** 2 / 200)", 465, 0),
        ("1 + sum(x[i] for i in range(100)) * sum(1 - x[i] for i in range(100))", 0, 1),
        ("2 + prod(2 * x[i] - 1 for i in range(100))", 0, 1),
        ("prod(exp(0 * x[i]) for i in range(100))", 0, 0),
    ],
)
def test_a_weight_on_many_variables(text, tables, sums):
    model = grounded(f"{BITS}weight: {text}").model
    assert (len(model.tables), len(model.sums)) == (tables, sums)
    states = random_states(model)
    expected = [math.log(eval(text, {**vars(math), "x": state})) for state in states.tolist()]
    np.testing.assert_allclose(model.log_weights(states), expected, atol=1e-9)


@pytest.mark.parametrize(
    "text", ["x[x[1]] != 1", "x[x[x[2]]] == 0", "x[x[0]] <= x[x[1]]", "sum(x[x[i]] for i in range(12)) < 9"]
)
def test_variables_as_indices(text):
    model = grounded(f"{INDICES}  constraints: {text}").model
    assert model.tables.arities.max(initial=0) <= 2
    states = random_states(model)
    assert (model.log_weights(states) == 0).tolist() == [eval(text, {"x": state}) for state in states.tolist()]


def test_all_different_is_a_sum_for_each_value_that_two_terms_can_take():
    variables = "state:\n  variables: x[i] in range(3) for i in range(3)\n"
    model = grounded(variables + "  constraints: all_different(x[i] + i for i in range(3))").model
    assert [(len(factor.terms), factor.low, factor.high) for factor in model.sums] == [(2, 0, 1), (3, 0, 1), (2, 0, 1)]
    assert z_of(model) == 14


@pytest.mark.parametrize("count", [3, 10])
def test_decimals_are_exact_in_a_table_and_in_a_sum(count):
    text = """
        params: {n: 0, w: "[0.1 * i for i in range(1, n + 1)]", total: 0.1 + 0.2}
        state:
          variables: x[i] in [0, 1] for i in range(n)
          constraints: sum(w[i] * x[i] for i in range(n)) == total
    """
    assert z_of(grounded(text, n=count).model) == 2


def test_a_sum_is_divided_by_its_gcd():
    [factor] = grounded(f"{BITS}  constraints: sum(600 * x[i] for i in range(100)) <= 2000").model.sums
    assert (factor.low, factor.high, factor.terms.arrays[0].tolist()) == (0, 3, [0, 1])


def test_irrational_ties_are_ties():
    text = (
        "state:\n  variables: x[i] in [0, 1] for i in range(8)\n  constraints: sum(log(i + 2) * x[i] for i in range(8))"
    )
    products = [math.prod(np.flatnonzero(state) + 2) for state in all_states(grounded(text + " > 0").model)]
    assert z_of(grounded(text + " <= log(360)").model) == sum(product <= 360 for product in products)
    assert z_of(grounded(text + " < log(360)").model) == sum(product < 360 for product in products)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sum(sqrt(i) * x[i] for i in range(100)) == 20", "cannot be tested for equality"),
        ("sum((0.5 if i else 1e30) * x[i] for i in range(100)) <= 1e30", "this sum passes"),
        ("sum((0.5 if i else pi * 1e30) * x[i] for i in range(100)) <= 3", "too many sizes"),
    ],
)
def test_a_sum_is_refused_rather_than_rounded_into_another(text, cause):
    assert cause in refusal(f"{BITS}  constraints: {text}").cause


@pytest.mark.parametrize(
    ("weight", "log_weights"),
    [
        ("exp(5000 * x)", [0, 5000]),
        ("1 + exp(5000 * x)", [math.log(2), 5000]),
        ("exp(-5000) if x else exp(2500) ** 2", [5000, -5000]),
        ("0 ** x", [0, -math.inf]),
        ("(x - 2) * (x - 3)", [math.log(6), math.log(2)]),
        ("1 / x if x else 3", [math.log(3), 0]),
    ],
)
def test_weights_at_the_edges(weight, log_weights):
    model = grounded(f"state:\n  variables: x in [0, 1]\nweight: {weight}").model
    np.testing.assert_allclose(model.log_weights(all_states(model)), log_weights)


def test_an_undirected_edge_is_the_same_either_way():
    text = """
        params:
          G: graph([(0, 1, 2), (2, 1, 3)])
          cost: "{(u, v): w for u, v, w in G.edges(data='weight')}"
        state:
          variables: x[u, v] in [0, 1] for u, v in G.edges
          constraints: x[1, 0] + x[2, 1] < 2 and (1, 0) in G.edges and (2, 1) in G.incident(1) and (0, 2) not in G.edges
        weight: cost[v, u] ** x[v, u] for u, v in [(0, 1), (1, 2)]
    """
    assert z_of(grounded(text).model) == pytest.approx(1 + 2 + 3)
    assert "no key" in refusal(text.replace("3)])", "3)], directed=True)").replace("constraints:", "#")).cause


def test_text_and_tuples_as_values():
    text = """
        params:
          cells: product(range(2), repeat=2)
          price: {red: 2, green: 3}
        state:
          variables: [colour in price, at in cells]
          constraints: at[0] <= at[1] and (colour, at) != ("red", (0, 0))
        weight: price[colour]
    """
    assert z_of(grounded(text).model) == pytest.approx(2 * 2 + 3 * 3)


def test_an_array_or_nested_list_is_indexed_by_a_tuple_of_variables():
    array = np.arange(24.0).reshape(2, 3, 4)
    text = """
        params: {table: null}
        state:
          variables: x[i] in range(4 - i) for i in range(3)
        weight: table[tuple(x[i] for i in [2, 1, 0])] * table[x[2]][x[2]][0] ** 0
    """
    for table in (array, array.tolist()):
        model = grounded(text, table=table).model
        np.testing.assert_allclose(np.exp(model.log_weights(all_states(model))), array.transpose().ravel())


def test_a_plugin_factor():
    text = """
        params: {G: complete_graph(4)}
        state:
          variables: x[e] in [0, 1] for e in G.edges
          constraints: connected(G, [e for e in G.edges if x[e]]) and sum(x) == 3
    """
    assert z_of(grounded(text).model) == 16  # Cayley


@pytest.mark.parametrize("state", ["variables: x in []", "{variables: x in range(2), constraints: x > 5}"])
def test_no_state_at_all(state):
    model = grounded(f"state:\n  {state}").model
    assert model.log_constant == -math.inf
    assert model.sizes.min() >= 1


def test_the_objective_keeps_only_the_support_of_the_weights():
    text = "state:\n  variables: x in range(4)\n  constraints: x != 3\nweight: 7 * x\nobservables: {square: x * x}"
    model = ground_objective(load(text), "square", -1)
    assert model.log_weights(all_states(model)).tolist() == [-math.inf, -1, -4, -math.inf]


COLOURS = "state:\n  variables: x[i] in range(4) for i in range(24)\n"
HALVES = "let:\n  a: '[x[i] for i in range(12)]'\n  b: '[x[i] for i in range(12, 24)]'\n"


@pytest.mark.parametrize(
    "text",
    [
        "len(set(x)) == 4",
        "len(set(x)) > 1",
        "len({i for i in range(24) if x[i] == 1}) > 3",
        "2 ** len(set(x)) * 0.5 ** max(x)",
        "set(a) == set(b)",
        "{0, 1} <= set(x) and 3 not in set(b)",
        "max(x) - min(x) <= 2",
        "max([i for i in range(24) if x[i]], default=0) <= 20",
        "a < b",
        "tuple(x) >= tuple(reversed(x))",
        "sorted(a) == a",
        "sorted(a) == sorted(b)",
        "sorted(x)[12] == 1",
        "sum(i ** 3 * x[i] for i in range(24)) / (1 + sum((24 - i) ** 3 * x[i] for i in range(24))) >= 0.9",
        "sum(i ** 4 * a[i] for i in range(12)) * sum(i ** 4 * b[i] for i in range(12)) <= 10 ** 8",
        "sum((v - sum(x) / 24) ** 2 for v in x) <= 20.01",
    ],
)
def test_a_statement_about_a_long_list(text):
    model = grounded(f"{COLOURS}{HALVES}weight: {text!r}").model
    states = random_states(model)
    expected = [eval(text, {"x": state, "a": state[:12], "b": state[12:]}) for state in states.tolist()]
    assert len(set(expected)) > 1
    np.testing.assert_allclose(np.exp(model.log_weights(states)), expected)


@pytest.mark.parametrize(
    ("text", "declared", "tie", "restated", "advice"),
    [
        ("prod(1 + v for v in x) <= 100", "", "true", "sum(log(1 + v) for v in x) <= log(100)", "sum of logs"),
        (
            "sum(abs(v - sum(x) / 16) for v in x) <= 30",
            "y[0] in range(145)",
            "y[0] == sum(x)",
            "sum(abs(v - y[0] / 16) for v in x) <= 30",
            "total == sum(x)",
        ),
        (
            "len(set(x)) <= 7",
            "y[c] in [0, 1] for c in range(10)",
            "y[c] == any(v == c for v in x) for c in range(10)",
            "sum(y) <= 7",
            "used[c] == any(",
        ),
    ],
)
def test_a_refused_form_names_one_that_works(text, declared, tie, restated, advice):
    variables = ["x[i] in range(10) for i in range(16)"]
    assert advice in refusal(f"state:\n  variables: {variables}\n  constraints: {text}").hint
    state = {"variables": variables + [declared] * bool(declared), "constraints": [tie, restated]}
    model = grounded(f"state: {state}").model
    states = random_states(model)
    for row in states if declared else ():
        row[16:] = [row[:16].sum()] if len(row) == 17 else [c in row[:16] for c in range(10)]
    expected = [eval(text, {"x": row[:16], "prod": math.prod}) for row in states.tolist()]
    assert (model.log_weights(states) == 0).tolist() == expected


def test_differences_are_told_apart_in_pairs_unless_values_are_too_few():
    path = "state:\n  variables: f[v] in range({}) for v in range(5)\n  constraints:\n    - all_different(f)\n"
    path += "    - all_different(abs(f[v] - f[v + 1]) for v in range(4))"
    roomy, tight = (grounded(path.format(labels)).model for labels in (5, 3))
    has_wide_terms = [any(len(scope) > 1 for each in model.sums for scope, _ in each.terms) for model in (roomy, tight)]
    assert has_wide_terms == [False, True]
    assert z_of(roomy) == pytest.approx(8)  # the graceful labellings of a path of five vertices
