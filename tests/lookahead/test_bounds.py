from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import spec_files
from random_models import all_states, brute_force_log_z, random_model
from solver_parts import part_of
from tallywalk.clock import Clock
from tallywalk.compiler.grounding import ground
from tallywalk.lookahead.mean_field import MeanField
from tallywalk.lookahead.mini_buckets import eliminate
from tallywalk.model.buckets import STEP, WIDTH

ROUNDING = 1e-4
seeded = settings(max_examples=150, derandomize=True, deadline=None)


def random_part(seed, **options):
    return part_of(random_model(np.random.default_rng(seed), compiled=False, **options))


def steps_of(part, i_bound, exponent):
    buckets = part.tree(part.orders["declared"], i_bound)
    beliefs = replace(part.fixed_points.central, log_tilts=np.zeros(len(part.lifted.unary)))
    return buckets, eliminate(part.lifted, buckets, beliefs, exponent, Clock())


@seeded
@given(st.integers(0, 10**6), st.sampled_from([0, 9, 1000]), st.sampled_from([0.0, 1.0, 2.5]))
def test_the_steps_multiply_to_the_models_weights(seed, i_bound, exponent):
    part = random_part(seed, sums=False)
    model, states = part.model, all_states(part.model)
    buckets, steps = steps_of(part, i_bound, exponent)
    total = steps.log_constant + steps.unary[part.lifted.factors.sites.offsets[:-1] + states].sum(axis=1)
    for row, parents, start in zip(buckets.buckets, buckets.parents, steps.starts):
        scope = [buckets.order[row[STEP]], *parents[: row[WIDTH]]]
        total += steps.entries[start + np.ravel_multi_index(states[:, scope].T, model.sizes[scope], order="F")]
    np.testing.assert_allclose(np.where(total > -1e6, total, -np.inf), model.log_weights(states), atol=ROUNDING)


@seeded
@given(st.integers(0, 10**6), st.sampled_from([0, 9, 1000]), st.sampled_from([1.0, 2.5]))
def test_weighted_mini_buckets_bound_z_above_and_are_exact_unsplit(seed, i_bound, exponent):
    part = random_part(seed)
    (buckets, steps), truth = steps_of(part, i_bound, exponent), brute_force_log_z(part.model)
    assert steps.log_constant >= truth - ROUNDING
    if not buckets.splits and not part.model.sums:
        np.testing.assert_allclose(steps.log_constant, truth, atol=ROUNDING)


@seeded
@given(st.integers(0, 10**6))
def test_mean_field_bounds_z_below_and_improves_on_its_start(seed):
    model = random_model(np.random.default_rng(seed))
    part, truth, states = part_of(model), brute_force_log_z(model), all_states(model)
    assert part.fixed_points.log_lower_bound <= truth + 1e-9
    log_weights = model.log_weights(states)
    if truth > -np.inf:
        field = MeanField(part.target, np.random.default_rng(1), Clock())
        assert log_weights.max() - 1e-4 <= field.from_state(states[log_weights.argmax()]).log_bound <= truth + 1e-9


def test_bethes_estimate_is_exact_on_a_tree_of_tables_and_a_sum():
    spec = spec_files.load("""
        state:
          variables:
            - x[i] in range(3) for i in range(5)
            - y[i] in range(2) for i in range(5)
          constraints: 3 <= sum(x) <= 6
        weight: 1 + i + x[i] * y[i] for i in range(5)
    """)
    model = ground(spec).model
    assert abs(part_of(model).fixed_points.central.log_mass - brute_force_log_z(model)) < 0.01
