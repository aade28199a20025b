"""Readers and writers. They know nothing of search."""
