import itertools
import math

import pytest
from tallywalk_polymers.sequences import hp_pattern, read_fasta

import tallywalk
from tallywalk.testing import check_move, check_problem, check_reduction

PATTERN, BETA = "HPHHPH", 0.8


@pytest.fixture
def polymer():
    return tallywalk.problem("polymer", pattern=list(PATTERN), beta=BETA)


def plain_weight(step):
    sites = [0, *itertools.accumulate({"E": 1, "N": 1j, "W": -1, "S": -1j}[step[i]] for i in sorted(step))]
    sticky = [bead for bead, letter in enumerate(PATTERN) if letter == "H"]
    contacts = sum(j > i + 1 and abs(sites[i] - sites[j]) == 1 for i, j in itertools.combinations(sticky, 2))
    return (len(set(sites)) == len(sites)) * math.exp(BETA * contacts)


def test_the_problem_agrees_with_a_plain_reading(polymer):
    check_problem(polymer, plain_weight)


def test_pivots_preserve_the_target(polymer):
    check_move("pivot", polymer)


def test_release_agrees_with_brute_force(polymer):
    check_reduction("release", polymer)


@pytest.mark.parametrize("beta", [-2, 0, 3])
def test_the_bounds_hold(beta):
    problem = tallywalk.problem("polymer", pattern=list("HHHHHHHH"), beta=beta)
    low, high = problem.count(seed=1, no_exact=True).log_bounds
    assert low < problem.exact().log_z < high


def test_a_record_is_picked_by_name(tmp_path):
    path = tmp_path / "two.fasta"
    path.write_bytes(b"\xef\xbb\xbf>one\r\nAK\r\n\r\n>two a remark\r\nwl\r\nKD*\r\n")
    assert hp_pattern(read_fasta(path, record="two")) == "HHPP"
    with pytest.raises(tallywalk.SpecError, match="The file has: one, two"):
        read_fasta(path)


@pytest.mark.parametrize(("pattern", "cause"), [("'HQ'", "each H or P"), ("hp_pattern('AZ')", "amino acid")])
def test_a_bad_pattern_is_refused(pattern, cause):
    with pytest.raises(tallywalk.SpecError, match=cause):
        tallywalk.problem("polymer", pattern=pattern).check()
