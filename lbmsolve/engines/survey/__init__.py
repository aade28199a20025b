"""The `survey` engine."""
