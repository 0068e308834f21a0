"""Readers for graphs and tables, and the parts that all readers share."""
