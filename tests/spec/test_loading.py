import dataclasses
import json
import math
import re
from fractions import Fraction
from pathlib import Path

import jsonschema
import networkx
import numpy as np
import pytest

from random_models import projection_of
from spec_files import grounded, load, refusal, z_of
from tallywalk import SpecError
from tallywalk.compiler.expressions.generators import SIZES
from tallywalk.compiler.grounding import ground, ground_model
from tallywalk.compiler.spec import (
    builtin_spec,
    load_spec,
    parse_setting,
    read_sweep,
    schema_text,
    starter_text,
)

STATE = "state: {variables: x in range(2)}\n"


def value_of(text):
    return load(f"{STATE}params:\n  a: {text}").params["a"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[010, 08, 0o10, 1e-3, 1.0e3, -.inf]", [10, 8, 8, 0.001, 1000.0, -math.inf]),
        ("[no, on, 1:30, 2020-01-02, true, '7']", ["no", "on", "1:30", "2020-01-02", True, "7"]),
        ("{data: n + 1}", "n + 1"),
        ("{on: 1, [0, 1]: 2}", {"on": 1, (0, 1): 2}),
        ("i * i for i in range(4) if i", [1, 4, 9]),
        ("1e30 + 0.5 > 1e30 and 0.1 + 0.2 == 0.3 and 1 / 3 * 3 == 1 and 0.3 // 0.1 == 3", True),
        ("log(exp(5000) * 10.0 ** 400) / log(exp(1))", pytest.approx(5000 + 400 * math.log(10))),
        ("sorted(list(zip(*[(2, 1), (0, 3)])), reverse=True)[0][::-1]", (0, 2)),
        ("list(set('counting'))", sorted(set("counting"))),
    ],
)
def test_values(text, value):
    assert value_of(text) == value


def test_a_whole_message(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.yaml").write_bytes(
        b"\xef\xbb\xbfstate:\r\n  variables: x in range(2)\r\nweight: >-\r\n  ('\xc3\xa9' != x)\r\n  + x * y\r\n"
    )
    with pytest.raises(SpecError) as caught:
        ground_model(load_spec("a.yaml"))
    assert (
        str(caught.value) == "a.yaml:5:9: unknown name 'y'\n      + x * y\n            ^\nThe names known here are: x"
    )


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("params: {a: 1, a: 2}", 16, "duplicate key 'a'"),
        ("weigth: 2", 1, "Did you mean 'weight'"),
        ("constraints: x", 1, "belongs under state"),
        ("weight: [1, 2][x]", 15, "quotes"),
        ("weight: *x", 9, "quotes"),
        ("weight: !x", 9, "quotes"),
        ("weight: dict({0: 1})[x]", 16, "quotes"),
        ("weight: {w: max(x, 2)}", 13, "at its comma"),
        ("params: {a: [i for i in range(3)]}", 13, "quotes"),
        ("params: {a: {1, 2}}", 13, "quotes"),
        ("params: {a: b, b: 1}", 13, "Give 'b' before 'a'"),
        ("params: {a: edges.col}", 13, "{file: edges.col}"),
        ("params: {a: {file: missing.col}}", 13, "cannot read"),
        ("params: {lambda: 1}", 10, "keyword"),
        ('weight: "1 + (x"', 10, "brackets"),
        ("weight: 1 +  x[0]", 9, "cannot be indexed"),
        ("weight: 1 / x", 9, "division by zero, when x = 0"),
        ("weight: x - 1", 9, "cannot be negative"),
        ("weight: .nan", 9, "nan"),
        ("weight: 2 * sqr(x)", 13, "Did you mean 'sqrt'"),
        ("observables: {a: x for i in range(2)}", 18, "one number"),
        ("accuracy: {epsilon: 2}", 21, "less than 1"),
        ("estimator: {kind: naive, steps: 2}", 26, "no option 'steps'"),
        ("estimator: {kind: naive, samples: 2.5}", 35, "whole number"),
        ("reduction: aneal", 12, "Did you mean 'anneal'"),
        ("reduction: {kind: vary, param: a, values: [1]}", 32, "no param 'a'"),
        ("sweep: {a: [1]}", 9, "no param 'a'"),
        ("sweep: {a: {file: a.json}}", 12, "Read the file in a param"),
    ],
)
def test_an_error_has_its_place_and_cause(text, column, words):
    error = refusal(STATE + text)
    assert (error.place.line, error.place.column) == (2, column)
    assert words in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "().__class__",
        "path_graph(2).adj",
        "path_graph(2)._adj",
        "path_graph(2).clear()",
        "'{0.__class__}'.format(1)",
        "exp(900).log",
        "range.__self__",
        "__import__('os')",
        "open('spec.yaml')",
        "eval('1')",
        "read_edgelist('spec.yaml')",
        "graph_atlas(3)",
        "(lambda: 1)()",
        "f'{1}'",
        "(b := 1)",
        "empty_graph(2, create_using=path_graph(2))",
        "empty_graph(2, path_graph(2))",
        "gnp_random_graph(5, 0.5)",
    ],
)
def test_nothing_undocumented_is_reachable(text):
    assert refusal(f"{STATE}params:\n  a: {json.dumps(text)}").place.line == 3


def test_a_record_shows_only_its_public_fields():
    record = dataclasses.make_dataclass("Record", ["size", "_secret"], namespace={"method": len}, frozen=True)(3, 4)
    text = STATE + "params: {r: null, a: r.size}"
    assert load(text, r=record).params["a"] == 3
    for name in ("_secret", "method", "__class__"):
        assert "no attribute" in refusal(text, r=record, a=f"r.{name}").cause


@pytest.mark.parametrize(
    "call",
    [
        "petersen_graph()",
        "grid_graph([2, 3, 4], periodic=True)",
        "complete_multipartite_graph(2, 3, 4)",
        "complete_bipartite_graph(range(2), range(2, 5))",
        "kneser_graph(7, 2)",
        "random_regular_graph(3, 20, seed=1)",
        "line_graph(complete_graph(5))",
    ],
)
def test_generators_are_those_of_networkx(call):
    assert value_of(call).edges == eval(call, vars(networkx)).edges


def test_every_generator_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    assert {name.removesuffix("_graph") for name in SIZES} <= set(re.findall(r"\w+", page))


def test_a_spec_extends_a_built_in():
    text = """
        problem: independent_sets
        params: {n: 3, graph: path_graph(n)}
        state:
          constraints: x[0] == 0
        weight: fugacity + 1
    """
    assert list(load(text).params) == ["n", "graph", "fugacity"]
    assert z_of(grounded(text).model) == pytest.approx(3 * 2)
    assert z_of(grounded(text, n="1 + 1", fugacity=Fraction(1, 2)).model) == pytest.approx(1.5 * 1.5)
    assert "unknown param 'm'" in refusal(text, m=1).cause


@pytest.mark.parametrize(
    ("params", "line", "words"),
    [
        ("graph: path_graph(2)", 1, "'q' has no value"),
        ("graph: path_graph(2)\n  q: 2.5", 4, "q is 2.5"),
        ("graph: path_graph(2)\n  q: [2]", 4, "q is [2]"),
        ("graph: path_graph(2)\n  q: 2\n  beta: 1\n  feild: 1", 6, "Did you mean 'field'"),
    ],
)
def test_bad_params_of_a_built_in_are_refused_at_the_users_line(params, line, words):
    error = refusal(f"problem: potts\nparams:\n  {params}" + "\n  beta: 1" * ("beta" not in params))
    assert (Path(error.place.file).name, error.place.line) == ("spec.yaml", line)
    assert words in str(error)


def test_python_values_as_params():
    for weights in (np.array([1, 2, 3]), list(np.array([1, 2, 3])), iter([1, 2, 3]), "[1, 2, 3]"):
        assert z_of(ground_model(builtin_spec("knapsack", {"weights": weights, "capacity": np.int8(3)}))) == 5


def test_with_params_evaluates_only_what_depends_on_the_change():
    spec = load(STATE + "params: {G: path_graph(3), a: 1, b: a + 1, c: b * 2}")
    changed = spec.with_params(a=4)
    assert (changed.params["c"], spec.params["c"]) == (10, 4)
    assert changed.params["G"] is spec.params["G"]


def test_options():
    text = """
        params: {n: 3}
        accuracy: {epsilon: 1 / 10}
        expect: 2 ** 5000
        estimator: {kind: independent, samples: 1e3, steps: 2 * n}
        reduction: {kind: vary, param: n, values: range(n + 1), base: 10 ** 400}
    """.replace("        ", "")
    spec = load(STATE + text)
    assert (spec.name, spec.epsilon, spec.delta) == ("spec", 0.1, None)
    assert spec.expect == pytest.approx(5000 * math.log(2))
    assert spec.estimator.options == {"samples": 1000, "steps": 6}
    assert spec.reduction.options == {"param": "n", "values": [0, 1, 2, 3], "base": 10**400}
    assert "must end at n's own value" in refusal(STATE + text.replace("n + 1", "n")).cause
    assert [load(f"{STATE}expect: {each}").expect for each in (0, "inconclusive", "{log_z: -2}")] == [
        -math.inf,
        "inconclusive",
        -2,
    ]


def test_a_sweep_is_listed_without_reading_files(tmp_path):
    path = tmp_path / "a.yaml"
    path.write_text(
        "problem: colorings\nparams: {graph: {file: g.col}, n: 3}\n"
        "sweep: {q: 'range(2, n + 1)', graph: [path_graph(n), {file: h.col}]}"
    )
    assert read_sweep(path) == {"q": [2, 3], "graph": ["path_graph(n)", {"file": str(tmp_path / "h.col")}]}
    assert read_sweep(path, {"graph": "path_graph(1)", "n": 2}) == {"q": [2]}


def test_a_data_file_stands_in_for_a_spec(tmp_path):
    (path := tmp_path / "f.cnf").write_text("p cnf 3 1\n1 -2 0\n")
    spec = load_spec(path)
    assert (spec.readings, z_of(ground_model(spec))) == (["f.cnf: 3 variables, 1 clause"], 6)


@pytest.mark.parametrize(
    ("value", "parsed"),
    [
        ("5", 5),
        ("{file: g.col}", {"file": "g.col"}),
        ("[1, 0.5]", [1, 0.5]),
        ("grid_2d_graph(2, 2, periodic=True)", "grid_2d_graph(2, 2, periodic=True)"),
        ("[1] * 5", "[1] * 5"),
        ("[i for i in range(3)]", "[i for i in range(3)]"),
    ],
)
def test_settings(value, parsed):
    assert parse_setting(f"a={value}") == ("a", parsed)


def test_the_schema_and_the_starter():
    jsonschema.Draft202012Validator.check_schema(json.loads(schema_text()))
    starter = starter_text("spec.schema.json")
    assert starter.startswith("# yaml-language-server: $schema=spec.schema.json\n")
    head, _, optional = starter.partition("# proposal:")
    uncommented = head + "proposal:" + re.sub(r"(?m)^# (?!For)", "", optional)
    for text in (starter, uncommented):
        assert z_of(grounded(text, n=2).model) == pytest.approx(7)


def test_the_specs_in_the_manual():
    page = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    examples = [text for text in re.findall(r"(?s)```yaml\n(.*?)```", page) if "expect:" in text]
    assert len(examples) >= 3
    for text in examples:
        spec = load(text)
        assert math.log(z_of(projection_of(ground(spec).model))) == pytest.approx(spec.expect)
        grounded(text)


@pytest.mark.parametrize(
    "graph", [7, "graph([(0, 1)], directed=True)", "graph([(0, 0)])", networkx.MultiGraph([(0, 1), (0, 1)])]
)
def test_a_requirement_on_a_graph(graph):
    text = STATE + "params: {G: path_graph(2)}\nrequire:\n"
    text += "  G must be simple: not (G.is_directed() or G.is_multigraph() or G.has_loops())"
    assert load(text).params["G"].size() == 1
    assert refusal(text, G=graph).cause == "G must be simple"


def test_a_file_of_values_is_found_beside_the_spec_and_holds_only_data(tmp_path):
    (tmp_path / "a.json").write_text("[1, 2]")
    (tmp_path / "b.json").write_text('["1 + 1"]')
    (path := tmp_path / "spec.yaml").write_text(
        STATE + "params: {a: 2, b: 0, texts: {file: b.json}}\nsweep: {b: texts}\n"
        "reduction: {kind: vary, param: a, values: {file: a.json}}"
    )
    assert read_sweep(path) == {"b": [{"data": "1 + 1"}]}
    assert load_spec(path).reduction.options["values"] == [1, 2]
