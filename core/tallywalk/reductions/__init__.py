"""Self-reductions: ways from an easy Z to the real one. Each is a Route, which yields a Schedule for a population."""
