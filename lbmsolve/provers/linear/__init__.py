"""Search by linear programming, for clauses that encode linear constraints."""
