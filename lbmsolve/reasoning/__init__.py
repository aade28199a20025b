"""`models` and `reason`."""
