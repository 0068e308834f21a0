"""Check a document against the JSON Schema, and say what is wrong in a spec writer's terms."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from tallywalk.compiler.expressions.source import show, suggest
from tallywalk.compiler.spec.document import QUOTE_IT, Node
from tallywalk.errors import SpecError

PACKAGE = Path(__file__).resolve().parents[2]
TYPE_WORDS = {"string": "text", "number": "a number", "array": "a list", "object": "a mapping (`key: value` lines)"}
BOUND_WORDS = {"minimum": "at least", "exclusiveMinimum": "more than", "exclusiveMaximum": "less than"}
EXAMPLES = {
    "params": "`n: 3`, with a space after the colon",
    "state.variables": "`- x[i] in [0, 1] for i in range(n)`",
    "observables": "`size: sum(x)`",
    "proposal": "`chain: metropolis`",
    "sweep": "`n: [2, 3, 4]`",
}


def schema_path(name: str = "spec") -> Path:
    """A wheel has the schemas inside the package. An editable install reads them from the checkout."""
    packaged = PACKAGE / "schemas"
    folder = packaged if packaged.is_dir() else PACKAGE.parents[1] / "schemas"
    return folder / f"{name}.schema.json"


def schema_text(name: str = "spec") -> str:
    return schema_path(name).read_text(encoding="utf-8")


def starter_text(schema_reference: str) -> str:
    """A commented spec to start from. `schema_reference` is where an editor finds the schema."""
    starter = Path(__file__).with_name("starter.yaml").read_text(encoding="utf-8")
    return f"# yaml-language-server: $schema={schema_reference}\n{starter}"


@cache
def _validator() -> Any:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(json.loads(schema_text()))


def check_schema(root: Node) -> None:
    if root.value is None:
        raise SpecError("this spec is empty", root.place, "`tallywalk new` writes one to start from.")
    # A misspelt key also makes another go missing, and the misspelling is the thing to report.
    errors = sorted(_validator().iter_errors(root.value), key=lambda e: e.validator != "additionalProperties")
    if errors:
        raise _explain(errors[0], root)


def _explain(error: Any, root: Node) -> SpecError:
    node, rule, wanted = root, error.validator, error.validator_value
    for step in error.absolute_path:
        node = node.parts[step]
    where = ".".join(str(step) for step in error.absolute_path if not isinstance(step, int)) or "a spec"
    if "propertyNames" in error.absolute_schema_path:
        place = node.parts[error.instance].key_place
        if rule == "enum":
            hint = f"It takes: {', '.join(wanted[1:])}" if wanted[1:] else "It takes no options."
            return SpecError(f"{where} {node.value['kind']} has no option {show(error.instance)}", place, hint)
        return SpecError(f"a key in {where} must be text, not {show(error.instance)}", place)
    if rule == "additionalProperties":
        known = error.schema["properties"]
        key = next(key for key in node.value if key not in known)
        hint = _home_of(key) or suggest(str(key), known, "The keys here are")
        return SpecError(f"unknown key {show(key)} in {where}", node.parts[key].key_place, hint)
    if rule == "required":
        key = next(key for key in wanted if key not in node.value)
        return SpecError(f"{where} needs '{key}'" + " or 'problem'" * (key == "state"), node.key_place)
    if rule == "enum":
        hint = suggest(str(node.value), wanted, "It can be")
        return SpecError(f"{where} cannot be {show(node.value)}", node.place, hint)
    if rule in BOUND_WORDS:
        return SpecError(f"{where} must be {BOUND_WORDS[rule]} {wanted}", node.place)
    if rule == "minItems":
        return SpecError(f"{where} is empty", node.place, "List at least one, or leave the key out.")
    kinds = [wanted] if isinstance(wanted, str) else wanted
    expected = " or ".join(TYPE_WORDS[kind] for kind in kinds if kind in TYPE_WORDS)
    if node.value is None:
        return SpecError(f"{where} is empty, and should be {expected}", node.key_place)
    found = show(node.value) if node.parts is None else "a list" if isinstance(node.value, list) else "a mapping"
    hint = QUOTE_IT if node.parts is not None and "string" in kinds else ""
    if isinstance(node.value, dict) and "file" in node.value:
        hint = "Read the file in a param, and write that param's name here."
    elif where in EXAMPLES:
        hint = f"For example: {EXAMPLES[where]}\n{hint}".strip()
    return SpecError(f"expected {expected} in {where}, but YAML reads this as {found}", node.place, hint)


def _home_of(key: Any) -> str:
    """A hint for a key that exists, but at another level."""
    sections = _validator().schema["properties"]
    if key in sections:
        return f"'{key}' belongs at the top level: check its indentation."
    homes = [name for name, section in sections.items() if key in section.get("properties", ())]
    return f"'{key}' belongs under {' or '.join(homes)}." if homes else ""
