"""Exact, fast evaluation of binary classifiers on Kafka streams and files."""

__version__ = "0.1.0"
