"""CNF, UAI, BIF and knapsack files."""

import math

import pytest

import tallywalk
from tallywalk_builtins.cnf.reader import Formula
from tallywalk_builtins.knapsack.reader import Knapsack

CNF = "p cnf 3 2\n1 -2 0\n2 3 0\n"
UAI = "MARKOV\n2\n2 3\n1\n2 1 0\n6\n1 2 3\n4 5 6e0\n"
BAYES = "BAYES 3 3 2 1 1 3 0 1 2 # a note\n6 1 2 3 4 5 6\n"
BIF = """network "a lawn" { property note = (1, 2); }
variable rain { type discrete [ 2 ] { yes, not at all }; } // a comment
variable "hose" { type discrete[2] { "on" "off" }; }
variable wet { type discrete [ 2 ] { >=5, <5 }; }
probability ( rain ) { table 0.2, 0.8; }
probability ( "hose" "rain" ) { table 0.1 0.4 0.9 0.6; }
/* rows may come
in any order */
probability ( wet | rain, hose ) { (not at all, off) 0, 1; (yes, off) 0.7, 0.3; default 0.9, 0.1; }
"""
PISINGER = "first\nn 2\nc 9\nz 4\ntime 0.00\n1,4,5,1\n2,3,7,0\n-----\n\n"
TWO_INSTANCES = PISINGER.replace("first", "other").replace("c 9", "c 1") + PISINGER


@pytest.mark.parametrize(
    "content",
    [
        CNF,
        "c p cnf 9 9\nc t mc\nc independent of all\n p  cnf 3  2 \n\n1\n-2\n0\n2 3\n0",
        CNF.replace("3 2", "3 2 3"),
        "p cnf 3 2\n1 -2 0 2 3 0\n%\n0\n",
        "c t pmc\nc p show 1 2 0\n" + CNF + "c ind 3 0\n",
    ],
)
def test_cnf_layouts(read, content):
    assert read("cnf", content) == Formula(3, [(1, -2), (2, 3)], {})


def test_a_lone_zero_is_an_empty_clause(read):
    assert read("cnf", "p cnf 1 2\n1 0\n0\n").clauses == [(1,), ()]


@pytest.mark.parametrize(
    ("content", "options", "z"),
    [
        (CNF + "c ind 1 2 0\n", {}, 3),
        (CNF + "c p show 0\n", {}, 1),
        (CNF.replace("3 2", "3 3") + "x1 -3 0\n", {}, 2),
        ("p cnf 9 2\nx 1 2 3 4 5 6 7 8 9 0\nx1 1 2 0\n", {}, 128),
        (CNF + "w 1 0.25\nw 2 -1\n", {"unlisted": "one"}, 1.5),
        (CNF + "w 1 0.25\nw 2 -1\n", {"unlisted": "half"}, 0.75),
        (CNF.replace("3 2", "3 1") + "w 1 -1\n", {"unlisted": "one"}, 4),
        (CNF.replace("3 2", "3 9") + "w 1 -1\n", {"unlisted": "one", "truncated": False}, 4),
    ],
)
def test_projections_xor_clauses_and_cachets_weights(tmp_path, content, options, z):
    (path := tmp_path / "formula.cnf").write_text(content)
    assert float(tallywalk.problem("cnf", formula={"file": str(path), **options}).exact().z) == pytest.approx(z)


def test_cnf_weights(read):
    before = "c p weight 1 1/4\nc p weight -2 3 0\n"
    after = "c p weight 2 5e-1 0\nc p weight -3 0.99999999999999999999 0\n"
    assert read("cnf", before + CNF + after).weights == {1: (0.75, 0.25), 2: (3.0, 0.5), 3: (1.0, 1e-20)}


@pytest.mark.parametrize(
    ("word", "log_factor"), [("1024 0", math.log(1024)), ("2**2000", 2000 * math.log(2)), ("1/4", -math.log(4))]
)
def test_a_multiplier_scales_the_count(tmp_path, word, log_factor):
    (tmp_path / "a.cnf").write_text(f"{CNF}c MUST MULTIPLY BY {word}\n")
    assert tallywalk.load(tmp_path / "a.cnf").exact().log_z == pytest.approx(math.log(4) + log_factor)


@pytest.mark.parametrize(
    ("first_parent", "rows"), [("slowest", [[1, 2], [3, 4], [5, 6]]), ("fastest", [[1, 4], [2, 5], [3, 6]])]
)
def test_the_order_of_parents(read, first_parent, rows):
    assert read("uai", BAYES, {"first_parent": first_parent}).factors[0].table[..., 0].tolist() == rows


def test_evidence_in_a_bayesian_network_goes_by_name(tmp_path):
    (path := tmp_path / "lawn.bif").write_text(BIF)
    wet = 0.2 * (0.1 * 0.9 + 0.9 * 0.7) + 0.8 * 0.4 * 0.9
    for evidence, chance in ({}, 1), ({"wet": ">=5"}, wet), ({"rain": "not at all", "hose": "on"}, 0.8 * 0.4):
        assert tallywalk.load(path, evidence=evidence).exact().log_z == pytest.approx(math.log(chance), abs=1e-12)
    for evidence, words in ({"wet": True}, "in quotes"), ({"snow": "yes"}, "variables of the"), (["wet"], "mapping"):
        with pytest.raises(tallywalk.SpecError, match=words):
            tallywalk.load(path, evidence=evidence)


def test_the_last_variable_of_a_scope_changes_fastest(read):
    network = read("uai", UAI)
    assert network.sizes == [2, 3]
    assert [(scope, table.tolist()) for scope, table in network.factors] == [((1, 0), [[1, 2], [3, 4], [5, 6]])]


@pytest.mark.parametrize(
    ("content", "pairs"),
    [("0", []), ("1\n0", []), ("1 4 1", [(4, 1)]), ("1\n1 4 1", [(4, 1)]), ("2\n0 1\n3 0\n", [(0, 1), (3, 0)])],
)
def test_evidence_layouts(read, content, pairs):
    assert read("uai.evid", content) == pairs


@pytest.mark.parametrize(
    ("extension", "content", "options"),
    [
        ("kp", "\n2\n9\n\n4 5\n3 7\n", {}),
        ("kp", "2 9\n4 5\n3 7", {}),
        ("kp", "2 9\n4 5\n3 7\n1 0\n", {}),
        ("csv", PISINGER, {}),
        ("csv", "My instances;;;\nfirst;;;\nn 2;;;\nc 9;;;\nz 4;;;\ntime 0.00;;;\n1;4;5;1\n2;3;7;0\n", {}),
        ("csv", TWO_INSTANCES, {"instance": 2}),
        ("csv", TWO_INSTANCES, {"instance": "first"}),
        ("mknap", "2 1 4\n4 3\n5\n7 9\n", {}),
        ("mknap", "2\n1 2 0\n1 1 1 1 1\n2 1 4\n4 3\n5 7\n9\n", {"instance": 2}),
    ],
)
def test_knapsack_layouts(read, extension, content, options):
    assert read(extension, content, options) == Knapsack(weights=[5, 7], profits=[4, 3], capacity=9)


@pytest.mark.parametrize("choice", [0, 3, True, "third"])
def test_an_instance_that_is_not_there(refusal, choice):
    assert "a position from 1 to 2" in refusal("csv", TWO_INSTANCES, {"instance": choice})[1]


@pytest.mark.parametrize(
    ("extension", "content", "line", "words"),
    [
        ("cnf", "1 0\n", 1, "expected the header"),
        ("cnf", CNF + "1 0\n", 1, "declares 2 clauses, but the file has 3"),
        ("cnf", CNF[:-3], 3, "no closing 0"),
        ("cnf", CNF.replace("-2", "-4"), 2, "literal -4 is out of range"),
        ("cnf", CNF + "c ind 1 -2 0\n", 4, "without signs"),
        ("cnf", "c t pwmc\n" + CNF, 1, "no line `c p show`"),
        ("cnf", CNF + "c p show 1 2 4 0\n", 4, "variable 4 is out of range"),
        ("cnf", CNF + "c p show 1 0\nc p weight 2 0.5 0\n", 5, "the projection leaves it out"),
        ("cnf", "p wcnf 1 1\n", 1, "p wcnf"),
        ("cnf", CNF + "w 1 0.5\n", 4, "`unlisted: half`"),
        ("cnf", CNF + "w 1 1.5\n", 4, "a chance from 0 to 1"),
        ("cnf", CNF.replace("3 2", "3 3") + "w 1 -1\n", 1, "`truncated: false`"),
        ("cnf", CNF + "x1 2\n", 4, "`x LITERALS 0`"),
        ("cnf", CNF + "c p weight 1 2 0\n", 4, "would be negative"),
        ("cnf", CNF + "c p weight 1 -2 0\n", 4, "must not be negative"),
        ("cnf", "c p weight 4 1 0\n" + CNF, 1, "out of range"),
        ("cnf", CNF + "c p weight 1 1/0 0\n", 4, "divides by zero"),
        ("cnf", CNF + "c p weight 1 1e-999999999 0\n", 4, "outside the range"),
        ("cnf", CNF + "c p weight 1 1 0\nc p weight 1 0e999999999 0\n", 5, "another weight on line 4"),
        ("cnf", "c t mc\n" + CNF + "c p weight 1 0.5 0\n", 1, "has weights"),
        ("cnf", CNF + "c MUST MULTIPLY BY 2 0\n" * 2, 5, "once"),
        ("cnf", CNF + "c MUST MULTIPLY BY 2**999999999\n", 4, "limit of"),
        ("bif", BIF.replace(" default 0.9, 0.1;", ""), 9, "lack a row"),
        ("bif", BIF.replace("not at all, off", "yes, off"), 9, "given already"),
        ("bif", BIF.replace("yes, off", "no, off"), 9, "not a state"),
        ("bif", BIF.replace("0.1 0.4 0.9", "0.1 0.9 0.4"), 6, "do not sum to 1"),
        ("bif", BIF.replace("[2]", "[3]"), 3, "3 different states"),
        ("bif", BIF.partition("/*")[0], 0, "'wet' has no probabilities"),
        ("uai", BAYES, 0, "first_parent: fastest"),
        ("uai", "MARKOF 1", 1, "MARKOV or BAYES"),
        ("uai", UAI[:-4], 8, "truncated"),
        ("uai", UAI + "7\n", 9, "goes on after"),
        ("uai", UAI.replace("\n6\n", "\n5\n"), 6, "declares 5 entries, but its scope needs 6"),
        ("uai", UAI.replace("4 5", "4 -5"), 8, "must not be negative"),
        ("uai", UAI.replace("4 5", "4 nan"), 8, "must be a number"),
        ("uai", UAI.replace("2 1 0", "2 2 0"), 5, "variable 2 is out of range"),
        ("uai", UAI.replace("2 1 0", "2 0 0"), 5, "twice"),
        ("evid", "", 0, "not one sample"),
        ("evid", "2\n1 0 1\n1 0 0\n", 3, "Several samples"),
        ("evid", "2 0 1 0 0", 0, "two values"),
        ("csv", TWO_INSTANCES, 0, "holds 2 instances\nChoose one with `instance:`"),
        ("csv", PISINGER.replace("n 2", "n 3"), 8, "not understood"),
        ("csv", PISINGER.replace("n 2", "n 1"), 7, "beyond the number"),
        ("kp", "3\n9\n4 5\n3 7\n", 4, "truncated"),
        ("kp", "1\n9\n4 5\n3 7\n", 4, "goes on after"),
        ("mknap", "2 2 0\n4 3\n5 7\n1 1\n9 1\n", 1, "2 constraints"),
        ("mknap", "7\n2 1 4\n4 3\n5 7\n9\n", 5, "truncated"),
    ],
)
def test_refusals(refusal, extension, content, line, words):
    found, message = refusal(extension, content)
    assert found == line and words in message
