"""Imports between the top-level packages of `tallywalk` run one way, late imports included.

Two kinds are exempt: those under TYPE_CHECKING, which never run, and those in a Result's display methods, which
users and notebooks look for on the record itself.
"""

import ast
from pathlib import Path

import tallywalk

CORE = Path(tallywalk.__file__).parent
LAYERS = [  # each may import only those before it
    *("version", "errors", "limits", "tuning", "clock", "budget", "options", "result", "wording", "cache", "jit"),
    *("contract", "model", "presolve", "compiler", "chains", "lookahead", "solver"),
    *("exact", "bounds", "paths", "sampling", "certify", "engines"),
    *("probabilities", "counting", "analysis", "api", "testing", "batch", "cli", "__main__", "__init__"),
]
DISPLAY_METHODS = {("result", "__str__"), ("result", "_repr_html_"), ("result", "to_dataframe")}


def imported_modules(node, layer):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "imports are absolute"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        yield from imported_modules(ast.Module(node.orelse, []), layer)
    elif not (isinstance(node, ast.FunctionDef) and (layer, node.name) in DISPLAY_METHODS):
        for child in ast.iter_child_nodes(node):
            yield from imported_modules(child, layer)


def upward_imports(source, layer):
    allowed = {f"tallywalk.{name}" for name in LAYERS[: LAYERS.index(layer) + 1]}
    packages = {".".join(module.split(".")[:2]) for module in imported_modules(ast.parse(source), layer)}
    return {package for package in packages if package.partition(".")[0] == "tallywalk"} - allowed


def layer_of(path):
    return path.relative_to(CORE).parts[0].removesuffix(".py")


def test_the_layers_are_the_packages():
    assert sorted(LAYERS) == sorted({layer_of(path) for path in CORE.rglob("*.py")})


def test_no_import_runs_upward():
    found = {path: upward_imports(path.read_text(encoding="utf-8"), layer_of(path)) for path in CORE.rglob("*.py")}
    assert {path: names for path, names in found.items() if names} == {}


def test_an_upward_import_is_caught():
    for source in ("import tallywalk.cli", "from tallywalk import cli", "def __str__():\n from tallywalk.cli import a"):
        assert upward_imports(source, "model") == {"tallywalk.cli"}
    assert not upward_imports("from tallywalk.model import Model", "cli")
