"""Exact inference: a junction tree, a sweep over findings, compilation, and decision diagrams."""
