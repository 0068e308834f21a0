"""Counts and samples whose error is bounded by a theorem."""

from tallywalk.certify.counting import count_certified
from tallywalk.certify.sampling import sample_certified

__all__ = ["count_certified", "sample_certified"]
