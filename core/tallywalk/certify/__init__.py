"""The engines whose error is bounded by a theorem, and their sources of perfect samples."""
