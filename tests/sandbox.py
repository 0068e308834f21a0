"""A shell in which `pip install` goes offline into a scratch folder, and never into the environment under test."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run_in_sandbox(command, folder, **variables):
    """What the command printed, on both streams. It must succeed."""
    site = str(folder / ".site")
    settings = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": site,
        "PIP_TARGET": site,
        "PIP_UPGRADE": "1",
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip stores this value under `build_isolation`
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }
    if command.startswith("pip "):
        command = f"python -m {command}"
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=os.environ | settings | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=600,
    )
    assert done.returncode == 0, f"$ {command}\n{done.stdout}"
    return done.stdout
