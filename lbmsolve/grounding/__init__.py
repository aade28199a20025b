"""Tables of facts, for grounding quantified statements."""
