"""Runs engines and provers under a budget, and keeps the best checked answer."""
