"""Seeded instances."""
