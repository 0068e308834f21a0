"""The command as a process: signals, pipes, terminals and the weight of its imports."""

import io
import json
import os
import runpy
import signal
import subprocess
import sys

import pytest

from tallywalk.cli.display import COMPILING, compile_notice, progress_bar

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")

# Loading that hears nothing and never ends, like a long pass of a compiler.
DEAF = """
import contextlib, signal, sys, time, types
import tallywalk.cli.running

def load(*arguments):
    while True:
        with contextlib.suppress(KeyboardInterrupt):
            print("stuck", flush=True)
            time.sleep(60)

sys.modules["tallywalk.api"] = types.SimpleNamespace(Problem=None)
sys.modules["tallywalk.compiler.spec"] = types.SimpleNamespace(load_spec=load, parse_setting=None)
signal.signal(signal.SIGINT, signal.default_int_handler)
tallywalk.cli.main()
"""


def start(*arguments, stdout=subprocess.PIPE):
    return subprocess.Popen([sys.executable, *arguments], stdout=stdout, stderr=subprocess.PIPE, text=True)


def finish(process):
    try:
        return process.communicate(timeout=30)
    finally:
        process.kill()


def test_help_imports_nothing_heavy():
    printed, imports = finish(start("-X", "importtime", "-m", "tallywalk", "--help"))
    imported = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "count" in printed and "typer" in imported
    assert not imported & {"numpy", "numba", "scipy", "networkx", "rich", "yaml", "jsonschema", "matplotlib"}


@posix
@pytest.mark.parametrize(("limit", "reason"), [("inf", "interrupted"), ("0.1", "time ran out")])
def test_a_run_that_hears_nothing_is_still_stopped(limit, reason):
    process = start("-c", DEAF, "count", "spec.yaml", "--json", "--seed=4", f"--time-limit={limit}")
    if reason == "interrupted":
        assert process.stderr.readline() == "stuck\n"
        process.send_signal(signal.SIGINT)
    printed, errors = finish(process)
    answer = json.loads(printed)
    assert (process.returncode, answer["status"], answer["reason"], answer["seed"]) == (3, "inconclusive", reason, 4)
    assert "Traceback" not in errors


@posix
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    process = start("-m", "tallywalk", "plugins", stdout=writer)
    os.close(writer)
    assert (finish(process)[1], process.returncode) == ("", 141)


def test_compiling_is_announced_once_and_only_on_a_cache_miss(write, capsys, monkeypatch):
    source = write("import numba\none = numba.njit(cache=True)(lambda x: x)\n", "kernel.py")
    monkeypatch.setitem(sys.modules, "kernel", type(sys)("kernel"))
    for notice in (COMPILING + "\n", ""):
        one = runpy.run_path(str(source), run_name="kernel")["one"]
        with compile_notice():
            one(1), one(1.0)
        assert capsys.readouterr().err == notice


def test_the_bar_is_drawn_only_on_a_terminal_and_reads_no_markup(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    with progress_bar() as report:
        assert report is None
    screen.isatty = lambda: True
    with progress_bar() as report:
        report("counting [/bold]", 0.5)
    assert "counting [/bold]" in screen.getvalue() and "50%" in screen.getvalue()
