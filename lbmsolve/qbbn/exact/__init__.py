"""Exact inference: a junction tree, a sweep over findings, and decision diagrams for cycles."""
