"""The example plugin as its users meet it: built, installed outside the checkout, and run from a shell."""

import json
import math
import re
import shutil

import pytest

import tallywalk
from sandbox import ROOT, run_in_sandbox

SOURCE = ROOT / "plugins/example-plugin"
FOLDS = [8980, 5792, 1328, 144, 24]  # of chignolin, by their contacts
COUNT = "tallywalk count specs/chignolin.yaml --seed 1 --json"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("polymers")
    shutil.copytree(SOURCE, folder, dirs_exist_ok=True)
    run_in_sandbox("pip install .", folder)
    shutil.rmtree(folder / "tallywalk_polymers")  # only the installed copy is left
    return lambda command, **variables: run_in_sandbox(command, folder, **variables)


def result_in(output):
    return json.JSONDecoder().raw_decode(output, re.search(r"^\{", output, re.MULTILINE).start())[0]


def test_all_six_hooks_count_together_and_compile_once(shell):
    # The first process leaves the kernels in the cache, whether or not they were there before.
    assert "6 passed" in shell("python -m pytest -q")
    output = shell(COUNT, NUMBA_DEBUG_CACHE="1")
    result = result_in(output)
    assert (result["status"], result["reduction"]) == ("ok", "release")
    log_z = math.log(sum(folds * math.exp(contacts) for contacts, folds in enumerate(FOLDS)))
    # 2.5 half-widths of a 95% interval are missed one time in a million.
    assert result["log_z"] == pytest.approx(log_z, abs=2.5 * (result["log_z_high"] - result["log_z"]))
    assert len(set(re.findall(r"data loaded from .*(plugin_\w+)", output))) == 2
    assert not re.findall(r"data saved to .*plugin_\w+", output)


def test_walks_are_counted_exactly(shell):
    output = shell("tallywalk exact specs/walks.yaml --set beads=11 --json")
    assert result_in(output)["z"] == "44100"


def test_it_imports_public_names_alone():
    imports = "".join(path.read_text(encoding="utf-8") for path in SOURCE.glob("tallywalk_polymers/*.py"))
    assert not re.findall(r"(?:from|import) tallywalk(?:\.|_builtins)", imports)
    names = {name for line in re.findall(r"from tallywalk import (.*)", imports) for name in line.split(", ")}
    assert names and names <= set(tallywalk.__all__)
