import textwrap
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tallywalk.cli import app

RING = """
name: Hard-core ring
params: {n: 10, lam: 1}
state:
  variables:
    - x[i] in [0, 1] for i in range(n)
  constraints:
    apart: x[i] + x[(i + 1) % n] <= 1 for i in range(n)
weight:
  activity: lam ** x[i] for i in range(n)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in a folder of its own, and fails if an exception escapes."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def write(tmp_path):
    def write(text, name="spec.yaml"):
        Path(tmp_path, name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def ring(write):
    """Writes the independent sets of a ring, with any more keys. For 10 vertices Z is the Lucas number 123."""
    return lambda more="": write(RING + more, "ring.yaml")
