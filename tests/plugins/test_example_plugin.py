"""The example plugin as its users meet it: built, installed outside the checkout, and run from a shell."""

import json
import math
import re
import shutil

import pytest

import tallywalk
from sandbox import ROOT, run_in_sandbox

SOURCE = ROOT / "plugins/example-plugin"
KERNEL = r"plugins\.plugin_[0-9a-f]+"  # in the name of a file in Numba's cache


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("polymers")
    shutil.copytree(SOURCE, folder, dirs_exist_ok=True)
    run_in_sandbox("pip install .", folder)
    shutil.rmtree(folder / "tallywalk_polymers")  # only the installed copy is left
    return lambda command, **variables: run_in_sandbox(command, folder, **variables)


def result_in(output):
    return json.JSONDecoder().raw_decode(output, re.search(r"^\{", output, re.MULTILINE).start())[0]


def log_z_of(folds, beta):
    """From the numbers of folds with 0, 1, 2, ... contacts."""
    return math.log(sum(count * math.exp(beta * contacts) for contacts, count in enumerate(folds)))


def assert_close(result, log_z):
    """2.5 half-widths of a 95% interval are missed one time in a million."""
    assert result["status"] == "ok"
    assert result["log_z"] == pytest.approx(log_z, abs=2.5 * (result["log_z_high"] - result["log_z"]))


def test_its_own_tests_pass_and_then_all_seven_hooks_count_without_compiling(shell):
    assert "passed" in shell("python -m pytest -q")
    output = shell("tallywalk count specs/chignolin.yaml --seed 1 --json", NUMBA_DEBUG_CACHE="1")
    assert result_in(output)["reduction"] == "release"
    assert result_in(output)["log_bounds"][1] is not None
    assert_close(result_in(output), log_z_of([8980, 5792, 1328, 144, 24], 0.5))
    assert len(set(re.findall(rf"data loaded from .*({KERNEL})", output))) == 2
    assert not re.findall(rf"data saved to .*{KERNEL}", output)


def test_a_protein_is_counted_with_no_method_named(shell):
    folds = [152398468, 118690632, 47331976, 12966320, 3075184, 564096, 80928, 8432, 584]
    assert_close(result_in(shell("tallywalk count specs/trp_cage.yaml --seed 1 --json")), log_z_of(folds, 0.5))


def test_walks_are_counted_exactly(shell):
    output = shell("tallywalk exact specs/walks.yaml --set beads=11 --json")
    assert result_in(output)["z"] == "44100"


def test_it_imports_public_names_alone():
    imports = "".join(path.read_text(encoding="utf-8") for path in SOURCE.glob("tallywalk_polymers/*.py"))
    assert not re.findall(r"(?:from|import) tallywalk(?:\.|_builtins)", imports)
    names = {name for line in re.findall(r"from tallywalk import (.*)", imports) for name in line.split(", ")}
    assert names and names <= set(tallywalk.__all__)
