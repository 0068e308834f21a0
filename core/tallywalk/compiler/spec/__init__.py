"""Load a spec: YAML with positions, checked against the schema, merged with its built-in, its params evaluated."""

from tallywalk.compiler.spec.loading import builtin_spec, dict_spec, load_spec, read_sweep
from tallywalk.compiler.spec.params import parse_setting
from tallywalk.compiler.spec.schema import schema_text, starter_text
from tallywalk.compiler.spec.spec import Choice, Spec

__all__ = [
    "Choice",
    "Spec",
    "builtin_spec",
    "dict_spec",
    "load_spec",
    "parse_setting",
    "read_sweep",
    "schema_text",
    "starter_text",
]
