"""Exact counts and probabilities."""
