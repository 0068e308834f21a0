"""The built-in problems, readers, moves and factors."""
