"""Propagation, simplification and elimination."""
