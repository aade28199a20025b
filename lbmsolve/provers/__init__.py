"""Everything that touches PySAT."""
