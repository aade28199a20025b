"""Top-down compilation of clauses to a decision-DNNF circuit, and the passes over it."""
