"""A beam's bounds hold at any width, and meet where a few states carry Z."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from random_models import brute_force_log_z, models
from solver_parts import part_of, query_of
from tallywalk.bounds import beam
from tallywalk.model import Model, Tables


@settings(max_examples=80, deadline=None, derandomize=True)
@given(models(max_variables=8, sums=False, compiled=False, spread=3.0), st.sampled_from([1.0, 3e3, 1e7]))
def test_its_bounds_hold_and_meet_once_nothing_is_dropped(model, work):
    part, log_z = part_of(model), brute_force_log_z(model)
    low, high, _ = beam._search(part, part.tree(part.orders["declared"], 0), work, query_of().budget)
    assert low <= log_z <= high
    assert work < 1e7 or low == pytest.approx(high, abs=1e-3)


def test_it_certifies_a_cold_dense_model_that_is_too_wide_to_eliminate():
    rng, spins = np.random.default_rng(1), np.array([-1.0, 1.0])
    hidden = rng.choice(spins, 40)
    pairs = itertools.combinations(range(40), 2)
    model = Model(
        np.full(40, 2),
        Tables.of(((u, v), rng.normal(hidden[u] * hidden[v]) * np.outer(spins, spins)) for u, v in pairs),
    )
    found = next(turn for turn in beam.start(part_of(model), query_of()) if turn.guarantee)
    assert found.log_z == pytest.approx(np.log(2) + model.log_weights(1 * (hidden[None] > 0))[0], abs=0.05)
