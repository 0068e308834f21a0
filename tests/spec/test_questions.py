"""The spec's side of questions: families, derived values, conditions, random data, and specs from Python."""

import math
import pickle
import statistics
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy.stats import kstest

import tallywalk
from sandbox import ROOT
from tallywalk import SpecError

BITS = {"state": {"variables": "x[i] in [0, 1] for i in range(4)"}}
SIZE = {"observables": {"size": "sum(x)"}}


def value_of(expression):
    return tallywalk.load(BITS | {"params": {"it": expression}}).spec.params["it"]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"observables": {"it": "x[i] for i in range(4)"}}, r"name it it\[i\]"),
        ({"observables": {"it[0]": "x[i] for i in range(4)"}}, "named twice"),
        ({"observables": {"it[j]": "x[i] for i in range(4)"}}, "unknown name 'j'"),
        ({"observables": {"it[i]": "1 for i in range(4) if x[i]"}}, "cannot depend on variables"),
        ({"probabilities": {"it": "x[i] for i in range(4)"}}, "one condition"),
        (SIZE | {"derived": {"it": "mean(sise)"}}, "Did you mean 'size'"),
        (SIZE | {"derived": {"it": "mean(size ** 2)"}}, "the name of one observable"),
        (SIZE | {"derived": {"it": "size"}}, "unknown name 'size'"),
        (SIZE | {"derived": {"it": "x[0]"}}, "unknown name 'x'"),
        ({"state": BITS["state"] | {"count_over": "x[0]"}, "probabilities": {"it": "x[1]"}}, "not counted over"),
        ({"params": {"J": "normal(0, 1, 3)"}}, "needs a seed"),
        ({"params": {"J": "uniform(1, 0, 3, seed=1)"}}, "low <= high"),
        ({"params": {"J": "choices([1, 2], 3, weights=[1], seed=1)"}}, "for each a weight"),
        ({"params": {"J": "uniform(0, 1, (10 ** 6, 10 ** 6), seed=1)"}}, "too large"),
        ({"params": {"J": "asin(2)"}}, r"asin\(2\) has no value"),
        ({"weight": object()}, "cannot hold"),
        ({"params": {"secret": {"file": "/etc/passwd", "format": "csv"}}}, "may not read"),
    ],
)
def test_mistakes_are_named(more, words):
    with pytest.raises(SpecError, match=words):
        tallywalk.load(BITS | more).check()


def test_a_name_with_brackets_and_no_loop_is_one_observable():
    assert list(tallywalk.load(BITS | {"observables": {"x[0]": "x[0]"}}).exact().observables) == ["x[0]"]


def test_a_member_of_a_family_can_be_optimized():
    problem = tallywalk.load(BITS | {"observables": {"first[k]": "sum(x[i] for i in range(k)) for k in (2, 3)"}})
    assert problem.optimize(maximize="first[3]", cooling=(1, 0.1, 20), seed=1).value == 3


def test_by_refuses_what_has_too_many_values():
    problem = tallywalk.load(
        {
            "state": {"variables": "x[i] in [0, 1] for i in range(30)"},
            "observables": {"load": "sum(sqrt(i) * x[i] for i in range(30))"},
        }
    )
    with pytest.raises(SpecError, match="at most 65,536 totals"):
        problem.count(by="load")


def test_given_conditions_every_method():
    problem = tallywalk.load({"state": BITS["state"] | {"initial": "x[i] == 0 for i in range(4)"}, **SIZE})
    assert problem.exact(given="x[0]").z == "8" and problem.exact().z == "16"
    assert problem.count(given=["x[0]", "sum(x) == 2"]).observables["size"].mean == 2
    assert problem.sample(20, given="x[1]", seed=1)["x"][:, 1].all()
    assert problem.optimize(maximize="size", given="not x[2]").value == 3
    assert len(problem.diagnose(given="x[3]").states) == 8
    assert "given" in str(problem.explain(given="x[0] or x[1]"))


def test_a_base_that_a_condition_makes_false_is_dropped():
    spec = BITS | {"params": {"w": 2}, "weight": "w ** sum(x)"}
    problem = tallywalk.load(spec | {"reduction": {"kind": "vary", "param": "w", "values": [1, 1.5, 2], "base": 16}})
    assert problem.count(given="x[0]", seed=1, delta=1e-3).log_z == pytest.approx(math.log(54), abs=0.05)


def test_a_weight_need_only_be_defined_where_states_are():
    spec = {"params": {"n": 30}, "state": {"variables": "z[i] in [0, 1] for i in range(n)"}}
    spec |= {"let": {"m": "sum(z)", "a": "sum(z[i] for i in range(12))"}, "weight": "1 / comb(m, a)"}
    truth = sum(math.comb(12, a) * math.comb(18, b) / math.comb(a + b, a) for a in range(13) for b in range(19))
    assert tallywalk.load(spec).exact().log_z == pytest.approx(math.log(truth))
    with pytest.raises(SpecError, match="division by zero, at some state"):
        tallywalk.load(spec | {"weight": "1 / (m - a)"}).check()


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("floor(-7 / 2)", -4),
        ("ceil(0.1 * 30)", 3),
        ("lgamma(5)", math.log(24)),
        ("atan2(1, 1)", math.pi / 4),
        ("cosh(0)", 1),
    ],
)
def test_functions(expression, value):
    assert value_of(expression) == pytest.approx(value)


def test_functions_of_variables():
    spec = {
        "state": {"variables": "k[i] in range(6) for i in range(2)"},
        "weight": "exp(cos(2 * pi * (k[0] - k[1]) / 6))",
    }
    truth = 6 * sum(math.exp(math.cos(math.pi * k / 3)) for k in range(6))
    assert tallywalk.load(spec).exact().log_z == pytest.approx(math.log(truth))


def test_random_data_has_its_law():
    assert kstest(value_of("normal(1, 2, 2000, seed=1)"), "norm", (1, 2)).pvalue > 1e-3
    assert kstest(value_of("uniform(1, 3, 2000, seed=1)"), "uniform", (1, 2)).pvalue > 1e-3
    drawn = value_of("choices([0, 1, 2], 2000, weights=[3, 1, 0], seed=1)")
    assert 2 not in drawn and abs(statistics.mean(drawn) - 0.25) < 3.3 * math.sqrt(0.25 * 0.75 / 2000)


def test_random_data_has_its_shape_and_repeats():
    assert np.shape(value_of("normal(0, 1, (2, 3), seed=1)")) == (2, 3)
    assert list(value_of("uniform(0, 1, path_graph(3).edges, seed=1)")) == [(0, 1), (1, 2)]
    seeds = ("1", "1", "2", "-1", "(1, 2)")
    assert len({value_of(f"uniform(0, 1, seed={seed})") for seed in seeds}) == len(seeds) - 1


def test_a_dict_holds_any_params_and_quotes_its_mistakes():
    spec = {"problem": "colorings", "params": {"graph": nx.cycle_graph(5), "q": np.int64(3), "words": ["1e3", "no"]}}
    assert tallywalk.load(spec).exact().z == "30" and tallywalk.load(spec, q=4).exact().z == "240"
    assert tallywalk.load(spec).spec.params["words"] == ["1e3", "no"]
    with pytest.raises(SpecError, match=r"y\[0\] > 0"):
        tallywalk.load(spec | {"weight": "y[0] > 0"}).check()


@pytest.mark.parametrize("path", sorted((ROOT / "specs").glob("*.yaml")), ids=lambda path: path.stem)
def test_a_problem_can_be_pickled(path):
    problem = tallywalk.load(path).given("1 < 2")
    model, again = problem.model, pickle.loads(pickle.dumps(problem)).model
    states = np.random.default_rng(1).integers(model.sizes, size=(5, model.variable_count))
    assert again.factor_count == model.factor_count and (again.log_weights(states) == model.log_weights(states)).all()


def test_a_pickle_needs_no_files(tmp_path):
    (path := Path(tmp_path, "f.cnf")).write_text("p cnf 2 1\n1 2 0\n")
    saved = pickle.dumps(tallywalk.load(path))
    path.unlink()
    result = pickle.loads(saved).exact(marginals=True)
    assert pickle.loads(pickle.dumps(result)) == result and result.z == "3"


def test_tables_for_pandas():
    problem = tallywalk.load(BITS | SIZE | {"derived": {"v": "variance(size)"}, "probabilities": {"full": "all(x)"}})
    result = problem.exact(by="size", marginals=True)
    assert result.to_dataframe()["z"].tolist() == ["1", "4", "6", "4", "1"]
    assert result.to_dataframe("marginals")["probability"].tolist() == pytest.approx([0.5] * 8)
    assert result.to_dataframe("estimates")["value"].tolist() == pytest.approx([math.log(16), 2, 1, -math.log(16)])
    samples = problem.sample(7, seed=1)
    assert list(samples.to_dataframe()) == [f"x[{i}]" for i in range(4)]
    assert (samples.to_dataframe().to_numpy() == samples["x"]).all()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_samples_for_arviz():
    spec = {"state": {"variables": ["x[i, j] in [0, 1] for i in range(2) for j in range(2)", "k in range(3)"]}}
    samples = tallywalk.load(spec).sample(9, seed=1)
    posterior = samples.to_arviz().posterior
    assert posterior["k"].shape == (1, 9)
    assert (posterior["x"].sel(x_index="(1, 0)")[0] == samples["x"][:, 2]).all()
