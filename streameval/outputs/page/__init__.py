"""The page. Python works out every figure, and the scripts in assets/ only show them."""

from streameval.outputs.page.report import Report

__all__ = ["Report"]
