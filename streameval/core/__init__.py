"""Counting and evaluation: values in, values out. No I/O and no clock."""
