"""The `focused` engine."""
