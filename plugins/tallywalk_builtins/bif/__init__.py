"""Bayesian networks: the spec, and the reader of BIF."""
