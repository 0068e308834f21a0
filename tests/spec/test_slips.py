"""A beginner's habits get a hint, and never a count of something else."""

import pytest

from spec_files import grounded, refusal, z_of

DIGITS = "state:\n  variables: x[i] in range(3) for i in range(2)\n"
CONSTRAINT = DIGITS + "  constraints: "


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CONSTRAINT + "x == 1", "x is a list of variables"),
        (CONSTRAINT + "0 < x", "x is a list of variables"),
        (CONSTRAINT + "x[0] == 1 & x[1] == 2", "write `and`"),
        (CONSTRAINT + "x[0] < 1 | x[1] < 1", "write `and`"),
        (CONSTRAINT + "x[i] == 1 or 2 for i in range(2)", "always holds"),
        (CONSTRAINT + "x[0]^2 + x[1]^2 <= 4", "**"),
        (DIGITS + "params: {n: 10^3}", "**"),
        (DIGITS + "weight: 2^x[0]", "**"),
        (CONSTRAINT + "x[0] => x[1]", "not A or B"),
        (CONSTRAINT + "x[0] ≤ 1", "<="),
        (CONSTRAINT + "x[i] for i in 0..1", "range(a, b + 1)"),
        (CONSTRAINT + "x[0] == 1 if x[1]", "else True"),
        (CONSTRAINT + "2x[0] < 3", "To multiply"),
        (CONSTRAINT + "x[0] == 1, x[1] == 2", "`and`"),
        (CONSTRAINT + "x[i] > 0", "for i in"),
        (CONSTRAINT + "sum(x[i]) == 2 for i in range(2)", "inside the brackets"),
        (CONSTRAINT + "math.sqrt(x[0]) < 1", "leave off `math.`"),
        (CONSTRAINT + "x[0] < c[0]\nparams: {c: [2 * 3]}", "Words in a YAML list are text"),
        ("state:\n  variables: x in [red, green]", '"red"'),
        ("state:\n  variables:\n    x: [0, 1]", "x[i] in [0, 1]"),
        (DIGITS + "params: {who: Ann}", "{data: Ann}"),
        (DIGITS + "proposal: gibbs", "chain: metropolis"),
    ],
)
def test_a_slip_is_refused_with_what_to_write(text, words):
    error = refusal(text)
    assert error.place.line and words in str(error)


@pytest.mark.parametrize(
    ("constraint", "count"),
    [
        ("x == [1, 2]", 1),
        ("(x[0] == 1) & (x[1] == 2)", 1),
        ("1 == (x[0] & 1) == x[1]", 1),
        ("x[0] & 1 == 1", 3),
        ("x[0] ^ 2 == x[1]", 2),
        ("x[0]^x[1] == 0", 3),
        ("x[0]^20 == 21", 3),
        ("(x[0] or 2) == 2", 6),
    ],
)
def test_what_only_resembles_a_slip_counts(constraint, count):
    assert z_of(grounded(CONSTRAINT + constraint).model) == pytest.approx(count)
