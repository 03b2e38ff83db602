"""The Python API. Its names are exported from `streameval`."""
