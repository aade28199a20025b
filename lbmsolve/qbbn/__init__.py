"""Quantified Boolean Bayesian Networks: the rule language, grounding, inference and fitting."""
