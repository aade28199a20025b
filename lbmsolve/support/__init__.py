"""Plumbing that any package may import."""
