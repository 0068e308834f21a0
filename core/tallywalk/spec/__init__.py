"""Load a spec: YAML with positions, checked against the schema, merged with its built-in, its params evaluated."""

from tallywalk.spec.loading import builtin_spec, data_files, load_spec, read_sweep
from tallywalk.spec.params import parse_setting
from tallywalk.spec.schema import schema_text, starter_text
from tallywalk.spec.spec import Choice, Spec

__all__ = [
    "Choice",
    "Spec",
    "builtin_spec",
    "data_files",
    "load_spec",
    "parse_setting",
    "read_sweep",
    "schema_text",
    "starter_text",
]
