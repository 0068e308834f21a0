import numpy as np
import pytest
from hypothesis import given, settings

from random_models import all_states, brute_force_log_z, models
from tallywalk.model import Model, Sum, Tables
from tallywalk.model.components import components
from tallywalk.model.factors import starts_of
from tallywalk.model.simplify import lift_terms, prune, unary_log_weights

seeded = settings(max_examples=150, derandomize=True, deadline=None)
EQUAL = np.where(np.eye(2, dtype=bool), 0.0, -np.inf)


@seeded
@given(models(max_variables=4))
def test_lifting_keeps_the_weight_of_each_original_state(model):
    lifted = lift_terms(model)
    assert all((factor.terms.arities == 1).all() for factor in lifted.sums)
    if lifted.sizes.prod() < 20_000:
        expected = model.log_weights(all_states(model))
        found = lifted.log_weights(all_states(lifted)).reshape(len(expected), -1)
        np.testing.assert_allclose(np.logaddexp.reduce(found, axis=1), expected)


@seeded
@given(models())
def test_pruning_keeps_every_weight(model):
    states = all_states(model)
    np.testing.assert_allclose(prune(model).log_weights(states), model.log_weights(states))


@seeded
@given(models(sums=False))
def test_after_pruning_every_value_has_support_in_every_table(model):
    pruned = prune(model)
    if pruned.log_constant > -np.inf:
        possible = np.split(unary_log_weights(pruned) > -np.inf, starts_of(model.sizes)[1:-1])
        for scope, array in model.tables:
            allowed = array[np.ix_(*(possible[variable] for variable in scope))] > -np.inf
            for axis in range(len(scope)):
                assert np.moveaxis(allowed, axis, 0).reshape(allowed.shape[axis], -1).any(axis=1).all()


def test_pruning_passes_through_a_long_chain_and_a_sum():
    count = 5000
    chain = [((v, v + 1), EQUAL) for v in range(count - 2)] + [((0,), np.array([-np.inf, 0.0]))]
    one_of_two = Sum(Tables.of(((v,), np.arange(2)) for v in (count - 2, count - 1)), 0, 1)
    possible = unary_log_weights(prune(Model(np.full(count, 2), Tables.of(chain), (one_of_two,)))) == 0
    assert possible.reshape(count, 2).tolist() == [[False, True]] * (count - 1) + [[True, False]]


@pytest.mark.parametrize("lumped_states", [0, 9])
@seeded
@given(model=models(max_variables=7))
def test_components_multiply_to_z(lumped_states, model):
    parts = components(model, lumped_states)
    assert sorted(np.concatenate([variables for variables, _ in parts])) == list(range(model.variable_count))
    log_z = model.log_constant + sum(brute_force_log_z(part) for _, part in parts)
    assert log_z == pytest.approx(brute_force_log_z(model))


def test_components_are_split_and_lone_variables_are_lumped():
    model = Model(np.full(7, 2), Tables.of([((0, 5), EQUAL), ((4, 2), EQUAL), ((1,), np.zeros(2))]))
    assert [variables.tolist() for variables, _ in components(model)] == [[0, 5], [2, 4], [1, 3, 6]]
    assert [variables.tolist() for variables, _ in components(model, 4)] == [[0, 2, 4, 5], [1, 3, 6]]
