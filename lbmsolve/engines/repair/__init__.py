"""Moves that keep every hard clause true, found by propagation and clause learning."""
