"""Measurements of speed and of honesty. Run one with `python -m benchmarks.NAME`."""
