import io

import numpy as np
import pytest

ITEMS = [[12, 3.5], [1400, 2], [7, -0.25]]


@pytest.mark.parametrize(
    "content",
    [
        "12,3.5\n1400,2\n7,-0.25",
        "profit,weight\n12,3.5\n1400,2\n7,-0.25\n",
        '\ufeff"profit","weight"\r\n"12", 3.5\r\n\r\n1400.0,2\r\n,\r\n7,-2.5e-1\r\n',
        "profit;weight\n12;3,5\n1.400;2\n7;-0,25\n",
        "sep=;\nprofit;weight\n12;3.5\n1400;2\n7;-0.25\n",
        "12\t3.5\n1400\t2\n7\t-0.25\n",
        'profit,weight\n12,3.5\n"1,400",2\n7,-0.25\n',
        "My items\n\nprofit,weight\n12,3.5\n1400,2\n7,-0.25\n",
        ",My items,,\n,,,\n,12,3.5,\n,1400,2,\n,7,-0.25,\n",
    ],
)
@pytest.mark.parametrize("form", ["rows", "matrix"])
def test_the_ways_that_people_save_a_table(read, content, form):
    assert repr(read("csv", content, {"as": form})) == repr(ITEMS)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('name,size\n"a, ""b""\nc",1\nd,\n', {}, [['a, "b"\nc', 1], ["d", None]]),
        ("name,profit,weight\na,1,2\n", {"columns": ["weight", 1]}, [[2, 1]]),
        ("Items\n\nweight\n1\n2\n", {}, [[1], [2]]),
        ("kg\n\u22121\n2\n", {}, [[-1], [2]]),
        ("kg\n1,5\n2\n", {"decimal": ","}, [[1.5], [2]]),
        ('kg\n1\n""\n2\n', {}, [[1], [None], [2]]),
        (",kg\n0,5\n1,7\n", {"as": "matrix"}, [[5], [7]]),
        ("a,1\nb,2\nTotal,3\n", {"footer": 1}, [["a", 1], ["b", 2]]),
        ("a,1\nb,2\nc,3\n", {}, [["a", 1], ["b", 2], ["c", 3]]),
        ("a,1\nb,2\n", {}, [["a", 1], ["b", 2]]),
        ("a,b\nb,c\n", {}, [["a", "b"], ["b", "c"]]),
        ("a,b\nc,d\n", {"header": True}, [["c", "d"]]),
        ("a,b\nc,d\n", {"header": False}, [["a", "b"], ["c", "d"]]),
        ("made,2024\nkg,m\n1,2\n", {"skip": 2}, [[1, 2]]),
        ("1;1.234\n", {"decimal": ","}, [[1, 1234]]),
        ("1,2\n3,.\n4,5\n", {"mixed": True}, [[1, 2], [3, "."], [4, 5]]),
        (",a,b\na,0,1\nb,2,0\n", {"as": "matrix"}, [[0, 1], [2, 0]]),
        (",0,1\n0,5,6\n1,7,8\n", {"as": "matrix", "header": True}, [[5, 6], [7, 8]]),
        (f"{10**30 + 1}\n", {}, [[10**30 + 1]]),
    ],
)
def test_headers_and_options(read, content, options, expected):
    assert read("csv", content, options) == expected


def test_a_graph_with_weights(read):
    graph = read("csv", "from;to;km\nann;bob;1,5\nbob;cy;\n", {"as": "graph", "directed": True})
    assert list(graph.edges(data="weight")) == [("ann", "bob", 1.5), ("bob", "cy", None)]


def test_other_columns_are_attributes(read):
    graph = read("csv", "ID,To,From,Weight,built\n7,b,a,2,1.2.2020\n", {"as": "graph", "directed": True})
    assert list(graph.edges(data=True)) == [("a", "b", {"ID": 7, "weight": 2, "built": "1.2.2020"})]


@pytest.mark.parametrize(
    ("array", "more", "words"),
    [
        (np.array([{"a": 1}]), b"", "not a whole .npy array"),
        (np.array(["a"]), b"", "must hold integers"),
        (np.array([1, np.nan]), b"", "at [1] is not a number"),
        (np.arange(2), b"more", "goes on after"),
    ],
)
def test_npy_refusals(refusal, array, more, words):
    np.save(stream := io.BytesIO(), array)
    assert words in refusal("npy", stream.getvalue() + more)[1]


@pytest.mark.parametrize(
    ("content", "options", "line", "words"),
    [
        ("", {}, 0, "no rows"),
        ("1,2\n3\n", {}, 2, "has 1 cells"),
        ("1,2\n\n3,4,5\n", {}, 3, "has 3 cells"),
        ('1,2\n3,"4\n', {}, 2, "quotes"),
        ("name,friend\nann,bob\n", {"as": "graph"}, 1, "header: true"),
        ("n/a,2\n3,4\n", {}, 1, "header: true"),
        (",0,1\n0,5,6\n1,7,8\n", {"as": "matrix"}, 1, "header: true"),
        ("1,2\nn/a,4\n5,6\n", {}, 2, "'n/a' is text in a column of numbers"),
        ("a,1\nb,2\nTotal,3\n", {}, 3, "totals"),
        ("item,kg\na,1\nb,2\nTotal weight,3\n", {"columns": ["kg"]}, 4, "footer: 1"),
        ("a,1\nb,2\nc,4\nthe lot,7\n", {}, 4, "totals"),
        ("a,1\nb,2\n,3\n", {}, 3, "totals"),
        ("a,1,5\nb,2,6\nyhteensä,3,11\n", {}, 3, "totals"),
        ("a,b,Total\n1,2,3\n", {"as": "matrix"}, 0, "column of totals"),
        ("item,kg\na,1\nb,n/a\n", {}, 3, "'n/a' is text"),
        ("kg\nunknown\n1\n2\n", {}, 2, "skip: N"),
        ("n/a\n1\n2\n", {}, 1, "header: true"),
        ("0,1,2\n5,6,7\n", {}, 1, "header: true"),
        ("kg\n1,5\n2,5\n", {}, 0, 'decimal: ","'),
        ("1 2\n3 4\n", {}, 0, 'delimiter: " "'),
        (",kg\n1,5\n0,7\n", {"as": "matrix"}, 0, "order of their labels"),
        ("id,u,v\n1,5,6\n2,6,7\n", {"as": "graph"}, 0, "columns: [1, 2]"),
        ("id,from,to\n1,5,6\n2,5,6\n", {"as": "graph"}, 0, "multigraph: true"),
        ("3,2\n1,2\n2,3\n", {"as": "graph"}, 1, "counts the vertices"),
        ("1;2\n3;1,234\n", {}, 2, "decimal:"),
        ("1;2,5\n3;1.5\n", {}, 2, "decimal mark"),
        ("1,2\n3,\n", {"as": "matrix"}, 2, "an empty cell"),
        ("1,1e999\n", {}, 1, "outside the range"),
        ("1,2,3,4\n", {"as": "graph"}, 0, "columns:"),
        ("1,2\n3,3\n", {"as": "graph"}, 2, "loops: drop"),
        ("a,b\n1,2\n", {"columns": ["c"]}, 0, "named 'a', 'b'"),
        ("1,2\n", {"as": "table"}, 0, "'rows' or 'matrix' or 'graph'"),
        ("1,2\n", {"header": "no"}, 0, "true or false"),
    ],
)
def test_csv_refusals(refusal, content, options, line, words):
    found, message = refusal("csv", content, options)
    assert found == line and words in message


def test_json_is_plain_data(read):
    assert read("json", '\ufeff{"w": [1, 2.5, null], "on": true}') == {"w": [1, 2.5, None], "on": True}


@pytest.mark.parametrize(
    ("content", "options", "line", "words"),
    [
        ("[1,\n2,]", {}, 2, "not valid JSON"),
        ('{"a": 1, "a": 2}', {}, 0, "duplicate key 'a'"),
        ("[NaN]", {}, 0, "NaN"),
        ("[1e-999]", {}, 0, "outside the range"),
        pytest.param("9" * 5000, {}, 0, "too many digits", id="digits"),
        pytest.param("[" * 60 + "]" * 60, {}, 0, "nested deeper", id="deep"),
        pytest.param("[" * 100_000, {}, 0, "nested deeper", id="deeper"),
        ("[[1, 2, 3, 4]]", {"as": "graph"}, 0, "is not an edge"),
        ('{"nodes": [1], "edges": [[1, 2]]}', {"as": "graph"}, 0, "not among"),
    ],
)
def test_json_refusals(refusal, content, options, line, words):
    found, message = refusal("json", content, options)
    assert found == line and words in message
