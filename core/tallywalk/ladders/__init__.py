"""Reductions whose stages must each be sampled from their own law: `pin`, `vary` and plugins'. Each is a Ladder."""
