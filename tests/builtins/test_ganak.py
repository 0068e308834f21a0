"""Ganak as an engine: its counts, its label, its floats, and its child process."""

import math
import os
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from random_models import brute_force_log_z, hiding, projection_of, random_formula, random_model
from solver_parts import part_of, query_of
from spec_files import grounded
from tallywalk import Inconclusive, Tables
from tallywalk.clock import Clock
from tallywalk.engines import engines
from tallywalk.model.network import has_zeros
from tallywalk.solver.answer import result_of, with_digits
from tallywalk.solver.turns import Solver
from tallywalk_builtins.ganak import engine, process

pytest.importorskip("pyganak")
QUEENS = """
state:
  variables: q[i] in range(%d) for i in range(%d)
  constraints: all_different([q[i] + s * i for i in range(len(q))]) for s in (0, 1, -1)
"""


def answer(model, **fields):
    return next(turn for turn in engine.start(part_of(model), query_of(**fields)) if turn.guarantee)


def solved(model, clock=None):
    own = {name: one for name, one in engines(False).items() if "ganak" in name or name == "independent variables"}
    solver = Solver(model, query_of(engines=own, clock=clock)).solve()
    return with_digits(result_of(solver), solver)


@pytest.mark.parametrize("seed", range(12))
def test_it_agrees_with_brute_force(seed):
    rng, log_z = np.random.default_rng(seed), -math.inf
    while log_z == -math.inf:
        model = (
            random_formula(rng, hidden=seed % 2)
            if seed < 4
            else random_model(rng, max_size=8, max_variables=4, compiled=False)
        )
        model = replace(model, sums=tuple(replace(own, log_weights=None) for own in model.sums))
        model = hiding(model, rng) if seed >= 8 else model
        log_z = -math.inf if model.is_free or not has_zeros(model) else brute_force_log_z(projection_of(model))
    assert answer(model).log_z == pytest.approx(log_z, abs=1e-9)


def test_its_count_has_every_digit_is_certified_and_names_it():
    result = solved(grounded(QUEENS % (6, 6)).model)
    assert (result.z, result.guarantee, "Ganak" in result.basis) == ("4", "certified", True)
    assert "Z = 4\n" in str(result) and not result.checks


def test_a_count_below_the_least_float_is_not_taken_for_zero():
    model = grounded(QUEENS % (6, 6)).model
    weights = Tables.of(((v,), np.array([0.0, *[-500.0] * 5])) for v in range(6))
    assert answer(replace(model, tables=model.tables + weights)).log_z == pytest.approx(math.log(4) - 2500)


def test_it_gives_no_answer_if_its_hashes_could_have_collided():
    with pytest.raises(Inconclusive, match="hashes"):
        answer(grounded(QUEENS % (8, 8)).model, delta=1e-15)


def test_the_time_limit_ends_the_child(monkeypatch):
    children, start = [], subprocess.Popen
    monkeypatch.setattr(process.subprocess, "Popen", lambda *a, **k: children.append(start(*a, **k)) or children[-1])
    model = grounded(QUEENS % (16, 16)).model
    solved(grounded(QUEENS % (6, 6)).model)  # compiles
    assert solved(model, Clock(1.0)).reason == "time ran out"
    assert len(children) == 2
    with pytest.raises(ProcessLookupError):
        os.kill(children[-1].pid, 0)
