"""A Result in words claims no more than the Result does."""

import math

import pytest

from tallywalk.result import Average, CurvePoint, Result
from tallywalk.wording import describe


def test_an_exact_count_shows_every_digit_and_no_seed():
    words = describe(Result("ok", "exact", 100 * math.log(2), digits=str(2**100), seed=5))
    assert f"Z = {2**100}\n" in words and "1.268e+30" in words
    assert "seed" not in words and "interval" not in words


def test_zero_is_said_to_be_proved():
    assert describe(Result("ok", "exact", -math.inf, -math.inf, -math.inf, "0")).startswith("Z = 0: it is proved")


@pytest.mark.parametrize(("guarantee", "claim"), [("empirical", "not a proof"), ("certified", "at least 99.9%")])
def test_an_estimate_states_its_interval_and_its_kind(guarantee, claim):
    words = describe(Result("ok", guarantee, *map(math.log, (1000, 950, 1050)), delta=0.001, seed=0, basis="why"))
    assert "Z is about 1000, with a 99.9% interval from 950 to 1050" in words
    assert f"Guarantee: {guarantee}" in words and claim in words and "Method: why" in words and "seed 0" in words


def test_a_narrow_interval_gets_enough_figures():
    words = describe(Result("ok", "empirical", 5000.0, 5000 - 1e-6, 5000 + 1e-6, delta=0.05))
    assert "from 4999.99999900 to 5000.00000100" in words and "e+2171" in words


def test_an_unfinished_estimate_claims_no_guarantee():
    words = describe(Result("inconclusive", None, 1.0, 0.5, 1.5, reason="interrupted", delta=0.05))
    assert words.startswith("Inconclusive: interrupted.\nWith no guarantee") and "Guarantee" not in words


def test_bounds_are_not_shown_as_an_estimate():
    both = describe(Result("inconclusive", None, None, 0.0, math.log(8), reason="time ran out"))
    assert "no estimate, but Z is at least 1 (ln Z >= 0.0000) and at most 8 " in both
    assert "at least" not in describe(Result("inconclusive", log_z_high=2.0, reason="no solution seen"))
    assert "Z" not in describe(Result("inconclusive", reason="no solution seen"))


def test_observables_curve_and_notes_are_shown():
    size = {"size": Average(2.5, 2.25, 2.75, 1.5)}
    curve = (CurvePoint(0, None, None, None), CurvePoint(0.5, 1.0, 0.9, 1.1, size))
    result = Result("ok", "empirical", 1.0, 0.9, 1.1, observables=size, curve=curve, notes=("Mind.",), delta=0.05)
    rows = [line.split() for line in describe(result).splitlines()]
    assert ["size", "2.5", "2.25", "to", "2.75", "1.5"] in rows
    assert ["0", *"-" * 5] in rows and ["0.5", "1.0000", "0.9000", "1.1000", "2.5", "1.5"] in rows
    assert ["Note:", "Mind."] in rows


def test_a_curve_names_its_param_and_has_no_negative_zero():
    result = Result("ok", "empirical", 1.0, 0.9, 1.1, curve=(CurvePoint(0, 0.0, -1e-12, 1e-12),), curve_param="beta")
    rows = [line.split() for line in describe(result).splitlines()]
    assert ["beta", "ln", "Z", "low", "high"] in rows and ["0", *["0.0000"] * 3] in rows
