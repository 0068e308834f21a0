"""Exact counting, and the search for one state of positive weight. Both work on the Model alone."""

from tallywalk.exact.counting import DEFAULT_BUDGET, Exact, count_exactly, estimate_work
from tallywalk.exact.search import Search, find_state

__all__ = ["DEFAULT_BUDGET", "Exact", "Search", "count_exactly", "estimate_work", "find_state"]
