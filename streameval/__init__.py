"""Exact, fast evaluation of binary classifiers."""
