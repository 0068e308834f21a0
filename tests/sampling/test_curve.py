import math

import pytest

from path_specs import HARD_CORE, KNAPSACK, assert_near, assert_right, count, hard_core, problem
from tallywalk import SpecError

TORUS = "problem: potts\nparams: {graph: 'grid_2d_graph(6, 6, periodic=True)', q: 2, beta: 1.6}\n"


def kaufman(side, beta):
    """ln Z of the two-colour Potts model on a torus (Kaufman 1949)."""
    if not beta:
        return side**2 * math.log(2)
    coupling, top = beta / 2, math.cosh(beta) / math.tanh(beta)
    angles = [beta + math.log(math.tanh(coupling))]
    angles += [math.acosh(top - math.cos(math.pi * k / side)) for k in range(1, 2 * side)]
    products = (math.prod(2 * f(side * a / 2) for a in angles[k::2]) for f in (math.cosh, math.sinh) for k in (0, 1))
    return math.log(sum(products) / 2) + side**2 * (math.log(2 * math.sinh(beta)) / 2 + beta)


def assert_in_band(result, log_z_at):
    """With delta = 0.001, a band misses somewhere less than once in 1,000."""
    assert result.delta == 0.001
    assert_right(result, log_z_at(result.curve[-1].value))
    for point in result.curve:
        assert point.log_z_low <= log_z_at(point.value) <= point.log_z_high


def curve(text, param, **options):
    return count(text, curve=param, delta=0.001, epsilon=0.15, **options)


def test_the_band_holds_kaufmans_formula():
    result = curve(TORUS, "beta")
    assert_in_band(result, lambda beta: kaufman(6, beta))
    values = [point.value for point in result.curve]
    assert values == sorted(set(values)) and (values[0], values[-1]) == (0, 1.6)


def test_a_fugacity_from_zero_with_observables_that_read_it():
    text = HARD_CORE.replace("lam: 2", "lam: 1") + "observables: {scaled: 'lam * sum(x[v] for v in G.nodes)'}"
    result = curve(text, "lam")
    assert_in_band(result, lambda value: hard_core(value)[0])
    assert len(result.curve) > 16
    for point in result.curve:
        assert_near(point.observables["scaled"], point.value * hard_core(point.value)[1])


def test_stages_are_added_where_weights_are_uneven():
    result = curve("problem: independent_sets\nparams: {graph: empty_graph(60), fugacity: 2}", "fugacity")
    assert_in_band(result, lambda value: 60 * math.log1p(value))
    assert result.curve[1].value < 0.02


def test_a_capacity_takes_whole_values():
    result = curve(KNAPSACK, "capacity")
    assert_in_band(result, lambda value: problem(KNAPSACK, capacity=value).exact().log_z)
    assert all(point.value == int(point.value) for point in result.curve)


def test_domains_that_grow_at_both_ends():
    text = """
    params: {r: 4}
    state:
      variables: x[i] in range(-r, r + 1) for i in range(3)
      constraints: sum(abs(x[i]) for i in range(3)) <= r
    observables: {first: "x[0]"}
    """
    result = curve(text, "r")
    assert_in_band(result, lambda r: math.log((2 * r + 1) * (2 * r * r + 2 * r + 3) / 3))
    for point in result.curve:
        assert_near(point.observables["first"], 0)


def test_the_specs_own_values_are_kept():
    result = curve(HARD_CORE + "reduction: {kind: vary, param: lam, values: [0.5, 1, 2]}", "lam")
    assert_in_band(result, lambda value: hard_core(value)[0])
    assert [point.value for point in result.curve] == [0.5, 1, 2]


def test_values_with_no_valid_state_have_z_zero():
    result = curve(KNAPSACK.replace("<= capacity", "<= capacity - 3"), "capacity")
    assert [point.log_z == -math.inf for point in result.curve] == [point.value < 3 for point in result.curve]


def test_a_start_that_is_too_costly_to_count_exactly_is_estimated(monkeypatch):
    monkeypatch.setattr("tallywalk.sampling.curve.exact_base", lambda *_: None)
    text = "problem: potts\nparams: {graph: complete_graph(12), q: 2, beta: 0.1, field: 2}\n"
    result = curve(text, "field", no_exact=True)
    assert_in_band(result, lambda value: problem(text, field=value).exact().log_z)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"curve": "bet"}, "no param 'bet'"),
        ({"curve": "graph"}, "finite number"),
        ({"curve": "field"}, "which is 0"),
        ({"curve": "q"}, "the curve over q: with q = 0"),
        ({"curve": "beta", "certify": True}, "cannot be certified"),
    ],
)
def test_bad_requests(options, words):
    with pytest.raises(SpecError, match=words):
        count(TORUS, **options)
