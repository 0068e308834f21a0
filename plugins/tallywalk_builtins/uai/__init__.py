"""Graphical models: the spec, and the readers of UAI models and evidence."""
