"""From YAML and data files to a Model: `spec` reads and checks, `expressions` evaluates, `grounding` builds."""
