"""Telescoping products. Each reduction gives a Candidate, and that a Path for any effort."""
