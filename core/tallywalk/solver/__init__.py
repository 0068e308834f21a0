"""One solver for every command: it splits a model into parts, gives engines turns, and weighs their evidence."""
