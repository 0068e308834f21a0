"""Well-known counting problems as Models, in the form that grounding gives them."""

import itertools
import math
from dataclasses import replace

import networkx as nx
import numpy as np

from tallywalk.contract.extension import Maybe, Unknown
from tallywalk.model import Compiled, Model, Sum, Tables
from tallywalk_builtins.connectivity.edges import connected


def allowed(mask):
    return np.where(mask, 0.0, -np.inf)


def linear_model(sizes, rows, tables=()):
    """Each row is (terms, low, high), with terms as (variable, array). A small one becomes a table."""
    tables, sums = list(tables), []
    for terms, low, high in rows:
        if math.prod(len(array) for _, array in terms) <= 64:
            totals = sum(np.ix_(*(array for _, array in terms)))
            tables.append(([variable for variable, _ in terms], allowed((low <= totals) & (totals <= high))))
        else:
            sums.append(Sum(Tables.of(((variable,), array) for variable, array in terms), low, high))
    return Model(np.array(sizes), Tables.of(tables), tuple(sums))


def all_different(variables, values):
    """`values[k]` is what the k-th variable's positions stand for."""
    return [
        ([(v, (own == value).astype(np.int64)) for v, own in zip(variables, values) if value in own], 0, 1)
        for value in np.unique(values)
    ]


def pairwise(graph, table):
    graph = nx.convert_node_labels_to_integers(graph)
    return Model(np.full(len(graph), len(table)), Tables.of((edge, table) for edge in graph.edges))


def with_activity(model, activity):
    weights = Tables.of(((v,), np.log([1, activity])) for v in range(model.variable_count))
    return replace(model, tables=model.tables + weights)


def independent_sets(graph):
    return pairwise(graph, allowed([[True, True], [True, False]]))


def colorings(graph, colours):
    return pairwise(graph, allowed(~np.eye(colours, dtype=bool)))


def matchings(graph, perfect=False):
    number = {frozenset(edge): k for k, edge in enumerate(graph.edges)}
    rows = [([(number[frozenset(e)], np.arange(2)) for e in graph.edges(v)], int(perfect), 1) for v in graph]
    return linear_model([2] * len(number), rows)


def knapsack(weights, low, high):
    return linear_model([2] * len(weights), [([(k, np.array([0, w])) for k, w in enumerate(weights)], low, high)])


def pigeons(count, holes):
    return linear_model([holes] * count, all_different(range(count), [np.arange(holes)] * count))


def queens(n):
    rows = [all_different(range(n), [np.arange(n) + slope * k for k in range(n)]) for slope in (-1, 0, 1)]
    return linear_model([n] * n, itertools.chain(*rows))


def pairwise_queens(n):
    gaps = abs(np.arange(n)[:, None] - np.arange(n))
    safe = [allowed((gaps != 0) & (gaps != apart)) for apart in range(n)]
    return Model(np.full(n, n), Tables.of(((i, j), safe[j - i]) for i, j in itertools.combinations(range(n), 2)))


def latin_squares(n, box=None):
    cells = np.arange(n * n).reshape(n, n)
    groups = [*cells, *cells.T, *(cells.reshape(box, box, box, box).swapaxes(1, 2).reshape(n, n) if box else [])]
    return linear_model([n] * n * n, [row for group in groups for row in all_different(group, [np.arange(n)] * n)])


def magic_squares(n):
    cells, values, total = np.arange(n * n).reshape(n, n), np.arange(1, n * n + 1), n * (n * n + 1) // 2
    lines = [*cells, *cells.T, cells.diagonal(), cells[::-1].diagonal()]
    rows = [([(cell, values) for cell in line], total, total) for line in lines]
    return linear_model([n * n] * n * n, all_different(cells.ravel(), [values] * n * n) + rows)


def contingency_tables(row_sums, column_sums, most=math.inf):
    sizes = [min(r, c, most) + 1 for r in row_sums for c in column_sums]
    cells = np.arange(len(sizes)).reshape(len(row_sums), -1)
    lines = zip([*cells, *cells.T], [*row_sums, *column_sums])
    return linear_model(sizes, [([(c, np.arange(sizes[c])) for c in line], total, total) for line, total in lines])


def spanning_trees(graph):
    edges = [Maybe(edge, Unknown((k,), np.array([False, True]))) for k, edge in enumerate(graph.edges)]
    variables, data = connected.bind(graph, edges)
    size = Sum(Tables.of(((k,), np.arange(2)) for k in range(len(edges))), len(graph) - 1, len(graph) - 1)
    factor = Compiled("connected", connected, np.array(variables), data)
    return Model(np.full(len(edges), 2), Tables.of([]), (size,), (factor,))


def random_3_sat(variables, clauses, seed):
    rng, arrays = np.random.default_rng(seed), [allowed(np.arange(8) != k).reshape(2, 2, 2) for k in range(8)]
    tables = [(rng.choice(variables, 3, replace=False), arrays[rng.integers(8)]) for _ in range(clauses)]
    return Model(np.full(variables, 2), Tables.of(tables))


def mutilated_board(n):
    board = nx.grid_2d_graph(n, n)
    board.remove_nodes_from([(0, 0), (n - 1, n - 1)])
    return matchings(board, perfect=True)
