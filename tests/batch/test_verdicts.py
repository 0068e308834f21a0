"""Judging answers against `expect`."""

import math

import pytest
from scipy.special import bdtrc

from tallywalk.batch import Row
from tallywalk.batch.run import Expectation
from tallywalk.batch.verdicts import FALSE_ALARM, allowed_misses, judge


def estimate(ratio, half_width=0.045):
    """A sampled answer that is `ratio` times the expected one."""
    log_z = 10 + math.log(ratio)
    ends = {"log_z": log_z, "log_z_low": log_z - half_width, "log_z_high": log_z + half_width}
    return Row("s", {}, (), 1, "ok", None, guarantee="empirical", expect=Expectation("ok", 10.0), **ends)


@pytest.mark.parametrize("runs", [1, 2, 30, 1000, 100_000])
@pytest.mark.parametrize("delta", [1e-9, 0.05, 0.6])
def test_the_allowance_is_the_binomial_quantile(runs, delta):
    allowed = allowed_misses(runs, delta)
    assert bdtrc(allowed, runs, delta) <= FALSE_ALARM
    assert allowed == 0 or bdtrc(allowed - 1, runs, delta) > FALSE_ALARM


def test_only_a_few_near_misses_are_tolerated():
    allowed = allowed_misses(40, 0.05)
    for misses, failures in [(allowed, 0), (allowed + 1, allowed + 1)]:
        rows = judge([estimate(1.06)] * misses + [estimate(0.96)] * (40 - misses))
        assert sum(row.failed for row in rows) == failures
    assert f"delta allows {allowed}" in rows[0].reason


def test_a_far_miss_fails_even_alone():
    rows = [estimate(1.2), estimate(0.5), estimate(1.06, half_width=0.001), estimate(1.06)]
    assert [judge([row])[0].verdict for row in rows] == ["missed", "missed", "missed", "tolerated"]


@pytest.mark.parametrize(
    ("expect", "q", "verdict"),
    [
        ("810", 10, "met"),
        ("811", 10, "missed"),
        ("q * (q - 1) ** 2", 10, "met"),
        ("{log_z: 6.697}", 10, "met"),
        ("{log_z: 6.695}", 10, "missed"),
        ("1.2e3", 11, "missed"),
        ("1.45e3", 12, "met"),
        ("0", 1, "met"),
        ("0", 2, "missed"),
        ("1", 1, "missed"),
        ("inconclusive", 3, "missed"),
    ],
)
def test_an_exact_answer_must_match_every_written_digit(folder, inline, expect, q, verdict):
    folder.colorings(more=f"expect: {expect}")
    (row,) = folder.run(params={"q": q}).rows
    assert (row.guarantee, row.verdict, row.failed) == ("exact", verdict, verdict == "missed")


def test_inconclusive_fails_unless_it_is_expected(folder, inline):
    for name, more in [("a", "expect: inconclusive"), ("b", "expect: 12"), ("c", "")]:
        folder.colorings(f"{name}.yaml", more)
    rows = folder.run(time_limit=1e-9).rows
    assert [(row.status, row.failed) for row in rows] == [("inconclusive", failed) for failed in (False, True, True)]
