import numpy as np
import pytest

from spec_files import grounded, refusal
from tallywalk.model import PluginMove, Resample, Rewrite, Swap


def spec(moves, domain="range(4)", scan="random"):
    listed = "".join(f"    - {move.replace('; ', chr(10) + '      ')}\n" for move in moves)
    return f"state:\n  variables: x[i] in {domain} for i in range(3)\nproposal:\n  scan: {scan}\n  moves:\n{listed}"


def proposals(rule, sizes):
    """From (old, new) positions to (chance, Hastings ratio)."""
    found = {}
    for row, old in enumerate(np.ndindex(*sizes)):
        row = row if len(rule.deltas) > 1 else 0
        for delta, chance, log_ratio in zip(rule.deltas[row], rule.chances[row], rule.log_hastings[row]):
            if chance and ((0 <= old + delta) & (old + delta < sizes)).all():
                found[old, tuple((old + delta).tolist())] = pytest.approx((chance, np.exp(log_ratio)))
    return found


@pytest.mark.parametrize(
    "to",
    [
        "(a + s, b - s) for s in [-1, 1]",
        "(a + s, b - s) for s in [-1, 1, 1, 0, 9]",
        "(a + s, b - s) for s in [-1, 1] if a + s >= 0 and b - s >= 0",
        "(a + s, b - s) for s in range(-a, b + 1)",
        "((a + s) % 4, b) for s in [-1, 1, 2]",
        "[(b, a) if a + b > 2 else (a, b)]",
    ],
)
def test_a_rule_is_its_candidates_with_their_hastings_ratio(to):
    chances = {}
    for old in np.ndindex(4, 4):
        candidates = list(eval(f"({to})", {"a": old[0], "b": old[1]}))
        for new in candidates:
            if new != old and 0 <= min(new) <= max(new) < 4:
                chances[old, new] = chances.get((old, new), 0) + 1 / len(candidates)
    [move] = grounded(spec([f"rewrite: (x[0], x[2]); as: a, b; to: '{to}'"])).proposal.moves
    assert move.variables.tolist() == [[0, 2]]
    expected = {(old, new): (chance, chances[new, old] / chance) for (old, new), chance in chances.items()}
    assert expected == proposals(move.rule, (4, 4))


def test_a_translation_is_one_row_however_large_the_domains():
    move = "rewrite: (x[i], x[j]) for i, j in permutations(range(3), 2); as: a, b; to: (a + 0.2, b - 0.2)"
    [record] = grounded(spec([move], "[k / 10 for k in range(2000 + i)]")).proposal.moves
    assert (record.variables.tolist(), record.rate) == ([[0, 1], [0, 2], [1, 2]], 2)
    assert record.rule.deltas.tolist() == [[[-2, 2], [2, -2]]]
    assert record.rule.chances.tolist() == [[0.5, 0.5]]


def test_the_inverse_may_be_another_move_at_another_rate():
    moves = ["rewrite: x[0]; as: a; to: a + 1; rate: 3", "rewrite: x[0]; as: a; to: a - 1 for _ in [0] if a < 9"]
    [record] = grounded(spec(moves, "range(2)")).proposal.moves
    assert record.rate == 4
    assert proposals(record.rule, (2,)) == {((0,), (1,)): (0.75, 1 / 3), ((1,), (0,)): (0.25, 3)}


def test_a_walk_on_a_graph():
    [record] = grounded(spec(["rewrite: x[0]; as: v; to: star_graph(3).neighbors(v)"])).proposal.moves
    assert proposals(record.rule, (4,))[(0,), (2,)] == (1 / 3, 3)


def test_swaps():
    moves = grounded(spec(["swap: (x[0], x[j]) for j in range(3)"], "[[0, 1], [0, 1], [1, 2, 0]][i]")).proposal.moves
    hold, same, different = moves
    assert not hold.rule.chances.any()  # swapping x[0] with itself still takes a third of the steps
    assert (type(same), type(different)) == (Swap, Rewrite)
    assert proposals(different.rule, (2, 3)) == {((0, 0), (1, 2)): (1, 1), ((1, 2), (0, 0)): (1, 1)}


def test_bindings_are_grouped_but_a_sweep_keeps_their_order():
    moves = ["resample: x[i] for i in range(3); rate: 1 + i % 2", "resample: (x[0], x[1])", "swendsen_wang"]
    *records, plugin = grounded(spec(moves)).proposal.moves
    assert [(each.variables.tolist(), each.rate) for each in records] == [([[0], [2]], 1), ([[1]], 2), ([[0, 1]], 1)]
    assert {type(each) for each in records} == {Resample}
    assert isinstance(plugin, PluginMove)
    swept = grounded(spec(moves[:1], scan="systematic")).proposal.moves
    assert [each.variables.tolist() for each in swept] == [[[0]], [[1]], [[2]]]


@pytest.mark.parametrize(
    ("move", "cause"),
    [
        ("rewrite: x[0]; as: a; to: (a + 1) % 4", "cannot be undone: it takes (x[0]) from (0) to (1)"),
        ("rewrite: (x[0], x[1]); as: a, b; to: (a + 1, b - 1)", "from (0, 1) to (1, 0)"),
        ("rewrite: (x[0], x[0]); as: a, b; to: (b, a)", "x[0] twice"),
        ("rewrite: (x[0], x[1]); as: a; to: a", "1 names for 2 variables"),
        ("rewrite: (x[0], x[1]); as: a, b; to: a", "tuple of 2 values"),
        ("rewrite: x[0]; as: a; to: (a + 1, a - 1)", "not a tuple"),
        ("rewrite: x[0]; as: a; to: x[1]", "unknown name 'x'"),
        ("rewrite: x[0]; as: a", "needs 'to'"),
        ("resample: x[0] + 1", "takes variables"),
        ("resample: x[i] for i in range(3) if x[i]", "without regard to the state"),
        ("swap: (x[0], x[1], x[2])", "two variables"),
        ("swap: (x[0], x[1]); rate: 1 - 2", "rate must be"),
        ("swendsen", "unknown move"),
    ],
)
def test_a_bad_move_is_refused(move, cause):
    error = refusal(spec([move]))
    assert cause in error.cause
    assert error.place.line >= 6
