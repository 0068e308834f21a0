"""Counts and samples whose error is bounded by a theorem."""
