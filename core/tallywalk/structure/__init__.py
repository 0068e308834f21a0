"""Passes from one Model to another, and facts about a Model's graph. Exact counting and the samplers share them."""
