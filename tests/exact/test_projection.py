"""Projected counts: each engine that projects against brute force, and no other engine ever answers."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from random_models import brute_force_log_z, hiding, models, p_value, projection_of, random_formula
from solver_parts import part_of, query_of
from spec_files import grounded, load, refusal
from tallywalk import Engine, Evidence, Problem, SpecError
from tallywalk.certify import checked_draws
from tallywalk.exact import hidden_first, projections
from tallywalk.solver.turns import Solver

COLOURABLE = """
params: {G: complete_graph(5)}
state:
  variables: ['edge[e] in [0, 1] for e in G.edges', 'colour[v] in range(2) for v in G.nodes']
  constraints: not edge[u, v] or colour[u] != colour[v] for u, v in G.edges
  count_over: edge
"""
BIPARTITE_GRAPHS = 376  # on five labelled vertices
FALSE_ALARM = 1e-5


def answer(engine, model, **fields):
    return next(turn for turn in engine.start(part_of(model), query_of(**fields)) if turn.guarantee)


def satisfiable(seed):
    rng = np.random.default_rng(seed)
    while brute_force_log_z(projection_of(model := random_formula(rng, hidden=True))) < 1 or not len(model.hidden):
        pass
    return model


@pytest.mark.parametrize("engine", [hidden_first.engine, projections.engine], ids=["elimination", "listing"])
@settings(max_examples=60, deadline=None, derandomize=True)
@given(models(compiled=False, integer=True), st.integers(0, 1000))
def test_exact_engines_agree_with_brute_force(engine, model, seed):
    model = hiding(model, np.random.default_rng(seed))
    if len(model.hidden):
        found, log_z = answer(engine, model), brute_force_log_z(projection_of(model))
        assert found.log_z == pytest.approx(log_z, abs=1e-9)
        assert log_z == -math.inf or found.digits(query_of().budget) == round(math.exp(log_z))


@pytest.mark.parametrize("seed", range(4))
def test_checked_draws_cover_z(seed):
    low, high = answer(checked_draws.engine, model := satisfiable(seed), epsilon=0.2, delta=FALSE_ALARM).interval
    assert low <= brute_force_log_z(projection_of(model)) <= high


@pytest.mark.parametrize("engine", [checked_draws.engine, projections.engine], ids=["draws", "listing"])
def test_samples_have_the_projected_law(engine):
    states = answer(engine, model := satisfiable(5), samples=1500).states
    assert p_value(projection_of(model), np.pad(states[:, ~model.is_hidden], ((0, 0), (0, 1)))) > FALSE_ALARM


def test_an_engine_that_cannot_project_is_never_asked():
    def start(part, query):
        yield Evidence("exact", 0.0)

    model, blind = grounded(COLOURABLE.replace("(5)", "(9)")).model, Engine(start, "exact")
    for engine, is_asked in ((blind, False), (replace(blind, projects=True), True)):
        tasks = Solver(model, query_of(engines={"blind": engine})).solve().tasks
        assert [bool(task.answers) for task in tasks if len(task.part.model.hidden)] == [is_asked]


@pytest.mark.parametrize("listed", ["edge", "[edge]", "'edge[e] for e in G.edges'"])
def test_count_over_lists_families_or_variables(listed):
    assert Problem(load(COLOURABLE.replace("over: edge", f"over: {listed}"))).exact().z == str(BIPARTITE_GRAPHS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (COLOURABLE + "weight: 2 ** colour[3]", "this weight is on colour[3], which is not counted over"),
        (COLOURABLE.replace("over: edge", "over: G.nodes"), "which is not a variable or a family"),
    ],
)
def test_what_makes_no_sense_is_refused(text, cause):
    assert cause in str(refusal(text))


def test_methods_that_would_ignore_the_projection_refuse_it():
    problem = Problem(load(COLOURABLE))
    for command in (
        lambda: problem.count(reduction="anneal"),
        problem.diagnose,
        lambda: problem.sample(2, trajectory=True),
    ):
        with pytest.raises(SpecError, match="project"):
            command()
