"""An observable's interval holds its mean, whatever the samples did not show."""

import json
import math
from dataclasses import replace

import pytest
from scipy.stats import binom

import tallywalk
from spec_files import grounded, load
from tallywalk.analysis.plots import picture
from tallywalk.batch import Row
from tallywalk.batch.plots import BOTTOM, TOP, sweep_plots
from tallywalk.batch.rows import Estimate
from tallywalk.result import Average, CurvePoint, Result

COINS = (
    "params: {p: 1}\nstate: {variables: 'x[i] in [0, 1] for i in range(40)'}\nweight: p ** x[i] for i in range(40)\n"
)
MEANS = {"tail": binom.sf(35, 40, 0.5), "mgf": ((1 + math.e**2) / 2) ** 40, "heads": 20}
RARE = COINS + "observables: {tail: sum(x) >= 36, mgf: exp(2 * sum(x)), heads: sum(x)}"


@pytest.mark.parametrize(
    ("text", "least", "most"),
    [
        ("-sum(x[i] * x[i + 1] for i in range(39)) / 2", -19.5, 0),
        ("(sum(x) - 10) ** 2", 0, 900),
        ("abs(sum(x) / 4 - 7)", 0, 7),
        ("(-1) ** sum(x)", -1, 1),
        ("1 / sum(x)", 1 / 40, 1),
        ("sum(x) % 7 if any(x) else -1", -1, 6),
        ("len(set(x))", 0, 40),
        ("connected(cycle_graph(4), [e for e in cycle_graph(4).edges if x[e[0]]])", 0, 1),
        ("exp(100 * sum(x))", 1, math.inf),
        ("1 / (sum(x) / 3 - 4.5)", -math.inf, math.inf),
        ("max(-6, min(6, 1 / (sum(x) / 3 - 4.5)))", -6, 6),
    ],
)
def test_the_range_is_read_from_the_expression(text, least, most):
    found = grounded(f"{COINS}observables:\n  it: '{text}'").observables["it"]
    assert (found.least, found.most) == pytest.approx((least, most))


@pytest.mark.parametrize(
    "options", [{}, {"reduction": "anneal"}, {"estimator": "naive"}, {"estimator": "independent"}], ids=str
)
def test_unseen_values_are_allowed_for(options):
    result = tallywalk.Problem(load(RARE)).count(seed=1, delta=1e-3, no_exact=True, **options)
    found = result.observables
    assert all(found[name].low <= mean <= found[name].high for name, mean in MEANS.items())
    assert found["tail"].mean == found["tail"].low == 0 and found["tail"].high < 0.01
    assert found["heads"].high - found["heads"].low < 0.25 * math.sqrt(10)
    assert "sampled estimates" in str(result) and result.to_json()["observables"]["tail"]["guarantee"] == "empirical"


def test_each_point_of_a_curve_has_its_own_range():
    stages = "reduction: {kind: vary, param: p, values: [0.8, 0.9, 1]}"
    result = tallywalk.Problem(load(COINS + "observables: {tail: (p == 1) * (sum(x) >= 36)}\n" + stages)).count(
        seed=1, curve="p"
    )
    first, *_, last = (point.observables["tail"] for point in result.curve)
    assert first.high == 0 and MEANS["tail"] < last.high < 0.05


def test_an_interval_with_no_end_is_shown_as_such():
    open_ended = {"it": Average(2.0, 1.0, math.inf, 1.0)}
    curve = tuple(CurvePoint(value, 1.0, 0.9, 1.1, open_ended) for value in (0.0, 1.0))
    result = Result("ok", "exact", 1.0, 1.0, 1.0, observables=open_ended, delta=0.05)
    stored = json.loads(json.dumps(result.to_json(), allow_nan=False))["observables"]["it"]
    assert stored["high"] is None and "No bound on it is known" in str(result)
    assert b"has no end" in picture(replace(result, curve=curve), "svg")
    (plot,) = sweep_plots([Row("s", {"k": "1"}, ("k",), 1, "ok", quantities={"mean.it": Estimate(2.0, 1.0, None)})])
    (point,) = plot.series[0].points
    assert TOP == point.high < point.y < point.low < BOTTOM and "no end" in plot.bars
