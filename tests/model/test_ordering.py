import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings

from random_models import models
from tallywalk.model import Model, Tables
from tallywalk.model.buckets import bucket_tree
from tallywalk.model.ordering import elimination_orders


def elimination_work(model, order):
    return bucket_tree(model.sizes, model.tables.starts, model.tables.variables, order[::-1]).entries


def shuffled_model(scopes):
    """Binary variables, numbered at random so that the declared order is no help."""
    names = list({name: None for scope in scopes for name in scope})
    numbers = dict(zip(names, np.random.default_rng(1).permutation(len(names))))
    tables = Tables.of(([numbers[name] for name in scope], np.zeros([2] * len(scope))) for scope in scopes)
    return Model(np.full(len(names), 2), tables)


def on_vertices(graph):
    return shuffled_model(list(graph.edges))


def on_edges(graph):
    return shuffled_model([[frozenset(edge) for edge in graph.edges(vertex)] for vertex in graph])


def plain_work(model, order):
    scopes, work = [set(scope) for scope, _ in model.tables], 0
    for variable in order:
        bucket = {variable}.union(*(scope for scope in scopes if variable in scope))
        scopes = [scope for scope in scopes if variable not in scope] + [bucket - {variable}]
        work += math.prod(model.sizes[list(bucket)]) * (len(bucket) > 1)
    return work


@settings(max_examples=100, derandomize=True, deadline=None)
@given(models(max_variables=14, sums=False, compiled=False))
def test_orders_are_permutations_and_their_work_is_as_defined(model):
    for _, order in elimination_orders(model):
        assert sorted(order) == list(range(model.variable_count))
        assert elimination_work(model, order) == plain_work(model, order)


@pytest.mark.parametrize(
    ("build", "shape", "periodic", "width"),
    [
        (on_vertices, (8, 60), False, 9),
        (on_vertices, (8, 60), (True, False), 10),
        (on_vertices, (6, 40), True, 14),
        (on_edges, (8, 60), False, 11),
        (on_edges, (12, 12), False, 15),
        (on_edges, (8, 60), (True, False), 12),
        (on_edges, (6, 40), True, 16),
    ],
)
def test_the_sweep_finds_the_short_side(build, shape, periodic, width):
    model = build(nx.grid_2d_graph(*shape, periodic=periodic))
    work = elimination_work(model, dict(elimination_orders(model))["sweep"])
    assert work <= model.variable_count * 2**width


def test_min_fill_peels_a_tree():
    model = on_vertices(nx.balanced_tree(3, 7))
    order = dict(elimination_orders(model))["min-fill"]
    assert elimination_work(model, order) == 4 * (model.variable_count - 1)
