"""The page. Python works out every figure, and the scripts in assets/ only show them."""
