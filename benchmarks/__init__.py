"""Measurements of speed and of coverage. Run one with `python -m benchmarks.NAME`."""
