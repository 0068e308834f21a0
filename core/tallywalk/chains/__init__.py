"""Markov chains on populations: a Model packed as a Target, a Proposal packed as a Chain, and the particles."""
