"""Sampled answers: independent samples for the intervals, Markov chains for estimates alone."""
