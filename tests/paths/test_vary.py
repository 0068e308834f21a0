from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tallywalk
from path_specs import (
    HARD_CORE,
    KNAPSACK,
    LAZY_FLIPS,
    SIZE,
    assert_near,
    assert_right,
    assert_same_elsewhere,
    count,
    hard_core,
    problem,
)
from random_models import all_states
from tallywalk import SpecError
from tallywalk.clock import Clock
from tallywalk.contract.registry import build_registry, registry
from tallywalk.model import Model, Sum, Tables
from tallywalk.paths.containment import is_within

WINDOW = """
params: {low: 3}
state:
  variables: x[i] in [0, 1] for i in range(8)
  constraints: low <= sum(x[i] for i in range(8)) <= low + 2
"""
POTTS = "problem: potts\nparams: {graph: 'grid_2d_graph(3, 3)', q: 3, beta: 0.8}\n"


def vary(param, values, more=""):
    return f"reduction: {{kind: vary, param: {param}, values: {values}{more}}}\n"


def test_a_fugacity_from_zero_with_repeats():
    result = count(HARD_CORE + SIZE + vary("lam", [0, 0, 0.1, 0.5, 0.5, 1, 2], ", base: 1"))
    assert_right(result, hard_core(2)[0])
    assert_near(result.observables["size"], hard_core(2)[1])
    assert [stage.label for stage in result.stages] == [f"lam = {value}" for value in (0, 0.1, 0.5, 1, 2)]


@pytest.mark.parametrize("values", [[0, 5, 10, 20], [60, 35, 20], [5, 12, 30, 25, 14, 20], [20]])
def test_supports_that_grow_shrink_or_do_both(values):
    result = count(KNAPSACK + LAZY_FLIPS + vary("capacity", values))
    assert_right(result, problem(KNAPSACK).exact().log_z)
    assert (result.chain, result.reduction) == ("metropolis", "vary")


def test_domains_that_grow_with_the_parameter():
    assert_right(count(POTTS + vary("q", [1, 2, 3])), problem(POTTS).exact().log_z)


def test_a_move_that_refuses_the_first_stage_runs_on_the_others():
    result = count(POTTS + "proposal: {moves: [swendsen_wang]}\n" + vary("beta", [0, 0.4, 0.8]))
    assert_right(result, problem(POTTS).exact().log_z)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (WINDOW + vary("low", [2, 3]), "each of the stages 'low = 2' and 'low = 3' has a valid state"),
        (POTTS + vary("q", [4, 3]), "'q = 4' has a value that the last stage's domain lacks"),
        (KNAPSACK + vary("weights", "'[[1, 2], weights]'"), "has other variables"),
        (HARD_CORE + vary("lam", [0, 2], ", base: 2"), "base has the logarithm"),
        (HARD_CORE + vary("lam", [-1, 2]), "with lam = -1"),
        (KNAPSACK + vary("capacity", [-1, 20]), "Z is 0 at the stage 'capacity = -1'"),
        (KNAPSACK + vary("capacity", [5, -1, 20]), "Z is 0 at the stage 'capacity = -1'"),
    ],
    ids=["not nested", "domains", "variables", "wrong base", "bad value", "empty start", "empty middle"],
)
def test_a_bad_path_is_an_error_with_a_place(text, words):
    with pytest.raises(SpecError, match=words) as caught:
        count(text)
    assert caught.value.place.line


def test_vary_needs_its_values():
    with pytest.raises(SpecError, match="needs 'param' and 'values'"):
        count(HARD_CORE, reduction="vary")


def test_stages_too_far_apart_are_inconclusive():
    text = "problem: knapsack\nparams: {weights: '[1] * 40', capacity: 40}\n" + vary("capacity", [0, 40])
    assert "too far apart" in count(text).reason


def test_where_it_runs_changes_nothing(monkeypatch):
    assert_same_elsewhere(monkeypatch, HARD_CORE + vary("lam", [0, 0.2, 1, 2]))


@st.composite
def small_models(draw):
    masks = st.lists(st.sampled_from([0.0, 0.0, 0.0, 1.0, -np.inf]), min_size=4, max_size=4)
    scopes = st.lists(st.sampled_from([(0, 1), (1, 0), (1, 2), (0, 3)]), max_size=2)
    tables = [(scope, np.reshape(draw(masks), (2, 2))) for scope in draw(scopes)]
    terms = Tables.of(((v,), np.array([0, 1 + v * draw(st.integers(0, 1))])) for v in range(4))
    low = draw(st.integers(0, 1))
    weights = draw(st.none() | masks.map(np.array))
    sums = [Sum(terms, low, low + 3, weights)] * draw(st.integers(0, 1))
    return Model(np.full(4, 2), Tables.of(tables), tuple(sums))


@settings(derandomize=True, deadline=None, max_examples=120)
@given(small_models(), small_models())
def test_containment_agrees_with_listing(inner, outer):
    valid, allowed = (model.log_weights(all_states(model)) > -np.inf for model in (inner, outer))
    assert is_within(inner, outer, Clock()) is bool(allowed[valid].all())


@pytest.fixture
def with_reduction(monkeypatch):
    def install(stages):
        class Plugin:
            @tallywalk.hookimpl
            def tallywalk_reductions(self):
                return {"custom": tallywalk.Reduction(stages)}

        monkeypatch.setitem(vars(registry()), "reductions", build_registry({"test": Plugin()}).reductions)

    return install


def test_a_plugins_reduction_gets_its_options(with_reduction):
    def by_prefixes(model, options):
        stops = range(0, len(model.tables), options["stride"])
        tables = [model.tables.select(np.arange(stop)) for stop in stops]
        return [Model(model.sizes, some) for some in tables]

    with_reduction(by_prefixes)
    result = count(HARD_CORE + "reduction: {kind: custom, stride: 7}")
    assert_right(result, hard_core(2)[0])
    assert (result.reduction, len(result.stages)) == ("custom", 4)


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        (lambda model, options: 1 / 0, "ZeroDivisionError"),
        (lambda model, options: None, "stages failed"),
        (lambda model, options: ["model"], "sequence of Models"),
        (lambda model, options: [Model(np.full(3, 2), Tables.of([]))], "other variables"),
        (lambda model, options: [replace(model, tables=Tables.of([((99,), np.zeros(2))]))], "does not fit"),
        (lambda model, options: [replace(model, tables=Tables.of([((0,), np.full(2, np.nan))]))], "NaN"),
        (lambda model, options: [replace(model, tables=Tables.of([((0,), np.array([0, -np.inf]))]))], "forbids"),
    ],
)
def test_a_plugins_fault_is_an_error_that_names_it(with_reduction, stages, words):
    with_reduction(stages)
    with pytest.raises(SpecError, match=f"the reduction 'custom': .*{words}"):
        count(HARD_CORE + "reduction: {kind: custom}")
