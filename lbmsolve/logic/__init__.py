"""Problems, weighted clauses and the exact cost of an assignment."""
