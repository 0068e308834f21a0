"""A broken plugin is reported by name, and takes nothing else with it."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from tallywalk import Factor, Move, Reduction, SpecError, hookimpl
from tallywalk.compiler.expressions.functions import FUNCTIONS
from tallywalk.compiler.expressions.generators import SIZES
from tallywalk.contract.registry import build_registry, registry


def plugin(**hooks):
    """A plugin whose hook `tallywalk_NAME` returns the value given for NAME."""
    return SimpleNamespace(**{f"tallywalk_{name}": returning(value) for name, value in hooks.items()})


def returning(value):
    return hookimpl(lambda: value)


def causes(built, name):
    return "\n".join(str(fault) for fault in built.faults if fault.plugin == name)


def test_the_builtins_register_without_faults():
    built = registry()
    problems = {"colorings", "independent_sets", "matchings", "knapsack", "potts", "cnf", "uai", "bif"}
    assert {name for name in built.problems if built.problems.owner(name) == "builtins"} == problems
    assert built.moves.require("swendsen_wang").automatic
    assert built.factors.require("connected").partial
    assert not causes(built, "builtins")


def test_the_builtins_import_nothing_heavy():
    code = (
        "import sys, tallywalk.compiler.files, tallywalk_builtins\n"
        "print([name for name in ('numba', 'networkx', 'scipy') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_every_hook_supplies_its_kind(tmp_path):
    spec = tmp_path / "spec.yaml"
    spec.write_text("state: {}")
    objects = {
        "functions": abs,
        "readers": str,
        "moves": Move(abs, abs),
        "factors": Factor(abs, abs),
        "reductions": Reduction(abs),
    }
    hooks = {kind: {f"my_{kind}": value} for kind, value in objects.items()}
    built = build_registry({"mine": plugin(problems={"mine": str(spec)}, **hooks)})
    assert not causes(built, "mine")
    assert "mine" in [each.name for each in built.plugins]
    assert built.problems["mine"] == spec
    for kind, value in objects.items():
        assert getattr(built, kind).require(f"my_{kind}") is value
        assert getattr(built, kind).owner(f"my_{kind}") == "mine"


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (plugin(function={"f": abs}), "unknown hook tallywalk_function; did you mean tallywalk_functions"),
        (SimpleNamespace(tallywalk_functions=lambda: {}), "has not marked tallywalk_functions"),
        (SimpleNamespace(), "has no hook"),
        (SimpleNamespace(tallywalk_moves=hookimpl(lambda: 1 / 0)), "failed in tallywalk_moves: ZeroDivisionError"),
        (SimpleNamespace(tallywalk_moves=hookimpl(lambda: sys.exit(3))), "failed in tallywalk_moves: SystemExit"),
        (SimpleNamespace(tallywalk_moves=hookimpl(lambda model: {})), "failed to load: PluginValidationError"),
        (plugin(functions=[abs]), "returned list from tallywalk_functions"),
        (plugin(functions=None), "returned NoneType from tallywalk_functions"),
        (plugin(functions={"f": 3}), "of type int, not a function"),
        (plugin(functions={3: abs}), "a name must be text"),
        (plugin(functions={"two words": abs}), "could not call"),
        (plugin(readers={".abc": abs}), "without its dot"),
        (plugin(problems={"p": "/no/such/spec.yaml"}), "is not the path of a file"),
        (plugin(moves={"m": abs}), "not tallywalk.Move"),
        (plugin(factors={"f": Factor(abs, None)}), "its score is not a function"),
        (plugin(moves={"swap": Move(abs, abs)}), "Tallywalk's own"),
        (plugin(reductions={"anneal": Reduction(abs)}), "Tallywalk's own"),
        (plugin(readers={"col": abs}), "plugin 'builtins' uses that name too"),
        (plugin(functions={"connected": abs}), "plugin 'builtins' uses that name too"),
    ],
)
def test_a_fault_names_its_plugin_and_spares_the_others(broken, words):
    built = build_registry({"bad": broken, "good": plugin(functions={"double": abs})})
    assert causes(built, "bad").startswith("plugin 'bad' ")
    assert words in causes(built, "bad")
    assert built.functions["double"] is abs
    assert built.readers["col"] is registry().readers["col"]
    assert built.factors.owner("connected") == "builtins"
    assert "connected" not in built.functions


def test_no_function_of_the_language_can_be_taken():
    names = {*FUNCTIONS, *SIZES, "pi"}
    built = build_registry({"bad": plugin(functions=dict.fromkeys(names, abs))})
    assert not names & set(built.functions)


def test_a_name_that_two_plugins_claim_belongs_to_neither():
    built = build_registry({"one": plugin(functions={"f": abs, "g": abs}), "two": plugin(functions={"f": min})})
    assert built.functions.owner("g") == "one"
    with pytest.raises(SpecError, match="plugin 'one' offers the function 'f', but plugin 'two' uses that name too"):
        built.functions.require("f")


def test_an_installed_plugin_that_fails_to_import(tmp_path, monkeypatch):
    info = tmp_path / "wobbly-1.2.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: wobbly\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text("[tallywalk]\nwobble = wobbly\n")
    (tmp_path / "wobbly.py").write_text("import a_module_that_is_missing\n")
    monkeypatch.syspath_prepend(tmp_path)
    built = build_registry()
    assert ("wobble", "wobbly", "1.2") in [(each.name, each.distribution, each.version) for each in built.plugins]
    assert built.problems.require("potts").is_file()
    with pytest.raises(SpecError) as caught:
        built.problems.require("colourings")
    assert "unknown problem 'colourings'\nDid you mean 'colorings'?" in str(caught.value)
    assert "plugin 'wobble' failed to load: ModuleNotFoundError" in str(caught.value)
