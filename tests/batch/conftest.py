"""Folders of specs, a plugin that misbehaves on request, and batches in a process of their own."""

import os
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

from tallywalk.batch import running
from tallywalk.batch.execution import execute
from tallywalk.contract.registry import registry

MISCHIEF = """
import ctypes, os, pathlib, signal, time
import tallywalk

def mischief(kind, marker=""):
    if marker:
        pathlib.Path(f"{marker}.new").write_text(str(os.getpid()))
        os.replace(f"{marker}.new", marker)
    if kind == "print":
        print("noise", flush=True)
    if kind == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if kind == "exit":
        os._exit(7)
    if kind == "memory":
        raise MemoryError
    if kind == "stick":
        ctypes.PyDLL(None).sleep(100)  # without letting go of the interpreter
    if kind == "wait":
        while not os.path.exists(f"{marker}.go"):
            time.sleep(0.02)
    if kind == "kill parent":
        os.kill(os.getppid(), signal.SIGKILL)
    return 3

@tallywalk.hookimpl
def tallywalk_functions():
    return {"mischief": mischief}
"""


class Folder:
    def __init__(self, root):
        self.specs, self.out = root / "specs", root / "out"

    def write(self, name, text):
        path = self.specs / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def colorings(self, name="path.yaml", more="", graph="path_graph(3)"):
        """Z is q (q - 1)^2."""
        return self.write(name, f"problem: colorings\nparams:\n  graph: {graph}\n  q: 3\n{more}\n")

    def sampled(self, name="sampled.yaml", values=(0.5, 1.0, 2.0)):
        """Its answers depend on the seed."""
        text = "problem: independent_sets\nparams:\n  graph: cycle_graph(9)\nreduction: {kind: anneal}\n"
        return self.write(name, f"{text}sweep: {{fugacity: {list(values)}}}\n")

    def mischief(self, name, kind, marker=""):
        return self.colorings(name, graph=f"path_graph(mischief({kind!r}, {str(marker)!r}))")

    def run(self, out=None, **options):
        return running.run_batch(self.specs, out or self.out, **options)

    def stored(self, where="runs"):
        return {path.name: path.read_bytes() for path in (self.out / where).glob("*.json*")}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture
def inline(monkeypatch):
    """Spares starting a worker. Lists the runs that were done."""
    done = []

    def run_here(runs, jobs, finish):
        for run in runs:
            done.append(" ".join([run.spec.name, *run.written.values()]))
            finish(run, execute(run, 1))

    monkeypatch.setattr(running, "run_locally", run_here)
    return done


@pytest.fixture
def answers():
    return lambda batch: [(r.spec, r.params, r.seed, r.status, r.z, r.log_z, r.log_z_low, r.steps) for r in batch.rows]


@pytest.fixture
def mischievous(tmp_path, monkeypatch):
    """Installs the plugin for new processes. This one keeps its registry."""
    registry()
    (about := tmp_path / "site" / "mischief-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: mischief\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[tallywalk]\nmischief = mischief\n")
    (about.parent / "mischief.py").write_text(MISCHIEF)
    monkeypatch.syspath_prepend(about.parent)
    monkeypatch.setenv("PYTHONPATH", str(about.parent), prepend=os.pathsep)


@pytest.fixture
def start():
    """Starts `python -m ...`, and ends it with the test."""
    started = []

    def launch(*words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options}
        started.append(subprocess.Popen([sys.executable, "-m", *map(str, words)], **options))
        return started[-1]

    yield launch
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def until():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.005)
        return value

    return wait


@pytest.fixture
def gone():
    def has_ended(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return has_ended
