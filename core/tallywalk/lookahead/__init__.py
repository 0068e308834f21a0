"""Deterministic approximations of a Model: what guides joining variables, and the bounds that check an answer.

Every Sum here has one-variable terms only (see `lift_terms`).
"""
