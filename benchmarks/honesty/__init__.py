"""Fresh models with known Z, to measure how often `ok` is wrong. Run it with `python -m benchmarks.honesty`."""
