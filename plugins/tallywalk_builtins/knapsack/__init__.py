"""Knapsack solutions: the spec, and the reader of benchmark instances."""
